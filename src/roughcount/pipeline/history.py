"""A watched camera's past in a store: its rows, and the sums and lists that outlast them.

Rows are taken in the order in which they came, and never by their clocks, which may go back.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from roughcount.analysis.episodes import Alert, Outage, alerts_of, outages_of
from roughcount.analysis.series import Series, SeriesBuilder
from roughcount.analysis.tallies import QUARTER, Slot, merged, slots_of
from roughcount.core.findings import Record
from roughcount.core.limits import read_limits
from roughcount.pipeline.store import LAST_ID, Store
from roughcount.pipeline.stored_slots import peak_from, plain, slot_from, slot_json

HEARTBEAT = "watching"
"""The store's note of when `watch` was last alive, its cameras, and whether it then stopped."""
# Work on the store comes in batches, so that no row waits long behind it.
_BATCH = 5000
# Enough to reach back from an alarm to the row that first passed its limit.
_LEAD_IN = 300


def watched_cameras(store: Store) -> dict[str, "History"]:
    states = store.states().items()
    return {name: History(store, name, state) for name, state in states if "every" in state}


@dataclass
class _Bookmarks:
    summed: int = 0
    """The id of the last record that is in the quarters."""
    listed: int = 0
    """And of the last whose alerts and outages are listed."""
    still_on: list[dict[str, Any]] = field(default_factory=list)
    thinned_to: float = 0
    """The Unix time before which only sums are kept."""


