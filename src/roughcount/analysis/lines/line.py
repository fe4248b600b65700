"""One line's geometry, and whether the people near it can be told apart."""

import cv2
import numpy as np

from roughcount.analysis.lines.heads import Floats
from roughcount.core.count_map import CountMap

_NEAR_HEADS = 6.0
_NEIGHBOUR_HEADS = 2.0
# A crush has this many people near the line, who have this many within reach, themselves included.
_CRUSH_PEOPLE, _CRUSH_NEIGHBOURS = 20.0, 4.0
_EASED = 0.75
_ADAPTATION = 0.3


class Line:
    """In is from the left to the right of someone who walks from `start` to `end`."""

    def __init__(self, start: Floats, end: Floats) -> None:
        self.start, self.end = start, end
        self.length = float(np.linalg.norm(end - start))
        along = (end - start) / self.length
        self._axes = np.array([along, (-along[1], along[0])]).T

    def place(self, points: Floats) -> Floats:
        """How far along the line each point is, and how far in."""
        return np.asarray((points - self.start) @ self._axes)

    def distances(self, count_map: CountMap) -> Floats:
        """From the middle of each cell."""
        cells = np.indices(count_map.shape[::-1]).T + 0.5
        along, across = np.moveaxis(
            self.place(cells / count_map.shape[::-1] * count_map.size), -1, 0
        )
        return np.asarray(np.hypot(along - along.clip(0, self.length), across))


class Crowding:
    """Whether a line is in a crush. It is slow to change its mind."""

    def __init__(self) -> None:
        self.crush = False
        self.level: float | None = None

    def update(self, cells: Floats, neighbours: Floats, heads_away: Floats) -> None:
        near = cells * (heads_away <= _NEAR_HEADS)
        people = float(near.sum())
        packed = float((near * neighbours).sum()) / max(people, 1.0)
        level = min(people / _CRUSH_PEOPLE, packed / _CRUSH_NEIGHBOURS, 2.0)
        self.level = (
            level if self.level is None else self.level + _ADAPTATION * (level - self.level)
        )
        self.crush = self.level > (_EASED if self.crush else 1.0)


def neighbours(count_map: CountMap, sizes: Floats) -> Floats:
    """For each cell, the people within a few heads of it."""
    sums = cv2.integral(count_map.cells.astype(np.float64))
    reach = np.round(_NEIGHBOUR_HEADS * sizes * count_map.shape[1] / count_map.size[0]).astype(int)
    (top, bottom), (left, right) = (
        ((index - reach).clip(min=0), (index + reach + 1).clip(max=length))
        for index, length in zip(np.indices(count_map.shape), count_map.shape, strict=True)
    )
    return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left])
