"""A photo's labels as arrays, in the pixels of some view of it."""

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

    def __len__(self) -> int:
        return len(self.regions)

    @property
    def midpoints(self) -> NDArray[np.float64]:
        return (self.low + self.high) / 2

    @property
    def empty(self) -> bool:
        """Whether a label says that the whole picture holds nothing."""
        whole = (self.regions[:, 2:] >= self.size).all(axis=1)
        return bool((whole & (self.high == 0)).any())

    def box(self, index: int) -> Box:
        x, y, width, height = self.regions[index]
        return x, y, x + width, y + height

    def anchor(
        self, size: tuple[float, float], random: np.random.Generator, among: NDArray[np.intp]
    ) -> int:
        """A region for `window` to hold. Fewer windows reach an edge, so edges are drawn more."""
        starts, lengths = self.regions[among, :2], self.regions[among, 2:]
        first, last = starts.min(axis=0), (starts + lengths).max(axis=0)
        at_edge = (starts <= first).astype(int) + (starts + lengths >= last)
        weights = (1 + at_edge * np.maximum(size / lengths - 1, 0) / 2).prod(axis=1)
        return int(random.choice(among, p=weights / weights.sum()))

    def window(self, anchor: int, size: tuple[float, float], random: np.random.Generator) -> Box:
        """The bounds of the regions in a random window of about `size` that holds `anchor`."""
        starts, lengths = self.regions[:, :2], self.regions[:, 2:]
        # Half a region more, since the regions that the far edges cut are left out.
        window = np.maximum(size + lengths[anchor] / 2, lengths[anchor])
        corner = starts[anchor] - random.random(2) * (window - lengths[anchor] / 2)
        corner = np.maximum(np.minimum(corner, self.size - window), 0)
        corner = starts[(starts >= np.minimum(corner, starts[anchor])).all(axis=1)].min(axis=0)
        inside = self.inside((corner[0], corner[1], *(corner + window)))
        inside[anchor] = True
        (left, top), (right, bottom) = starts[inside].min(0), (starts + lengths)[inside].max(0)
        return left, top, right, bottom

    def inside(self, box: Box) -> NDArray[np.bool_]:
        """Which regions lie wholly within `box`, give or take rounding."""
        corners = self.regions[:, :2]
        within = (corners >= np.subtract(box[:2], 1e-6)) & (
            corners + self.regions[:, 2:] <= np.add(box[2:], 1e-6)
        )
        return np.asarray(within.all(axis=1))

    def cropped(self, box: Box) -> "Targets":
        kept = self.inside(box)
        return replace(
            self,
            regions=self.regions[kept] - (box[0], box[1], 0, 0),
            low=self.low[kept],
            high=self.high[kept],
            size=(box[2] - box[0], box[3] - box[1]),
        )

    def mirrored(self) -> "Targets":
        regions = self.regions.copy()
        regions[:, 0] = self.size[0] - regions[:, 0] - regions[:, 2]
        return replace(self, regions=regions)

    def sums(self, maps: torch.Tensor) -> torch.Tensor:
        """What `maps` (..., rows, columns) count in each region: shape (..., n)."""
        sums: torch.Tensor = region_sums(maps, self.regions, self.size, maps.float().new_tensor)
        return sums
