"""One video or camera: its frames go in, and its estimates come out."""

import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from PIL import Image

from roughcount.analysis.alarms import Alarms
from roughcount.analysis.timeline import Timeline
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.tracks import Track
from roughcount.counting.model import Model
from roughcount.counting.steady import SteadyCounter
from roughcount.errors import InputError
from roughcount.inputs.video.frames import Frame, Sampler
from roughcount.pipeline.pace import BACKLOG, Pace
from roughcount.pipeline.sampling import to_the_end
from roughcount.pipeline.settings import Settings
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.inputs.cameras.connection import Connection

Rows: TypeAlias = Generator[Estimate, None, None]


class _Due(NamedTuple):
    """All of a row that can be made ready while the one before it is counted."""

    time: float
    image: Image.Image
    lines: dict[str, Crossings]
    tracks: tuple[Track, ...]


class Feed:
    """A `live` one is driven from outside, through `see`, `count` and `gap`."""

    def __init__(
        self,
        name: str | None,
        model: Model,
        settings: Settings,
        progress: Progress | None = None,
        live: bool = True,
        timeline: Timeline | None = None,
    ) -> None:
        self.name, self.settings, self._model = name, settings, model
        self.timeline = timeline or Timeline(settings.every, Alarms(settings.limits, settings.hold))
        self._zoning, self._rows = settings.zoning(), Sampler(settings.every)
        self._counter = SteadyCounter(model, settings.scale)
        self._pace = None
        if live:
            self._pace = Pace(str(name), model.name, settings.every, progress or Progress())
        self._lines = None
        self.step, self.backlog = settings.every, 0.0
        """Seconds between the frames that it wants, and for which it wants them kept."""
        if settings.zones and settings.zones.lines:
            # OpenCV and SciPy take time to load, which a count without lines need not wait for.
            from roughcount.inputs.zones import Zones
            from roughcount.pipeline.line_watch import INTERVAL, LineWatch

            assert isinstance(settings.zones, Zones)
            self._lines = LineWatch(settings.zones, model, settings.scale)
            self.step, self.backlog = min(settings.every, INTERVAL), BACKLOG

    @property
    def has_lines(self) -> bool:
        return self._lines is not None

    def recorded(self, video: "Connection") -> Rows:
        """Count a finished video, and close it. The next frame is decoded meanwhile."""
        left, started = threading.Event(), self.settings.start or video.started
        due = self._due(video.frames(left.is_set, until=self.settings.duration))
        with video, ThreadPoolExecutor(max_workers=1) as decoder:
            try:
                yield from self._timed(_one_ahead(due, decoder), started)
            finally:
                # The decoder may be minutes of video from its next frame when the caller stops.
                left.set()

    def given(self, frames: Iterable[Frame]) -> Rows:
        """Count frames as they come, on the caller's thread."""
        frames = takewhile(lambda frame: frame.time < self.settings.duration, frames)
        return self._timed(self._due(frames), self.settings.start)

    def see(self, frame: Frame) -> bool:
        """Show a frame to the lines, and say whether it is to be counted."""
        if self._pace:
            self._pace.reach(frame.time)
        on_time = self._pace is None or self._pace.has_time(self.step)
        if self._lines:
            try:
                with self._working(), self._named():
                    self._lines.see(frame, self._pace is not None and self._pace.is_hurried)
            except InputError:
                # A camera's fault is a row, and must not make more of those than were asked for.
                if self._pace is None or self._rows.take(frame.time):
                    raise
        return on_time and self._rows.take(frame.time)

    def count(self, frame: Frame) -> Estimate:
        """The row of a frame that was seen, before the timeline has smoothed it."""
        with self._working():
            estimate = self._estimate(self._ready(frame))
        if self._pace:
            self._pace.counted()
        return estimate

    def gap(self, time: float, reason: str) -> Estimate:
        """The row for a camera that has given no picture since `time`."""
        nothing = Estimate.without_count(blackout=True, model=self._model.name)
        if self._lines:
            self._lines.miss(time, reason)
            nothing = replace(nothing, lines=self._lines.report(time)[0])
        return self._zoned(replace(nothing, path=self.name, time=time))

    def frozen(self, estimate: Estimate) -> Estimate:
        """The latest row, if the camera is only repeating its picture."""
        lines = self._lines.frozen(dict(estimate.lines)) if self._lines else {}
        return replace(estimate, frozen=True, lines=lines)

    def _due(self, frames: Iterable[Frame]) -> Iterator[_Due]:
        """With lines the last frame is one too, or the final totals would depend on `every`."""
        if self._lines is None:
            return map(self._ready, filter(self.see, frames))
        return map(self._ready, to_the_end(frames, self.see, self._lines.look_at))

    def _ready(self, frame: Frame) -> _Due:
        lines, tracks = self._lines.report(frame.time) if self._lines else ({}, ())
        return _Due(frame.time, frame.image(), lines, tracks)

    def _timed(self, due: Iterable[_Due], started: datetime | None) -> Rows:
        for each in due:
            clock = started + timedelta(seconds=each.time) if started else None
            yield self.timeline.add(replace(self._estimate(each), clock=clock))

    def _estimate(self, due: _Due) -> Estimate:
        with self._named():
            estimate = self._counter.count(due.image)
        estimate = replace(estimate, path=self.name, time=due.time, picture=due.image.copy)
        return self._zoned(replace(estimate, lines=due.lines, tracks=due.tracks))

    def _zoned(self, estimate: Estimate) -> Estimate:
        if self._zoning is None or self.settings.zone_later:
            return estimate
        return self._zoning.apply(estimate)

    @contextmanager
    def _named(self) -> Iterator[None]:
        """An error about a frame names the source, and keeps its type."""
        try:
            yield
        except InputError as error:
            cause = str(error).removeprefix("the photo: ").removeprefix(f"{self.name}: ")
            error.args = (f"{self.name or 'the frame'}: {cause}",)
            raise

    def _working(self) -> AbstractContextManager[None]:
        return self._pace.working() if self._pace else nullcontext()


def _one_ahead(due: Iterator[_Due], decoder: ThreadPoolExecutor) -> Iterator[_Due]:
    coming = decoder.submit(lambda: next(due, None))
    while each := coming.result():
        coming = decoder.submit(lambda: next(due, None))
        yield each
