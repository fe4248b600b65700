"""A photo's labels as arrays, in the pixels of some view of it."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.core.count_map import region_sums
from roughcount.core.labels import LabelledPhoto

_FEWEST_TILES = 4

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

    @classmethod
    def of(cls, photo: LabelledPhoto) -> "Targets":
        consensus = photo.consensus()
        return cls(
            regions=np.array(list(consensus), dtype=np.float64),
            low=np.array([label.low for label in consensus.values()], dtype=np.float64),
            high=np.array([label.high for label in consensus.values()], dtype=np.float64),
            size=photo.size,
            tiles=len(consensus) >= _FEWEST_TILES,
        )

    @classmethod
    def spanning(cls, photo: LabelledPhoto) -> "Targets":
        """Like `of`, but from the lowest guess at each region to the highest."""
        guesses = photo.labels_by_region().values()
        low = np.array([min(label.low for label in labels) for labels in guesses], np.float64)
        high = np.array([max(label.high for label in labels) for labels in guesses], np.float64)
        return replace(cls.of(photo), low=low, high=high)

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

    def cropped(self) -> "Targets":
        """In the pixels of a picture that shows just the `bounds`."""
        left, top, right, bottom = self.bounds
        regions = self.regions - (left, top, 0, 0)
        return replace(self, regions=regions, size=(right - left, bottom - top))

    def mirrored(self) -> "Targets":
        regions = self.regions.copy()
        regions[:, 0] = self.size[0] - regions[:, 0] - regions[:, 2]
        return replace(self, regions=regions)

    def sums(self, maps: torch.Tensor) -> torch.Tensor:
        """What `maps` (..., rows, columns) count in each region: shape (..., n)."""
        sums: torch.Tensor = region_sums(maps, self.regions, self.size, maps.float().new_tensor)
        return sums
