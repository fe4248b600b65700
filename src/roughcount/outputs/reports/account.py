"""All that a report says of one camera."""

from dataclasses import dataclass, field
from typing import Any

from roughcount.analysis.episodes import Alert, Outage
from roughcount.analysis.summary import Clock, Period
from roughcount.analysis.tallies import Slot


@dataclass(frozen=True)
class Scene:
    zones: dict[str, Any] | None = None
    """As a zones file holds them."""
    picture: bytes | None = None
    """A JPEG."""
    since: float | None = None


@dataclass
class Account:
    camera: str
    clock: Clock
    start: float
    end: float
    whole: Slot
    """The sums of all that time."""
    periods: list[Period]
    slots: list[Slot]
    """Of `step` seconds, which is as fine as a chart can show."""
    step: int
    hours: list[Period] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    """The settings of each run of `watch`."""
    scenes: list[Scene] = field(default_factory=list)

    @property
    def subject(self) -> str:
        """What was counted."""
        return next((name for kind, name in self.whole.labels if kind == "subject"), "people")

    def add_run(self, run: dict[str, Any], picture: bytes | None) -> None:
        """A new scene begins where the zones change."""
        self.runs.append(run)
        if self.scenes and (last := self.scenes[-1]).zones == run["zones"]:
            self.scenes[-1] = Scene(last.zones, picture or last.picture, last.since)
        else:
            self.scenes.append(Scene(run["zones"], picture, max(run["since"], self.start)))
