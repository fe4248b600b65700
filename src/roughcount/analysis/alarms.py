"""When a count or a density has been past its limit for long enough to say so."""

import math
from collections.abc import Callable, Mapping

from roughcount.core.events import Event
from roughcount.core.findings import Record
from roughcount.core.limits import Limit, LimitSource, limited_figure, limited_part, read_limits

HOLD = 5.0
"""The default wait, in seconds."""
CLEAR_SHARE = 0.9
"""An alarm ends at this share of its limit, so that a figure near the limit does not flap."""


class Alarm:
    """Each level goes on or off only after `hold` seconds on its other side."""

    def __init__(self, name: str, limit: Limit, hold: float, level: int = 0) -> None:
        self.name, self.limit, self._hold = name, limit, hold
        self.level = min(level, len(limit.levels))
        """How many of the levels are on."""
        self._crossed_at: dict[int, float] = {}

    def interrupt(self) -> None:
        """A gap restarts the wait, and leaves the alarm as it is."""
        self._crossed_at.clear()

    def update(self, time: float, figure: float, area_m2: float | None = None) -> list[Event]:
        """A `figure` of NaN is a gap."""
        due = []
        for level, threshold in enumerate(self.limit.levels, 1):
            on = level <= self.level
            if not (figure <= CLEAR_SHARE * threshold if on else figure > threshold):
                self._crossed_at.pop(level, None)
            elif time - self._crossed_at.setdefault(level, time) >= self._hold:
                del self._crossed_at[level]
                due.append(level)
        if not due:
            return []
        rising = due[0] > self.level
        self.level = due[-1] if rising else due[0] - 1
        return [self.event(rising, each, figure, area_m2) for each in due[:: 1 if rising else -1]]

    def event(
        self, above: bool, level: int, figure: float = math.nan, area_m2: float | None = None
    ) -> Event:
        threshold, per_m2 = self.limit.levels[level - 1], self.limit.per_m2
        return Event(
            "above" if above else "clear",
            self.name,
            (round(threshold * area_m2, 3) if area_m2 else None) if per_m2 else threshold,
            limit_per_m2=threshold if per_m2 else None,
            per_m2=figure if per_m2 and not math.isnan(figure) else None,
            level=level if len(self.limit.levels) > 1 else None,
        )


class Alarms:
    """One camera's. `levels` are those that were on when an earlier run ended."""

    def __init__(
        self,
        limits: Mapping[str, LimitSource],
        hold: float,
        levels: Mapping[str, int] | None = None,
    ) -> None:
        self._alarms = [
            Alarm(name, limit, hold, (levels or {}).get(name, 0))
            for name, limit in read_limits(limits).items()
        ]

    def __bool__(self) -> bool:
        return bool(self._alarms)

    @property
    def levels(self) -> dict[str, int]:
        return {alarm.name: alarm.level for alarm in self._alarms}

    def interrupt(self) -> None:
        for alarm in self._alarms:
            alarm.interrupt()

    def update(
        self, time: float, record: Record, smooth: Callable[[str, float], float] | None = None
    ) -> list[Event]:
        events = []
        for alarm in self._alarms:
            figure = limited_figure(record, alarm.name, alarm.limit)
            if smooth and not math.isnan(figure):
                figure = round(smooth(alarm.name, figure), 6)
            events += alarm.update(time, figure, limited_part(record, alarm.name).get("area_m2"))
        return events
