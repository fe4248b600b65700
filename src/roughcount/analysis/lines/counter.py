"""People in and out across lines, and the time in which those could not be watched."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from roughcount.analysis.lines.heads import Floats
from roughcount.analysis.lines.line import Line
from roughcount.analysis.lines.scene import Scene
from roughcount.analysis.lines.tracker import Tracker
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.line_drawing import visible_ends
from roughcount.core.tracks import Track
from roughcount.errors import InputError

# Across a longer pause it cannot be told who went where.
_LONGEST_STEP = 0.8
# Frames closer than this repeat each other's errors, which the tracker would take for evidence.
_SHORTEST_STEP = 0.09


class LineCounter:
    """Counts the people who cross lines, from the estimates of one camera's frames.

    `lines` holds two points for each name. "In" is from the left to the right of someone who walks
    from the first to the second. They are in the pixels of the frames, or of a picture of `size`.

    >>> lines = LineCounter({"door": [(400, 600), (1500, 600)]})
    >>> for number, frame in enumerate(frames):
    ...     lines.update(counter.count(frame), time=number / 5)
    >>> lines.totals["door"].entered
    """

    def __init__(
        self,
        lines: Mapping[str, Sequence[Sequence[float]]],
        size: tuple[float, float] | None = None,
    ) -> None:
        self._ends = {name: _two_points(name, points) for name, points in lines.items()}
        self._drawn_on = size
        self._crossed = {name: np.zeros(2) for name in lines}
        self._tracker = Tracker()
        self._scene: Scene | None = None
        self._time: float | None = None
        self._watched = self._unwatched = 0.0
        self._gap: str | None = None

    @property
    def totals(self) -> dict[str, Crossings]:
        """For each line, since the first frame. `gap` is about the latest frame alone."""
        unknown = math.nan if self._gap and not self._watched else 0.0
        return {
            name: Crossings(float(a + unknown), float(b + unknown), self._unwatched, self._gap)
            for name, (a, b) in self._crossed.items()
        }

    def tracks(self, since: float | None = None) -> list[Track]:
        """The people who are being followed, with their paths `since` a time, or just lately."""
        passages = self._scene.passages.values() if self._scene else ()
        start = (self._time or 0.0) if since is None else since
        return [each.track(start) for each in passages if each.person.confirmed]

    def update(self, estimate: Estimate, time: float | None = None) -> dict[str, Crossings]:
        """Take the next frame's estimate, at `time` seconds or its own, and give the `totals`."""
        time = estimate.time if time is None else time
        if time is None or not math.isfinite(time):
            raise InputError("Give the frame's time in seconds, such as time=number / rate.")
        if not estimate.counted:
            return self.miss(time, "the picture shows nothing")
        if estimate.picture is None:
            raise InputError("A line needs an estimate that has its picture.")
        step = self._step_to(time)
        if self._scene and step < _SHORTEST_STEP:
            return self.totals
        if self._scene and self._scene.size != estimate.map.size:
            self.miss(time, "the picture changed size")
        elif self._scene and step > _LONGEST_STEP:
            self.miss(time, f"frames are {step:.2g} s apart, and a line needs two a second")
        elif self._scene:
            self._watched, self._gap = self._watched + step, None
        else:
            self._unwatched += step
        self._time = time
        self._scene = self._scene or Scene(
            self._placed(estimate.map.size), estimate.map.size, self._tracker
        )
        for name, ways in self._scene.add(time, estimate, estimate.picture()):
            self._crossed[name] += ways
        return self.totals

    def miss(self, time: float, reason: str) -> dict[str, Crossings]:
        """Note that nothing could be seen from the latest frame to `time`, and until the next."""
        self._unwatched += self._step_to(time)
        self._time, self._gap, self._scene = time, reason, None
        return self.totals

    def _step_to(self, time: float) -> float:
        if self._time is not None and time < self._time:
            raise InputError(
                f"Frames must come in order, and {time:g} s is before {self._time:g} s."
            )
        return 0.0 if self._time is None else time - self._time

    def _placed(self, size: tuple[int, int]) -> dict[str, Line]:
        lines = {}
        for name, points in self._ends.items():
            ends = visible_ends((points * size / (self._drawn_on or size)).tolist(), size)
            if len(ends) < 2:
                raise InputError(f"The line {name!r} is off the picture of {size[0]} x {size[1]}.")
            lines[name] = Line(*ends)
        return lines


def _two_points(name: str, points: Sequence[Sequence[float]]) -> Floats:
    try:
        ends = np.array(points, np.float64)
    except (TypeError, ValueError):
        ends = np.empty(0)
    if ends.shape != (2, 2) or not np.isfinite(ends).all() or (ends[0] == ends[1]).all():
        raise InputError(f"The line {name!r} needs two different points, each as x and y.")
    return ends
