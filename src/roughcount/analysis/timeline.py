"""What a run of frames adds to their counts: smoothing, events, and noticing a dead camera."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
from PIL import Image

from roughcount.analysis.records import Event, Record

WHOLE_PICTURE = "total"

_SMOOTHED_FRAMES = 5
_CLEAR_SHARE = 0.9
_FLAT_SPREAD = 8
_DARK_LEVEL = 40


def longest_pause(every: float) -> float:
    """Rows that are more seconds apart than this have a gap between them."""
    return 3 * max(every, 1.0)


def is_blacked_out(image: Image.Image) -> bool:
    """Whether a frame is flat, or dark and flat apart from a caption such as a burnt-in clock."""
    grey = np.array(image.convert("L").resize((160, 120), Image.Resampling.BOX))
    darkest, dark, bright, brightest = np.percentile(grey, (0, 4, 96, 100))
    dark_and_flat = bright - dark <= _FLAT_SPREAD and bright <= _DARK_LEVEL
    return bool(dark_and_flat or brightest - darkest <= _FLAT_SPREAD)


@dataclass
class _Alarm:
    """Changes state only after `hold` seconds on the other side, and clears below its limit."""

    zone: str
    limit: float
    hold: float
    above: bool = False
    crossed_at: float | None = None

    def update(self, time: float, count: float) -> Event | None:
        crossed = count <= _CLEAR_SHARE * self.limit if self.above else count > self.limit
        if not crossed:
            self.crossed_at = None
            return None
        if self.crossed_at is None:
            self.crossed_at = time
        if time - self.crossed_at < self.hold:
            return None
        self.above, self.crossed_at = not self.above, None
        return Event(self.zone, "above" if self.above else "clear", self.limit)


class Timeline:
    """Takes one video's records in order. It looks only backwards, so rows never wait."""

    def __init__(
        self, every: float, limits: Mapping[str, float] | None = None, hold: float = 0
    ) -> None:
        self._gap = longest_pause(every)
        self._alarms = [_Alarm(zone, limit, hold) for zone, limit in (limits or {}).items()]
        self._recent: dict[str | None, deque[float]] = defaultdict(
            lambda: deque(maxlen=_SMOOTHED_FRAMES)
        )
        self._last_time = 0.0

    def add(self, record: Record) -> Record:
        assert record.time is not None
        if record.estimate is None or record.time - self._last_time > self._gap:
            self._recent.clear()
            for alarm in self._alarms:
                alarm.crossed_at = None
        self._last_time = record.time
        if record.estimate is None:
            return record

        whole = self._smooth(None, record.estimate.count)
        by_zone = {name: self._smooth(name, zone.count) for name, zone in record.zones.items()}
        events = [
            alarm.update(record.time, by_zone.get(alarm.zone, whole)) for alarm in self._alarms
        ]
        return replace(
            record,
            smoothed=whole,
            zones={
                name: replace(zone, smoothed=by_zone[name]) for name, zone in record.zones.items()
            },
            events=tuple(event for event in events if event),
        )

    def _smooth(self, zone: str | None, count: float) -> float:
        self._recent[zone].append(count)
        return median(self._recent[zone])
