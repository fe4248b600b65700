"""How far the truth may lie from one picture's count."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Spread:
    """All that a 90% range needs besides the count. The default has no width.

    The fields are plain floats, so `dataclasses.asdict` stores it.
    """

    offset: float = 1.0
    half_width: float = 0.0
    """In log(count + offset)."""

    def range(self, count: float) -> tuple[float, float]:
        """For the whole picture."""
        factor, shifted = math.exp(self.half_width), count + self.offset
        low, high = shifted / factor - self.offset, shifted * factor - self.offset
        return min(max(low, 0.0), count), max(high, count)

    def part_range(self, count: float) -> tuple[float, float]:
        """For a part of the picture, such as a zone, that holds `count`."""
        return self.range(count)
