"""From tracks to crossings."""

from collections import deque
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from roughcount.analysis.lines.heads import Floats
from roughcount.analysis.lines.line import Line
from roughcount.analysis.lines.tracker import Person
from roughcount.core.tracks import TRAIL_SECONDS, Track

# A side is reached this far beyond the line, so that standing on it adds nothing.
_BAND_HEADS, _BAND_OF_PICTURE = 0.5, 0.01
# Someone who is this many seconds' walk from the picture's edge came in, or went out, there.
_TO_THE_EDGE = 0.6
_MOST_SIGHTINGS = 300

Crossed: TypeAlias = list[tuple[str, bool]]
"""The names of lines, each with whether it was crossed inwards."""


class Passage:
    """One person's way past the lines. What they cross counts once their track is believed.

    They have `arrived` unless they were there in the first frame.
    """

    def __init__(
        self, person: Person, lines: Mapping[str, Line], size: tuple[int, int], arrived: bool
    ) -> None:
        self.person, self._lines, self._size, self._arrived = person, lines, size, arrived
        self._sides: dict[str, Floats] = {}
        """For each line, their latest place that was clearly on one side."""
        self._path: deque[tuple[float, ...]] = deque(maxlen=_MOST_SIGHTINGS)
        self._believed = False

    def step(self) -> Crossed:
        """After each frame: the crossings that are now to be counted."""
        person, (point, velocity) = self.person, self.person.state
        if person.misses:
            ahead = np.array(self._path[-1][1:]) + _TO_THE_EDGE * velocity
            return self._outside(ahead) if self._believed else []
        self._path.append((person.seen, *point))
        if self._believed:
            return self._visit(point)
        if not person.confirmed:
            return []
        self._believed, points = True, np.array(self._path)[:, 1:]
        if self._arrived:
            self._outside(points[0] - _TO_THE_EDGE * velocity)
        return [crossing for each in points for crossing in self._visit(each)]

    def _outside(self, point: Floats) -> Crossed:
        """Nobody is seen beyond a line that runs along the picture's edge."""
        return self._visit(point) if ((point < 0) | (point > self._size)).any() else []

    def _visit(self, point: Floats) -> Crossed:
        band = max(_BAND_OF_PICTURE * max(self._size), _BAND_HEADS * self.person.size)
        crossed = []
        for name, line in self._lines.items():
            now = line.place(point)
            if abs(now[1]) > band:
                was, self._sides[name] = self._sides.get(name, now), now
                if was[1] * now[1] < 0:
                    along = was[0] + (now[0] - was[0]) * was[1] / (was[1] - now[1])
                    crossed += [(name, bool(now[1] > 0))] if 0 <= along <= line.length else []
        return crossed

    def track(self, since: float) -> Track:
        """With the trail that led up to `since`, and at least the latest sighting."""
        path = np.array(self._path)
        path = path[max(0, int(np.searchsorted(path[:, 0], since - TRAIL_SECONDS)) - 1) :]
        return Track(self.person.number, path[:, 0], path[:, 1:], float(self.person.size))
