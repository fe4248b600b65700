"""What a picture's own map says about how wrong its count may be. Each clue is in people."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap

# Heads of this many pixels count half as small.
SMALL_HEAD = 6.0


@dataclass(frozen=True, eq=False)
class Sight:
    """What a model saw in a picture, before any range."""

    map: CountMap
    features: NDArray[np.float32]
    sizes: NDArray[np.float32] | None = None
    """For each cell, the pixels across a head that the model had to go by."""

    def small(self) -> float:
        """How many of the people are hardly large enough to see."""
        if self.sizes is None:
            return 0.0
        return float((self.map.cells / (1 + (self.sizes / SMALL_HEAD) ** 4)).sum())

    def clues(self, unfamiliarity: float) -> dict[str, float]:
        count = float(self.map.sum())
        return {
            "always": 1.0,
            "root": count**0.5,
            "count": count,
            "small": self.small(),
            "unfamiliar": count * max(unfamiliarity - 1, 0.0),
        }
