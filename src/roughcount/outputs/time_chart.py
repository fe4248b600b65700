"""Count over time as SVG, in the same memory however long the video is."""

from dataclasses import dataclass, field
from pathlib import Path

from roughcount.analysis.records import Record
from roughcount.analysis.timeline import longest_pause
from roughcount.outputs.plot import COLOURS, Axis, Plot, ticks_up_to
from roughcount.outputs.text import running_time

_MOST_POINTS = 2000
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


@dataclass(frozen=True)
class _Point:
    time: float
    count: float
    low: float
    high: float
    stretch: int
    """Points of one stretch are joined. A gap or a blackout starts another."""


@dataclass
class _Series:
    points: list[_Point] = field(default_factory=list)
    spacing: float = 0.0

    def add(self, point: _Point) -> None:
        last = self.points[-1] if self.points else None
        if last and point.time // (self.spacing or 1e-9) == last.time // (self.spacing or 1e-9):
            # Of the points that share a slot the highest stays, so that no peak is lost.
            self.points[-1] = max(last, point, key=lambda each: each.count)
            return
        self.points.append(point)
        if len(self.points) > _MOST_POINTS:
            points, self.points = self.points, []
            self.spacing = 2 * point.time / _MOST_POINTS
            for each in points:
                self.add(each)


class TimeChart:
    def __init__(self, every: float) -> None:
        self._pause = longest_pause(every)
        self._series: dict[tuple[str, str | None], _Series] = {}
        self._stretch = 0
        self._last_time = 0.0

    def add(self, record: Record) -> None:
        if record.time is None:
            return
        self._stretch += record.estimate is None or record.time - self._last_time > self._pause
        self._last_time = record.time
        if record.estimate is None:
            return
        estimate = record.estimate
        parts: dict[str | None, tuple[float | None, float, float]] = {
            None: (record.smoothed, estimate.low, estimate.high)
        }
        parts |= {name: (zone.smoothed, zone.low, zone.high) for name, zone in record.zones.items()}
        for zone, (smoothed, low, high) in parts.items():
            point = _Point(record.time, smoothed or 0.0, low, high, self._stretch)
            self._series.setdefault((record.path, zone), _Series()).add(point)

    def svg(self, width: int = 900, height: int = 340) -> str:
        points = [point for series in self._series.values() for point in series.points]
        latest = max((each.time for each in points), default=0)
        highest = max((max(each.high, each.count) for each in points), default=0)
        times = ticks_up_to(max(latest, self._last_time), width // 110, _TIME_STEPS)
        plot = Plot(
            Axis("Time", times, running_time),
            Axis("Count", ticks_up_to(highest, most=height // 45)),
            width,
            height,
        )
        for index, ((path, zone), series) in enumerate(self._series.items()):
            colour = COLOURS[index % len(COLOURS)]
            plot.legend(zone or Path(path).name, colour)
            stretches: dict[int, list[_Point]] = {}
            for point in series.points:
                stretches.setdefault(point.stretch, []).append(point)
            for stretch in stretches.values():
                if zone is None:
                    upper = [(each.time, each.high) for each in stretch]
                    plot.area(upper + [(each.time, each.low) for each in stretch[::-1]], colour)
                plot.line([(each.time, each.count) for each in stretch], colour, 2)
        return plot.svg()
