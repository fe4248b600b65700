"""What a run of pictures adds to their counts: smoothing, and events."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from statistics import median

from roughcount.analysis.alarms import Alarms
from roughcount.core.estimate import Estimate
from roughcount.core.events import Event, Fault
from roughcount.core.findings import Record
from roughcount.core.limits import LimitSource
from roughcount.inputs.clock import photo_camera

SMOOTHED_FRAMES = 5
SLOWEST_LIVE_STEP = 30.0
"""A busy machine counts a stream less often than it was asked to. Up to here that is no gap."""
# A machine at the edge of keeping up would otherwise send an event with every row.
_WATCHED_AGAIN_SECONDS = 30.0


def longest_pause(every: float, live: bool = False) -> float:
    """Rows that are more seconds apart than this have a gap between them."""
    return max(3 * max(every, 1.0), SLOWEST_LIVE_STEP * live)


class Smoother:
    """The median of each figure's last few values. Late rows make it shorter, and not slower."""

    def __init__(self, every: float) -> None:
        self._seconds = SMOOTHED_FRAMES * max(every, 1.0)
        self._recent: dict[Hashable, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=SMOOTHED_FRAMES)
        )

    def __call__(self, time: float, name: Hashable, value: float) -> float:
        self._recent[name].append((time, value))
        return median(each for then, each in self._recent[name] if time - then <= self._seconds)

    def clear(self) -> None:
        self._recent.clear()


class Timeline:
    """Takes one video's estimates in order. It looks only backwards, so rows never wait."""

    def __init__(
        self,
        every: float,
        alarms: Alarms,
        fault: Fault | None = None,
        unwatched: bool = False,
    ) -> None:
        self.alarms, self.fault = alarms, fault
        self.unwatched = unwatched
        """Whether the lines were last said to be so."""
        self._every, self._last_time, self._last_gap = every, 0.0, -math.inf
        self._counts, self._limited = Smoother(every), Smoother(every)

    def add(
        self, estimate: Estimate, fault: Fault | None = None, reason: str | None = None
    ) -> Estimate:
        """`fault` is what is wrong with a live camera. Each change of it is an event."""
        assert estimate.time is not None
        time = estimate.time
        events = [Event(fault or "back", reason=reason)] if fault != self.fault else []
        if not fault and not self.fault:  # A camera's fault speaks for its lines.
            events += self._line_events(time, estimate)
        pause = longest_pause(self._every, estimate.live)
        if not estimate.counted or time - self._last_time > pause:
            self._counts.clear()
            self._limited.clear()
            self.alarms.interrupt()
        self._last_time, self.fault = time, fault
        if not estimate.counted:
            return replace(estimate, events=tuple(events))

        zones = {
            name: replace(zone, smoothed=self._counts(time, name, zone.count))
            for name, zone in estimate.zones.items()
        }
        if self.alarms:
            events += self.alarms.update(time, estimate.to_dict(), partial(self._limited, time))
        smoothed = self._counts(time, None, estimate.count)
        return replace(estimate, smoothed=smoothed, zones=zones, events=tuple(events))

    def _line_events(self, time: float, estimate: Estimate) -> list[Event]:
        gap = next((line.gap for line in estimate.lines.values() if line.gap), None)
        self._last_gap = time if gap else self._last_gap
        before, self.unwatched = self.unwatched, time - self._last_gap < _WATCHED_AGAIN_SECONDS
        if self.unwatched == before:
            return []
        return [Event("unwatched" if gap else "watched", reason=gap)]


def camera_of(record: Record) -> str:
    """A video or stream is a camera, and so is a folder of snapshots."""
    path: str = record["path"]
    return path if "time" in record else photo_camera(path)


class SnapshotAlarms:
    """Limits on photos that have a clock. They lie minutes apart, so they are not smoothed."""

    def __init__(self, limits: Mapping[str, LimitSource], hold: float) -> None:
        self._cameras: dict[str, tuple[Alarms, deque[float]]] = defaultdict(
            lambda: (Alarms(limits, hold), deque(maxlen=SMOOTHED_FRAMES + 1))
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
        return [] if record.get("blackout") else alarms.update(time, record)
