"""`watch`: cameras that run unattended, into a store and on to whoever asked for their events."""

import math
import threading
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from roughcount.analysis.tallies import QUARTER
from roughcount.analysis.timeline import Alarms, Timeline
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.events import WHOLE_PICTURE, Event
from roughcount.core.findings import Record
from roughcount.core.text import printable, slug
from roughcount.files import atomic_file, cannot_write, sole_writer
from roughcount.outputs.alerts.home_assistant import camera_state, discovery
from roughcount.outputs.alerts.mqtt import Publisher
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.store import Store
from roughcount.pipeline.summary import roll_up
from roughcount.pipeline.threads import side_by_side
from roughcount.pipeline.watch.cameras import Camera, Site
from roughcount.pipeline.watch.delivery import Courier
from roughcount.progress import Progress


def watch(site: Site, progress: Progress, duration: float = math.inf) -> None:
    """Until `duration` seconds have passed, Ctrl-C, or every source has ended."""
    with sole_writer(site.store), Store(site.store) as store, ExitStack() as stack:
        stop = threading.Event()
        logs = [_CameraLog(camera, store, duration, progress) for camera in site.cameras]
        senders = {"webhook": site.webhook.send} if site.webhook else {}
        publisher = None
        if broker := site.broker:
            publisher = Publisher(broker, progress)
            senders["mqtt"] = publisher.send
            for camera in site.cameras if broker.discovery else ():
                zones, limits = camera.settings.zones, camera.settings.limits
                for topic, sensor in discovery(broker.topic, camera.name, zones, limits):
                    publisher.retain(f"{broker.discovery_prefix}/{topic}", sensor)
            stack.enter_context(publisher)
        with store.transaction():
            store.set_channels(list(senders))
        for channel, send in senders.items():
            stack.enter_context(Courier(channel, send, store, progress))
        progress.note(f"Watching {printable(', '.join(each.name for each in site.cameras))}.")
        rows = side_by_side([log.rows(stop) for log in logs], stop)
        for record, state in stack.enter_context(closing(rows)):
            if publisher and broker:
                topic = f"{broker.topic}/{slug(record['path'])}/state"
                publisher.retain(topic, camera_state(record, state))


class _CameraLog:
    """Keeps one camera's rows, each in one transaction with its events and the state after it."""

    def __init__(self, camera: Camera, store: Store, duration: float, progress: Progress) -> None:
        self._camera, self._store, self._progress = camera, store, progress
        settings = replace(camera.settings, duration=duration)
        self._state: dict[str, Any] = {"fault": None, "above": [], "day": None, "lines": {}}
        self._state |= store.states().get(camera.name, {})
        limits = {name: limit.levels[0] for name, limit in settings.limits.items()}
        self._state |= {"every": settings.every, "limits": limits}
        alarms = Alarms(settings.limits, settings.hold, dict.fromkeys(self._state["above"], 1))
        self._timeline = Timeline(settings.every, alarms, self._state["fault"])
        self._pipeline = Pipeline(camera.model, settings, progress=progress)
        self._since_start: dict[str, Crossings] = {}

    def rows(self, stop: threading.Event) -> Generator[tuple[Record, dict[str, Any]], None, None]:
        rows = self._pipeline.watch(self._camera.name, self._camera.source, stop, self._timeline)
        with closing(rows) as estimates:
            for estimate in map(self._with_days_totals, estimates):
                record = self._keep(estimate)
                self._tell(estimate)
                yield record, dict(self._state)

    def _with_days_totals(self, estimate: Estimate) -> Estimate:
        assert estimate.clock is not None
        day = estimate.clock.date().isoformat()
        so_far = self._state["lines"] if day == self._state["day"] else {}
        totals = {}
        for name, now in estimate.lines.items():
            kept, old = so_far.get(name, (0, 0)), self._since_start.get(name, (0, 0))
            ways = np.nan_to_num([kept[:2], now[:2], old[:2]])
            totals[name] = Crossings(*(ways[0] + ways[1] - ways[2]).tolist())
        self._since_start = dict(estimate.lines)
        self._state |= {"day": day, "lines": totals}
        return replace(estimate, lines=totals)

    def _keep(self, estimate: Estimate) -> Record:
        assert estimate.clock is not None
        name, store, timeline = self._camera.name, self._store, self._timeline
        record, time = estimate.to_dict(), estimate.clock.timestamp()
        self._state |= {
            "fault": timeline.fault,
            "above": [n for n, on in timeline.alarms.levels.items() if on],
        }
        quarter = QUARTER * int(time // QUARTER)
        with store.transaction():
            store.set_state(name, self._state)
            store.add(name, record, time)
            for event in estimate.events:
                store.add_event(name, _message(name, record, event), time)
            if quarter > self._state.get("rolled_up_to", -math.inf):
                roll_up(store, name, self._state, quarter)
                store.set_state(name, self._state)
        return record

    def _tell(self, estimate: Estimate) -> None:
        name, folder = self._camera.name, self._camera.pictures
        for event in estimate.events:
            self._progress.warn(printable(f"{estimate.clock:%Y-%m-%d %H:%M:%S} {name}: {event}"))
        if folder and estimate.events and estimate.picture:
            target = folder / f"{slug(name)}-{estimate.clock:%Y%m%dT%H%M%S%z}.heatmap.jpg"
            try:
                with atomic_file(target) as scratch:
                    estimate.plot().save(scratch, quality=90)
            except OSError as error:  # The counts matter more.
                self._progress.warn(str(cannot_write(target, error)))


def _message(camera: str, record: Record, event: Event) -> dict[str, Any]:
    whole = event.zone in (None, WHOLE_PICTURE)
    part = record if whole else record["zones"][event.zone]
    fields = {"camera": camera, "clock": record["clock"], **event.to_dict()}
    return fields | {"count": part.get("smoothed"), "text": f"{camera}: {event}"}