class History:
    """Use it inside one of the store's transactions."""

    def __init__(self, store: Store, camera: str, state: Mapping[str, Any]) -> None:
        self._store, self._camera, self._note = store, camera, f"sums:{camera}"
        self.runs = store.runs(camera) or self._runs_of_version_3(state)
        """Each one's settings, and the id of the record before it."""
        kept = store.note(self._note)
        self._marks = _Bookmarks(**kept) if kept else self._marks_of_version_3(state)
        self.thinned_to = self._marks.thinned_to or -math.inf
        self._lost = state.get("fault") == "lost"

    def quarters(self, since: float, until: float) -> list[Slot]:
        """Those that are added up already."""
        found = self._store.quarters(self._camera, since, until) if self._marks.summed else []
        return [slot_from(*each) for each in found]

    def unsummed(self, since: float, until: float) -> Series:
        return _within(self._series(self._marks.summed + 1, LAST_ID), since, until)

    def rows(self, since: float, until: float) -> Series:
        since = max(since, self.thinned_to)
        first, last = self._store.ids_between(self._camera, since, until) or (LAST_ID, LAST_ID)
        return _within(self._series(first, last), since, until)

    def episodes(self) -> tuple[list[Alert], list[Outage]]:
        kept, series = self._store.episodes(self._camera), self._series(self._marks.listed + 1)
        alerts = [_alert_from(each) for each in kept if "threshold" in each]
        outages = [Outage(**each) for each in kept if "threshold" not in each]
        still_on = list(map(_alert_from, self._marks.still_on))
        return alerts + alerts_of(series, still_on), [*outages, *outages_of(series)]

    def picture(self, after: int) -> bytes | None:
        return self._store.picture(self._camera, after)

    def adopt(self) -> None:
        """Write down what the last run or release left implied, before a new run changes it."""
        if record := self._still_lost():
            time = datetime.fromisoformat(record["clock"]).timestamp()
            self._store.add(self._camera, record, time)
        if not self._store.runs(self._camera):
            for after, run in self.runs:
                self._store.add_run(self._camera, run, after)
        if not self._marks.summed:
            self._store.forget_quarters(self._camera)
        self._store.set_note(self._note, asdict(self._marks))

    def roll_up(self) -> bool:
        """Add up a batch of rows, so that a summary need not read them. True if more wait."""
        store, camera, marks = self._store, self._camera, self._marks
        summed, series = self._batch(marks.summed)
        listed, same = (
            (summed, series) if marks.listed == marks.summed else self._batch(marks.listed)
        )
        for slot in slots_of(series, QUARTER):
            [whole] = merged([*self.quarters(slot.start, slot.start + 1), slot])
            store.add_quarter(camera, int(slot.start), slot_json(whole))
        alerts = alerts_of(same, list(map(_alert_from, marks.still_on)))
        for outage in outages_of(same):
            store.add_episode(camera, asdict(outage))
        for alert in alerts:
            if alert.cleared is not None:
                store.add_episode(camera, _alert_json(alert))
        marks.still_on = [_alert_json(each) for each in alerts if each.cleared is None]
        marks.summed, marks.listed = summed, listed
        store.set_note(self._note, asdict(marks))
        return max(int(series.used.sum()), int(same.used.sum())) >= _BATCH - 1

    def thin(self, before: float) -> bool:
        """Delete a batch of the rows before a Unix time that are added up. True if more wait."""
        marks, before = self._marks, QUARTER * (before // QUARTER)
        # The last of those stays, since a line's next step is taken from its totals.
        gone = self._store.forget_records(
            self._camera, before, min(marks.summed, marks.listed), _BATCH
        )
        if gone:
            marks.thinned_to = max(marks.thinned_to, before)
            self._store.set_note(self._note, asdict(marks))
        return gone == _BATCH

    def _batch(self, done: int) -> tuple[int, Series]:
        """The newest row is left, since how long it stands depends on the next."""
        end = self._store.id_from(self._camera, done, _BATCH)
        last = max(self._store.id_from(self._camera, end, -1), done)
        last = done if last == end else last
        return last, self._series(done + 1, last)

    def _series(self, first: int, last: int = LAST_ID) -> Series:
        """The records with these ids are used, and their neighbours are there for them."""
        store, camera = self._store, self._camera
        builder, runs, ids = SeriesBuilder(in_order=True), self.runs[::-1], []
        around = store.id_from(camera, first, -_LEAD_IN), store.id_from(camera, last, 1)
        for number, _, record in store.numbered(camera, *around):
            while runs and runs[-1][0] < number:
                run = runs.pop()[1]
                builder.configure(run["every"], read_limits(run["limits"]), "assumed" in run)
            builder.add(record)
            ids.append(first <= number <= last)
        if ids and store.id_from(camera, number, 1) == number and (closing := self._still_lost()):
            builder.add(closing)
            ids.append(number <= last)
        series = builder.series()
        series.used[:] = ids
        return series

    def _still_lost(self) -> Record | None:
        """A lost camera gives one row. This repeats it for when `watch` was last seen trying."""
        if not (self._lost and (beat := self._store.note(HEARTBEAT))):
            return None
        latest = self._camera in beat["cameras"] and self._store.latest(self._camera)
        if not latest or (waited := beat["time"] - latest[1]) < 1:
            return None
        record = {key: value for key, value in latest[2].items() if key != "events"}
        clock = datetime.fromisoformat(record["clock"]) + timedelta(seconds=waited)
        running = round(record["time"] + waited, 3)
        return record | {"clock": clock.isoformat(timespec="milliseconds"), "time": running}

    def _runs_of_version_3(self, state: Mapping[str, Any]) -> list[tuple[int, dict[str, Any]]]:
        """It kept only the last run's settings."""
        run = {"every": state["every"], "limits": state["limits"]}
        runs = [(0, run | {"assumed": True})]
        if latest := self._store.latest(self._camera):
            began = latest[1] - latest[2].get("time", 0)
            first, _ = self._store.ids_between(self._camera, began, math.inf) or (latest[0], 0)
            runs.append((first - 1, run))
        return runs

    def _marks_of_version_3(self, state: Mapping[str, Any]) -> _Bookmarks:
        """It added up by the clock, so its sums lack the rows that came after a step back."""
        if "rolled_up_to" not in state or self._store.clock_went_back(self._camera):
            return _Bookmarks()
        later = self._store.ids_between(self._camera, state["rolled_up_to"], math.inf)
        last = self._store.id_from(self._camera, later[0] if later else LAST_ID, -1)
        return _Bookmarks(summed=0 if last == LAST_ID or (later and last == later[0]) else last)


def _within(series: Series, since: float, until: float) -> Series:
    series.used &= (series.times >= since) & (series.times < until)
    return series


def _alert_json(alert: Alert) -> dict[str, Any]:
    return {name: plain(value) for name, value in vars(alert).items()}


def _alert_from(content: dict[str, Any]) -> Alert:
    return replace(Alert(**content), peak=content["peak"] and peak_from(content["peak"]))
