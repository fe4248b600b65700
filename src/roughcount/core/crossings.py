"""What has crossed a line."""

import math
from typing import Any, NamedTuple


class Crossings(NamedTuple):
    """People so far, each way. Records call them `in` and `out`.

    Both are NaN in a gap before which the line was never watched.
    """

    entered: float
    left: float
    unwatched: float = 0.0
    """Seconds so far in which nobody could have been seen to cross."""
    gap: str | None = None
    """Why, if some of those came since the previous row."""

    def __str__(self) -> str:
        if math.isnan(self.entered):
            return "not watched"
        so_far = f"{self.entered:,.0f} in, {self.left:,.0f} out"
        return so_far + (f", {self.unwatched:,.0f} s not watched" if self.unwatched >= 1 else "")

    def to_dict(self) -> dict[str, Any]:
        ways = {"in": self.entered, "out": self.left}
        record: dict[str, Any] = {
            n: None if math.isnan(x) else round(x, 3) for n, x in ways.items()
        }
        record |= {"unwatched": round(self.unwatched, 3)} if self.unwatched else {}
        return record | ({"gap": self.gap} if self.gap else {})
