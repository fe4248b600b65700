"""A photo's labels as arrays, in the pixels of some view of it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.counting.count_map import region_shares
from roughcount.inputs.labels import LabelledPhoto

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
    exact: bool = False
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
            exact=all(label.exact for label in consensus.values()),
            tiles=len(consensus) >= _FEWEST_TILES,
        )

    def __len__(self) -> int:
        return len(self.regions)

    @property
    def midpoints(self) -> NDArray[np.float64]:
        return (self.low + self.high) / 2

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
        shares = region_shares(self.regions, self.size, (maps.shape[-2], maps.shape[-1]))
        rows, columns = (torch.from_numpy(each).float().to(maps.device) for each in shares)
        return ((rows @ maps) * columns).sum(dim=-1)
