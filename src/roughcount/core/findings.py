"""What is read from a count map besides its sum, and the record that all of it is written as."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]
"""An estimate without its map, as JSON holds it. Rows, charts and the store take these."""


@dataclass(frozen=True)
class ZoneCount:
    count: float
    low: float
    high: float
    per_m2: float | None = None
    smoothed: float | None = None


def parts(record: Record) -> dict[str | None, dict[str, Any]]:
    """What a record counted: the whole picture under `None`, and each zone under its name."""
    if record.get("count") is None:
        return {}
    return {None: record, **record.get("zones", {})}
