"""What a run of pictures adds to their counts: smoothing, and events."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from statistics import median

from roughcount.core.estimate import Estimate
from roughcount.core.events import WHOLE_PICTURE, Event, Fault
from roughcount.core.findings import Record, parts

_SMOOTHED_FRAMES = 5
_CLEAR_SHARE = 0.9


def longest_pause(every: float) -> float:
    """Rows that are more seconds apart than this have a gap between them."""
    return 3 * max(every, 1.0)


class Alarms:
    """Each changes state only after `hold` seconds on the other side of its limit."""

    def __init__(self, limits: Mapping[str, float], hold: float, above: Iterable[str] = ()) -> None:
        self._limits, self._hold = limits, hold
        self.above = set(above) & set(limits)
        """The zones whose alarm is on."""
        self._crossed_at: dict[str, float] = {}

    def interrupt(self) -> None:
        """A gap restarts the wait, and leaves each alarm as it is."""
        self._crossed_at.clear()

    def update(self, time: float, counts: Mapping[str | None, float]) -> list[Event]:
        """`counts` has the whole picture under `None`."""
        events = []
        for zone, limit in self._limits.items():
            count = counts[None if zone == WHOLE_PICTURE else zone]
            if not (count <= _CLEAR_SHARE * limit if zone in self.above else count > limit):
                self._crossed_at.pop(zone, None)
            elif time - self._crossed_at.setdefault(zone, time) >= self._hold:
                del self._crossed_at[zone]
                self.above ^= {zone}
                events.append(Event("above" if zone in self.above else "clear", zone, limit))
        return events


class Timeline:
    """Takes one video's estimates in order. It looks only backwards, so rows never wait."""

    def __init__(self, every: float, alarms: Alarms, fault: Fault | None = None) -> None:
        self.alarms, self.fault = alarms, fault
        self._pause = longest_pause(every)
        self._recent: dict[str | None, deque[float]] = defaultdict(
            lambda: deque(maxlen=_SMOOTHED_FRAMES)
        )
        self._last_time = 0.0

    def add(
        self, estimate: Estimate, fault: Fault | None = None, reason: str | None = None
    ) -> Estimate:
        """`fault` is what is wrong with a live camera. Each change of it is an event."""
        assert estimate.time is not None
        events = [Event(fault or "back", reason=reason)] if fault != self.fault else []
        if not estimate.counted or estimate.time - self._last_time > self._pause:
            self._recent.clear()
            self.alarms.interrupt()
        self._last_time, self.fault = estimate.time, fault
        if not estimate.counted:
            return replace(estimate, events=tuple(events))

        smoothed: dict[str | None, float] = {None: self._smooth(None, estimate.count)}
        zones = {}
        for name, zone in estimate.zones.items():
            smoothed[name] = self._smooth(name, zone.count)
            zones[name] = replace(zone, smoothed=smoothed[name])
        events += self.alarms.update(estimate.time, smoothed)
        return replace(estimate, smoothed=smoothed[None], zones=zones, events=tuple(events))

    def _smooth(self, zone: str | None, count: float) -> float:
        self._recent[zone].append(count)
        return median(self._recent[zone])


def camera_of(record: Record) -> str:
    """A video or stream is a camera, and so is a folder of snapshots."""
    path: str = record["path"]
    return path if "time" in record else os.path.dirname(path)  # noqa: PTH120 (ten times as fast)


class SnapshotAlarms:
    """Limits on photos that have a clock. They lie minutes apart, so they are not smoothed."""

    def __init__(self, limits: Mapping[str, float], hold: float) -> None:
        self._cameras: dict[str, tuple[Alarms, deque[float]]] = defaultdict(
            lambda: (Alarms(limits, hold), deque(maxlen=_SMOOTHED_FRAMES + 1))
        )

    def events(self, record: Record) -> list[Event]:
        """Give it each folder's photos in the order of their clocks."""
        if "time" in record or "clock" not in record or "error" in record:
            return []
        alarms, times = self._cameras[camera_of(record)]
        time = datetime.fromisoformat(record["clock"]).timestamp()
        usual = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else math.inf
        if record.get("blackout") or (times and time - times[-1] > longest_pause(usual)):
            alarms.interrupt()
        times.append(time)
        if record.get("blackout"):
            return []
        return alarms.update(time, {name: part["count"] for name, part in parts(record).items()})
