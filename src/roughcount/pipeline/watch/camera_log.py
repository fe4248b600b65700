"""One watched camera: its rows and events go to the store, with the state that a restart needs."""

import math
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

import roughcount
from roughcount.analysis.alarms import Alarm, Alarms
from roughcount.analysis.timeline import Timeline
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.events import Event
from roughcount.core.findings import Record
from roughcount.core.limits import WHOLE_PICTURE, Limit, limited_part, read_limits
from roughcount.core.text import printable
from roughcount.counting.folder import GRAPH
from roughcount.errors import RoughcountError
from roughcount.inputs.zones import Zones
from roughcount.outputs.event_pictures import backdrop, save_event_picture
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.store import Store
from roughcount.pipeline.watch.cameras import Camera
from roughcount.pipeline.watch.keeper import Keeper
from roughcount.pipeline.watch.outbox import Message, Outbox
from roughcount.pipeline.watch.status import Status, levels_in
from roughcount.progress import Progress

State = dict[str, Any]

_FIRST_STATE: State = {
    "fault": None,
    "above": [],
    "limits": {},
    "day": None,
    "lines": {},
    "unwatched": False,
}


class CameraLog:
    def __init__(
        self, camera: Camera, state: State, keeper: Keeper, outbox: Outbox, progress: Progress
    ) -> None:
        """`state` is what the camera's last run left."""
        self._camera, self._keeper, self._outbox, self._progress = camera, keeper, outbox, progress
        settings, state = camera.settings, _FIRST_STATE | state
        levels, self._ended = _carried_over(state, settings.limits)
        alarms = Alarms(settings.limits, settings.hold, levels)
        self._timeline = Timeline(settings.every, alarms, state["fault"], state["unwatched"])
        limits = {name: limit.written() for name, limit in settings.limits.items()}
        self._state: State = state | {
            "every": settings.every,
            "limits": limits,
            "levels": alarms.levels,
        }
        self._totals: Mapping[str, Crossings] | None = None
        self._record: Record | None = None
        self._heard, self._has_backdrop = time.monotonic(), False
        self.row_count = 0

    def status(self) -> Status:
        age = time.monotonic() - self._heard
        return Status.of(self._camera.name, self._state, self._record, age, alive=True)

    def rows(self, stop: threading.Event) -> Generator[tuple[Record, State], None, None]:
        camera = self._camera
        pipeline = Pipeline(camera.model, camera.settings, progress=self._progress)
        with closing(pipeline.watch(camera.name, camera.source, stop, self._timeline)) as estimates:
            for estimate in estimates:
                assert estimate.clock is not None
                clock, events, self._ended = estimate.clock, (*self._ended, *estimate.events), []
                lines = self._days_totals(estimate.lines, clock)
                record = self._keep(
                    estimate := replace(estimate, lines=lines, events=events), clock
                )
                for event in events:
                    self._progress.warn(
                        printable(f"{clock:%Y-%m-%d %H:%M:%S} {camera.name}: {event}")
                    )
                self._keep_pictures(estimate)
                yield record, self._state

    def _days_totals(self, lines: Mapping[str, Crossings], clock: datetime) -> dict[str, Crossings]:
        """They begin at midnight, and go on through a restart, which is time not watched."""
        day, state = clock.date().isoformat(), self._state
        so_far = state["lines"] if day == state["day"] else {}
        stopped = clock.timestamp() - state.get("time", math.inf) if self._totals is None else 0
        totals = {}
        for name, now in lines.items():
            kept = [*so_far.get(name, (0, 0)), 0][:3]
            kept[2] += max(stopped, 0) if name in so_far else 0
            before = (self._totals or {}).get(name, Crossings(0, 0))
            ways = zip(kept, now[:3], before[:3], strict=True)
            entered, left, unwatched = (old + _known(new) - _known(was) for old, new, was in ways)
            totals[name] = Crossings(entered, left, unwatched, now.gap)
        self._totals = lines
        self._state = state | {"day": day, "lines": {n: each[:3] for n, each in totals.items()}}
        return {
            name: each._replace(entered=math.nan, left=math.nan)
            if math.isnan(lines[name].entered) and not (each.entered or each.left)
            else each
            for name, each in totals.items()
        }

    def _keep(self, estimate: Estimate, clock: datetime) -> Record:
        """A row is written in one transaction with its events and the state after it."""
        name, timeline, channels = self._camera.name, self._timeline, self._outbox.channels
        record, now, levels = estimate.to_dict(), clock.timestamp(), timeline.alarms.levels
        reasons = [each.reason for each in estimate.events if each.state == timeline.fault]
        state = self._state | {
            "time": now,
            "fault": timeline.fault,
            "reason": [self._state.get("reason"), *reasons][-1] if timeline.fault else None,
            "above": sorted(zone for zone, level in levels.items() if level),
            "levels": levels,
            "unwatched": timeline.unwatched,
        }
        messages = [self._outbox.numbered(_message(name, record, x)) for x in estimate.events]
        run = self._run(now) if self._record is None else None

        def write(store: Store) -> None:
            store.set_state(name, state)
            if run:
                store.add_run(name, run)
            store.add(name, record, now)
            for message in messages:
                store.add_event(name, message, now, channels)

        self._keeper.put(write, rows=1, expendable=not (messages or run))
        if run:
            self._keeper.begun(name)
        self._state, self._record, self._heard = state, record, time.monotonic()
        self.row_count += 1
        self._outbox.post(messages)
        return record

    def _run(self, since: float) -> dict[str, Any]:
        """What a report must know of how the rows from here on were made."""
        settings, model = self._camera.settings, self._camera.model
        zones = settings.zones if isinstance(settings.zones, Zones) else None
        return {
            "since": since,
            "every": settings.every,
            "hold": settings.hold,
            "limits": self._state["limits"],
            "zones": zones and zones.model_dump(mode="json", exclude_defaults=True),
            "version": roughcount.__version__,
            "model": {
                "name": model.name,
                "method": model.card.method,
                "sha256": model.card.checksums[GRAPH],
                "calibrated": model.card.range.supported,
            },
        }

    def _keep_pictures(self, estimate: Estimate) -> None:
        camera = self._camera
        if not (camera.pictures and estimate.picture):
            return
        if estimate.counted and not self._has_backdrop:
            picture, self._has_backdrop = backdrop(estimate, blur=True), True
            self._keeper.put(lambda store: store.set_picture(camera.name, picture))
        if estimate.events:
            try:
                save_event_picture(estimate, camera.name, camera.pictures, camera.settings.blur)
            except RoughcountError as error:  # The counts matter more.
                self._progress.warn(str(error))


