"""One row of results: a photo, a frame of a video, or an input that failed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.spread import Spread

_DECIMALS = 3


@dataclass(frozen=True)
class ZoneCount:
    count: float
    low: float
    high: float
    per_m2: float | None = None
    smoothed: float | None = None


@dataclass(frozen=True)
class Event:
    """A zone has stayed above its limit, or has stayed clearly below it again."""

    zone: str
    state: Literal["above", "clear"]
    limit: float


@dataclass(frozen=True)
class Record:
    path: str
    estimate: Estimate | None = None
    """`None` for an error or a blackout."""
    zones: dict[str, ZoneCount] = field(default_factory=dict)
    time: float | None = None
    clock: datetime | None = None
    smoothed: float | None = None
    blackout: bool = False
    events: tuple[Event, ...] = ()
    heatmap: str | None = None
    error: str | None = None

    def as_json(self) -> dict[str, Any]:
        """The record as `--format jsonl` writes it. Fields that do not apply are left out."""
        estimate = self.estimate
        fields = _present(
            path=self.path,
            time=self.time,
            clock=self.clock.isoformat(timespec="milliseconds") if self.clock else None,
            count=estimate.count if estimate else None,
            low=estimate.low if estimate else None,
            high=estimate.high if estimate else None,
            smoothed=self.smoothed,
            zones={name: _present(**vars(zone)) for name, zone in self.zones.items()} or None,
            events=[vars(event) for event in self.events] or None,
            heatmap=self.heatmap,
            error=self.error,
        )
        if self.blackout:
            fields |= {"count": None, "low": None, "high": None, "blackout": True}
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Record":
        """The reverse of `as_json`, but for the map, which becomes one cell."""
        estimate = None
        if (count := fields.get("count")) is not None:
            one_cell = CountMap(np.full((1, 1), count), (1, 1))
            estimate = Estimate(one_cell, _Stated(low=fields["low"], high=fields["high"]))
        return cls(
            path=fields["path"],
            estimate=estimate,
            zones={name: ZoneCount(**zone) for name, zone in fields.get("zones", {}).items()},
            time=fields.get("time"),
            clock=datetime.fromisoformat(fields["clock"]) if "clock" in fields else None,
            smoothed=fields.get("smoothed"),
            blackout=fields.get("blackout", False),
            events=tuple(Event(**event) for event in fields.get("events", ())),
            heatmap=fields.get("heatmap"),
            error=fields.get("error"),
        )


@dataclass(frozen=True)
class _Stated(Spread):
    low: float = 0.0
    high: float = 0.0

    def range(self, count: float) -> tuple[float, float]:
        return self.low, self.high


def _present(**fields: Any) -> dict[str, Any]:
    return {
        name: round(value, _DECIMALS) if isinstance(value, float) else value
        for name, value in fields.items()
        if value is not None
    }
