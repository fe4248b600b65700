"""Something that a person should hear of: a limit passed, or a fault of a camera."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from roughcount.core.limits import plain, two_places

Fault: TypeAlias = Literal["lost", "covered", "frozen"]

_NUMBER = r"[\d.]+(?:e[+-]\d+)?"
_SENTENCE = re.compile(
    r"(?:camera|lines) (?P<fault>lost|covered|frozen|back|unwatched|watched)"
    r"(?: \((?P<reason>(?:[^()]|\([^()]*\))*)\))?(?:, |$)"
    rf"|(?P<zone>.+?) (?P<way>above|back below) (?P<limit>{_NUMBER})(?P<per_m2> per m²)?"
    rf"(?: \((?:now (?P<now>{_NUMBER}))?(?:, )?(?:level (?P<level>\d))?\))?(?:, |$)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Event:
    """A `zone` has passed its limit or cleared it, or a fault has begun or ended."""

    state: Literal["above", "clear", "back", "unwatched", "watched"] | Fault
    zone: str | None = None
    limit: float | None = None
    """As a count. The peak has none."""
    reason: str | None = None
    limit_per_m2: float | None = None
    per_m2: float | None = None
    """The smoothed density, where the limit is on that."""
    level: int | None = None
    """1 or 2, where the limit has two."""

    @property
    def threshold(self) -> float | None:
        """The level that was passed, in the limit's own unit."""
        return self.limit_per_m2 or self.limit

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        if self.zone is None or self.threshold is None:
            return f"{'lines' if self.state.endswith('watched') else 'camera'} {self.state}{reason}"
        limit = plain(self.threshold) + (" per m²" if self.limit_per_m2 else "")
        if self.reason:
            return f"{self.zone} no longer alarms at {limit}{reason}"
        notes = [] if self.per_m2 is None else [f"now {two_places(self.per_m2)}"]
        notes += [f"level {self.level}"] if self.level else []
        way = "above" if self.state == "above" else "back below"
        return f"{self.zone} {way} {limit}" + (f" ({', '.join(notes)})" if notes else "")

    def to_dict(self) -> dict[str, Any]:
        always = {"zone": self.zone, "state": self.state, "limit": self.limit}
        return always | {name: value for name, value in vars(self).items() if value is not None}


def events_in(text: str) -> list[Event]:
    """From their sentences, joined by commas, as a CSV cell holds them."""
    events, position = [], 0
    while found := _SENTENCE.match(text, position):
        position = found.end()
        fields: dict[str, Any] = {"state": found["fault"]}
        if found["zone"]:
            fields = {
                "state": "above" if found["way"] == "above" else "clear",
                "limit_per_m2" if found["per_m2"] else "limit": float(found["limit"]),
                "per_m2": found["now"] and float(found["now"]),
                "level": found["level"] and int(found["level"]),
            }
        events.append(Event(**fields, zone=found["zone"], reason=found["reason"]))
    return events