def retire(name: str, state: State, keeper: Keeper, outbox: Outbox) -> None:
    """End the alarms of a camera that is no longer in the cameras file."""
    if not (ended := _ended(state, list(state["limits"]), "the camera is no longer watched")):
        return
    now = datetime.now().astimezone()
    record = {"clock": now.isoformat(timespec="milliseconds")}
    messages = [outbox.numbered(_message(name, record, event)) for event in ended]

    def write(store: Store) -> None:
        store.set_state(name, state | {"above": [], "levels": {}})
        for message in messages:
            store.add_event(name, message, now.timestamp(), outbox.channels)

    keeper.put(write)
    outbox.post(messages)


def _carried_over(state: State, limits: Mapping[str, Limit]) -> tuple[dict[str, int], list[Event]]:
    """The alarms that stay on, and the events that end those whose limit is no longer theirs."""
    old = read_limits(state["limits"])
    # Version 3 kept a density as a count, so only the name can be compared.
    same = {n for n in old if n in limits and (old[n] == limits[n] or "levels" not in state)}
    levels = {name: level for name, level in levels_in(state).items() if name in same}
    return levels, _ended(
        state, [name for name in old if name not in same], "the limit was changed"
    )


def _ended(state: State, names: list[str], reason: str) -> list[Event]:
    limits, levels = read_limits(state["limits"]), levels_in(state)
    return [
        replace(Alarm(name, limits[name], hold=0).event(False, level), reason=reason)
        for name in names
        for level in range(levels[name], 0, -1)
    ]


def _message(camera: str, record: Record, event: Event) -> Message:
    count = limited_part(record, event.zone or WHOLE_PICTURE).get("smoothed")
    fields = {"camera": camera, "clock": record["clock"], **event.to_dict()}
    return fields | {"count": count, "text": f"{camera}: {event}"}


def _known(total: float) -> float:
    return 0.0 if math.isnan(total) else total
