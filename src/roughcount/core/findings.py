"""What is read from a count map besides its sum, and the record that all of it is written as."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Record: TypeAlias = dict[str, Any]
"""An estimate without its map, as JSON holds it. Rows, charts and the store take these."""

WHOLE_PICTURE = "total"
"""What limits and events call the whole picture."""

Fault: TypeAlias = Literal["lost", "covered", "frozen"]


@dataclass(frozen=True)
class ZoneCount:
    count: float
    low: float
    high: float
    per_m2: float | None = None
    smoothed: float | None = None


@dataclass(frozen=True)
class Event:
    """A `zone` has passed its `limit` or cleared it, or a camera has a fault or is back."""

    state: Literal["above", "clear", "back"] | Fault
    zone: str | None = None
    limit: float | None = None
    reason: str | None = None

    def __str__(self) -> str:
        if self.zone is None:
            return f"camera {self.state}" + (f" ({self.reason})" if self.reason else "")
        return f"{self.zone} {'above' if self.state == 'above' else 'back below'} {self.limit:g}"

    def to_dict(self) -> dict[str, Any]:
        fields = {"zone": self.zone, "state": self.state, "limit": self.limit}
        return fields | ({"reason": self.reason} if self.reason else {})


def parts(record: Record) -> dict[str | None, dict[str, Any]]:
    """What a record counted: the whole picture under `None`, and each zone under its name."""
    if record.get("count") is None:
        return {}
    return {None: record, **record.get("zones", {})}
