"""How each camera of a `watch` stands, as its store or the running service shows it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from roughcount.analysis.tallies import QUARTER, merged, slots_of
from roughcount.analysis.timeline import longest_pause
from roughcount.core.findings import Record
from roughcount.core.limits import Limit, read_limits
from roughcount.pipeline.history import HEARTBEAT, History
from roughcount.pipeline.store import Store

_SILENT_SECONDS = 60.0
_DAY = 86_400
# Up to here a chart is drawn from rows, and beyond it from the quarters' sums.
_FINE_SECONDS = 2 * 3600


@dataclass(frozen=True)
class Status:
    name: str
    state: str
    """One of "counting", "above", "lost", "covered", "frozen", "starting", "stalled", "stopped"."""
    limits: dict[str, Limit]
    levels: dict[str, int]
    """How many of each limit's levels are on. A fault leaves them as they were."""
    record: Record | None
    """The last row."""
    reason: str | None = None
    """Of the fault."""

    @classmethod
    def of(
        cls, name: str, state: Mapping[str, Any], record: Record | None, age: float, alive: bool
    ) -> "Status":
        """`age` is the seconds since the last row, or since the start."""
        levels = levels_in(state)
        if not alive:
            word = "stopped"
        elif state["fault"] != "lost" and _is_silent(state, age):
            word = "stalled"
        else:
            working = "above" if any(levels.values()) else "counting"
            word = state["fault"] or (working if record else "starting")
        return cls(name, word, read_limits(state["limits"]), levels, record, state.get("reason"))

    @property
    def counting(self) -> bool:
        return self.state in ("counting", "above")


def levels_in(state: Mapping[str, Any]) -> dict[str, int]:
    levels = state.get("levels", dict.fromkeys(state["above"], 1))
    return {name: levels.get(name, 0) for name in state["limits"]}


def _is_silent(state: Mapping[str, Any], age: float) -> bool:
    return age > max(_SILENT_SECONDS, longest_pause(state["every"]))


def camera_statuses(path: Path) -> list[Status]:
    """Of each camera that has a row in this store."""
    found, now = [], time.time()
    with Store(path, read_only=True) as store, store.transaction():
        beat = store.note(HEARTBEAT)
        for name, state in store.states().items():
            if "every" in state and (latest := store.latest(name)):
                age = now - latest[1]
                alive = not _is_silent(state, age)
                if beat:  # Version 3 has none.
                    running = not beat["stopped"] and now - beat["time"] < _SILENT_SECONDS
                    alive = running and name in beat["cameras"]
                found.append(Status.of(name, state, latest[2], age, alive))
    return found


def recent_events(path: Path, camera: str | None = None, most: int = 20) -> list[dict[str, Any]]:
    """The latest first, as a webhook gets them."""
    with Store(path, read_only=True) as store:
        return store.events(camera, most)


class Stretch(NamedTuple):
    """Time that was seen, in Unix time, with the count's mean and highest in it."""

    start: float
    end: float
    mean: float
    peak: float
    per_m2: float | None


def last_day(path: Path, camera: str) -> dict[str, list[Stretch]]:
    """The 24 hours up to its last row, for "total" and each zone. Between stretches are gaps."""
    with Store(path, read_only=True) as store, store.transaction():
        history, latest = History(store, camera, store.states()[camera]), store.latest(camera)
        end = latest[1] + 1 if latest else 0
        since = QUARTER * ((end - _DAY) // QUARTER + 1)
        slots = [*history.quarters(since, end), *slots_of(history.unsummed(since, end), QUARTER)]
        slots = merged(slots, QUARTER)
        if slots and (span := end - slots[0].first) < _FINE_SECONDS:
            slots = slots_of(history.rows(since, end), max(1, round(span / 120))) or slots
    stretches: dict[str, list[Stretch]] = {}
    for name, tally in (pair for slot in slots for pair in slot.tallies.items()):
        if (count := tally.count) and count.seconds:
            density = tally.per_m2.mean()[0] if tally.per_m2 else None
            stretch = Stretch(tally.first, tally.last, count.mean()[0], count.peak.value, density)
            stretches.setdefault(name, []).append(stretch)
    return stretches
