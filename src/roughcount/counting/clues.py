"""What a picture's own map says about how wrong its count may be. Each clue is in people."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap

# Heads of this many pixels count half as small, or as far.
_SMALL_HEAD = 6.0
_FAR_HEAD = 14.0
# One person's share of the map lies within this many cells.
_PERSON = 7


@dataclass(frozen=True, eq=False)
class Sight:
    """What a model saw in a picture, before any range."""

    map: CountMap
    features: NDArray[np.float32]
    sizes: NDArray[np.float32] | None = None
    """For each cell, the pixels across a head that the model had to go by."""

    def small(self) -> float:
        """How many of the people are hardly large enough to see."""
        return float(self._under(_SMALL_HEAD).sum())

    def _under(self, head: float) -> NDArray[np.float32]:
        if self.sizes is None:
            return np.zeros_like(self.map.cells)
        people: NDArray[np.float32] = self.map.cells / (1 + (self.sizes / head) ** 4)
        return people

    def clues(self, unfamiliarity: float) -> dict[str, float]:
        cells, count = self.map.cells, float(self.map.sum())
        nearby = sliding_window_view(np.pad(cells, _PERSON // 2), _PERSON, axis=0).sum(axis=-1)
        nearby = sliding_window_view(nearby, _PERSON, axis=1).sum(axis=-1)
        faint = float((self._under(_FAR_HEAD) * (1 - nearby.clip(max=1))).sum())
        lower = np.minimum(cells[1:], cells[:-1])
        return {
            "always": 1.0,
            "count": count,
            "root": count**0.5,
            "small": self.small(),
            # Far traces that add up to no whole person, and heat with no gap between two people.
            "faint": faint**0.5,
            "merged": float(np.minimum(lower[:, 1:], lower[:, :-1]).sum()),
            "unfamiliar": count * max(unfamiliarity - 1, 0.0),
        }
