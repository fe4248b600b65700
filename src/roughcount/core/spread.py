"""How far the truth may lie from one picture's count."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Spread:
    """All that a 90% range needs besides the count. The default has no width.

    The fields are plain floats, so `dataclasses.asdict` stores it.
    """

    offset: float = 1.0
    fewer: float = 0.0
    more: float = 0.0
    """The two sides of the range, as shares of count + offset."""
    whole: float = 0.0
    """The picture's count."""
    part_power: float = 1.0
    """A part with a share `s` of the count has `s` to this power of the width.

    Errors partly cancel over a picture, so the power is below 1.
    """

    @classmethod
    def in_logs(cls, offset: float, half_width: float) -> "Spread":
        """For an error of up to `half_width` either way in log(count + offset)."""
        return cls(offset, -math.expm1(-half_width), math.expm1(half_width))

    def range(self, count: float) -> tuple[float, float]:
        """For the whole picture."""
        return self._around(count, count + self.offset)

    def part_range(self, count: float) -> tuple[float, float]:
        """For a part of the picture, such as a zone, that holds `count`."""
        whole = max(self.whole, count) + self.offset
        return self._around(count, whole * ((count + self.offset) / whole) ** self.part_power)

    def _around(self, count: float, unit: float) -> tuple[float, float]:
        return max(count - self.fewer * unit, 0.0), count + self.more * unit
