"""How far the truth may lie from one picture's count."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Measure: TypeAlias = Callable[[NDArray[np.float32]], float]
"""Stands for a part of a picture: it sums any grid of the map's shape over that part."""


@dataclass(frozen=True)
class Interval:
    """All that a 90% range needs besides the count. The default has no width."""

    offset: float = 1.0
    fewer: float = 0.0
    more: float = 0.0
    """The two sides of the range, as shares of count + offset."""
    whole: float = 0.0
    """The picture's count."""
    part_power: float = 1.0
    """A part with a share `s` of the doubt has `s` to this power of the width.

    Errors partly cancel over a picture, so the power is below 1.
    """
    doubt: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    """What each cell adds to each side, in people: (2, rows, columns). Else it is as the count."""

    @classmethod
    def in_logs(cls, offset: float, half_width: float) -> "Interval":
        """For an error of up to `half_width` either way in log(count + offset)."""
        return cls(offset, -math.expm1(-half_width), math.expm1(half_width))

    def range(self, count: float) -> tuple[float, float]:
        """For the whole picture."""
        return _around(count, self._sides(count))

    def part_range(self, count: float, measure: Measure) -> tuple[float, float]:
        """For a part of the picture, such as a zone, that holds `count`."""
        whole = max(self.whole, count)
        sides = self._sides(whole)
        if self.doubt is None:
            shares = np.full(2, (count + self.offset) / (whole + self.offset))
        else:
            elsewhere = np.array([each.sum() - measure(each) for each in self.doubt])
            shares = 1 - elsewhere / (sides + 1e-9)
        return _around(count, sides * shares.clip(0, 1) ** self.part_power)

    def masked(self, kept: NDArray[np.floating[Any]], count: float) -> "Interval":
        """For a picture of which only the `kept` share of each cell is left, holding `count`."""
        if self.doubt is None:
            return self
        doubt = (self.doubt * kept).astype(np.float32)
        sides = self._sides(self.whole) - (self.doubt - doubt).sum(axis=(1, 2))
        fewer, more = (sides.clip(min=0) / (count + self.offset)).tolist()
        return replace(self, fewer=fewer, more=more, whole=count, doubt=doubt)

    def _sides(self, count: float) -> NDArray[np.float64]:
        return np.array([side * (count + self.offset) for side in (self.fewer, self.more)])


def _around(count: float, sides: NDArray[np.float64]) -> tuple[float, float]:
    return max(count - float(sides[0]), 0.0), count + float(sides[1])
