"""The estimate: what was found in one picture. It stands alone, and needs no model."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.core.marks import find_marks
from roughcount.core.spread import Spread


@dataclass(frozen=True, eq=False)
class Estimate:
    """A count, its 90% range, and the map that sums to it."""

    map: CountMap
    spread: Spread = field(default_factory=Spread)
    unfamiliarity: float = 0.0
    """Above 1, the photo is unlike those that calibrated the model, and the range is wider."""
    cautions: tuple[str, ...] = ()
    """Reasons to doubt the count: "unfamiliar" or "too_small"."""
    blackout: bool = False
    """The picture shows nothing."""
    model: str | None = None

    @cached_property
    def count(self) -> float:
        return float(self.map.sum())

    @property
    def low(self) -> float:
        return self.spread.range(self.count)[0]

    @property
    def high(self) -> float:
        return self.spread.range(self.count)[1]

    @cached_property
    def points(self) -> NDArray[np.float64]:
        """One mark for each person: (n, 2), as x and y in the upright picture's pixels."""
        return find_marks(self.map)

    def part_range(self, count: float) -> tuple[float, float]:
        """The range for a part of the picture, such as a zone, that holds `count`."""
        low, high = self.spread.part_range(count)
        return low, max(count, min(high, self.high))
