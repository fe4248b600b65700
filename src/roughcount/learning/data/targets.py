"""A photo's labels as arrays, in the pixels of some view of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap, region_sums
from roughcount.core.labels import LabelledPhoto
from roughcount.learning.loss import FEWEST_TILES

_LEAST_WEIGHT = 1e-4

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""


@dataclass(frozen=True, eq=False)
class Targets:
    """`regions` (n, 4; x, y, width, height) of a picture of `size` hold `low` to `high` (n,)."""

    regions: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    size: tuple[float, float]
    tiles: bool = False
    """The regions are small parts of a photo, and many of them may be empty."""
    points: NDArray[np.float64] | None = None
    """All that the one region holds: (n, 4) as x, y, size (or NaN) and weight."""

    @classmethod
    def of(cls, photo: LabelledPhoto) -> "Targets":
        consensus = photo.consensus()
        return cls(
            regions=np.array(list(consensus), dtype=np.float64),
            low=np.array([label.low for label in consensus.values()], dtype=np.float64),
            high=np.array([label.high for label in consensus.values()], dtype=np.float64),
            size=photo.size,
            tiles=len(consensus) >= FEWEST_TILES,
        )

    @classmethod
    def spanning(cls, photo: LabelledPhoto) -> "Targets":
        """Like `of`, but from the lowest guess at each region to the highest."""
        guesses = photo.labels_by_region().values()
        low = np.array([min(label.low for label in labels) for labels in guesses], np.float64)
        high = np.array([max(label.high for label in labels) for labels in guesses], np.float64)
        return replace(cls.of(photo), low=low, high=high)

    @classmethod
    def marked(cls, photo: LabelledPhoto) -> "Targets":
        """With the photo's points, if they are known for all its labels and fill a rectangle."""
        marked = photo.marked()
        if not set(marked.regions) >= set(regions := photo.total().regions):
            return cls.of(photo)
        covered = cls(np.array(regions, np.float64), np.empty(0), np.empty(0), photo.size)
        if not covered.fills_bounds:
            return cls.of(photo)
        rows = [(each.x, each.y, each.size or math.nan, 1.0) for each in marked.points]
        return cls.of_points(np.reshape(rows, (-1, 4)), covered.bounds, photo.size)

    @classmethod
    def of_points(
        cls, points: NDArray[np.float64], box: Box, size: tuple[float, float]
    ) -> "Targets":
        count = points[:, 3].sum(keepdims=True)
        return replace(cls.blank(box, size), low=count, high=count, tiles=False, points=points)

    @classmethod
    def of_map(cls, count_map: CountMap, sizes: NDArray[np.float32] | None) -> "Targets":
        """Each cell becomes a point that weighs what the cell counts."""
        cells, size = count_map.cells, count_map.size
        rows, columns = kept = np.nonzero(cells > _LEAST_WEIGHT)
        places = (np.column_stack([columns, rows]) + 0.5) * size / cells.shape[::-1]
        known = np.full(len(rows), math.nan) if sizes is None else sizes[kept]
        return cls.of_points(np.column_stack([places, known, cells[kept]]), (0, 0, *size), size)

    @classmethod
    def blank(cls, box: Box, size: tuple[float, float]) -> "Targets":
        """One empty tile in a picture of `size`."""
        region = np.array([[box[0], box[1], box[2] - box[0], box[3] - box[1]]], np.float64)
        return cls(region, np.zeros(1), np.zeros(1), size, tiles=True)

    def __len__(self) -> int:
        return len(self.regions)

    @property
    def midpoints(self) -> NDArray[np.float64]:
        return (self.low + self.high) / 2

    def rough(self, share: float) -> NDArray[np.float64]:
        """Labels that lie this `share` of the way from the lowest guesses to the highest."""
        return self.low + share * (self.high - self.low)

    @property
    def empty(self) -> bool:
        """Whether a label says that the whole picture holds nothing."""
        whole = (self.regions[:, 2:] >= self.size).all(axis=1)
        return bool((whole & (self.high == 0)).any())

    @property
    def sizes(self) -> NDArray[np.float64]:
        """Of the points whose sizes are known."""
        return np.empty(0) if self.points is None else self.points[self.points[:, 2] > 0, 2]

    @property
    def bounds(self) -> Box:
        starts = self.regions[:, :2]
        (left, top), (right, bottom) = starts.min(0), (starts + self.regions[:, 2:]).max(0)
        return left, top, right, bottom

    @property
    def fills_bounds(self) -> bool:
        """False if regions overlap or leave holes, and so do not add up to one count."""
        left, top, right, bottom = self.bounds
        area = self.regions[:, 2:].prod(axis=1).sum()
        return math.isclose(area, (right - left) * (bottom - top), rel_tol=1e-3)

    def only(self, kept: NDArray[np.intp]) -> "Targets":
        return replace(self, regions=self.regions[kept], low=self.low[kept], high=self.high[kept])

    def within(self, box: Box) -> "Targets":
        """The points in `box`."""
        assert self.points is not None
        places = self.points[:, :2]
        inside = ((places >= box[:2]) & (places < box[2:])).all(axis=1)
        return self.of_points(self.points[inside], box, self.size)

    def binned(self, side: float) -> "Targets":
        """The points as counts of tiles about `side` pixels square."""
        assert self.points is not None
        left, top, right, bottom = self.bounds
        xs, ys = (
            np.linspace(start, end, max(1, round((end - start) / side)) + 1)
            for start, end in ((left, right), (top, bottom))
        )
        x, y, _, weights = self.points.T
        counts = np.histogram2d(x, y, (xs, ys), weights=weights)[0].ravel()
        regions = [(x, y, xs[1] - left, ys[1] - top) for x in xs[:-1] for y in ys[:-1]]
        return Targets(np.array(regions), counts, counts, self.size, tiles=True)

    def cropped(self) -> "Targets":
        """In the pixels of a picture that shows just the `bounds`."""
        left, top, right, bottom = self.bounds
        moved = self._moved(lambda x, y: (x - left, y - top))
        return replace(moved, size=(right - left, bottom - top))

    def mirrored(self) -> "Targets":
        return self._moved(lambda x, y: (self.size[0] - x, y))

    def turned(self) -> "Targets":
        """After one anticlockwise quarter turn."""
        return replace(self._moved(lambda x, y: (y, self.size[0] - x)), size=self.size[::-1])

    def sums(self, maps: torch.Tensor) -> torch.Tensor:
        """What `maps` (..., rows, columns) count in each region: shape (..., n)."""
        sums: torch.Tensor = region_sums(maps, self.regions, self.size, maps.float().new_tensor)
        return sums

    def _moved(self, move: Callable[[Any, Any], tuple[Any, Any]]) -> "Targets":
        starts = self.regions[:, :2]
        one, other = (np.column_stack(move(*x.T)) for x in (starts, starts + self.regions[:, 2:]))
        regions = np.hstack([np.minimum(one, other), np.abs(other - one)])
        if self.points is None:
            return replace(self, regions=regions)
        points = np.column_stack([*move(*self.points.T[:2]), self.points[:, 2:]])
        return replace(self, regions=regions, points=points)
