"""Count over time, in the same memory however long the video is."""

import math
from collections import defaultdict
from datetime import UTC, datetime, tzinfo
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roughcount.analysis.timeline import camera_of, longest_pause
from roughcount.core.findings import Record, parts
from roughcount.core.text import running_time
from roughcount.outputs.charts import COLOURS, legend, svg

_MOST_POINTS = 2000
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)

_Point = tuple[float, float, float, float]
"""Count, low, high and time. A blackout has a count below zero."""


class _Series:
    """Of the points that share a slot of time the highest stays, so that no peak is lost."""

    def __init__(self) -> None:
        self._slots: dict[float, _Point] = {}
        self._spacing = 1e-3

    def add(self, point: _Point) -> None:
        slot = point[3] // self._spacing
        self._slots[slot] = max(self._slots.get(slot, point), point)
        if len(self._slots) > _MOST_POINTS:
            points, self._slots = self._slots.values(), {}
            self._spacing *= 2
            for each in points:
                self.add(each)

    def columns(self, every: float | None, live: bool) -> np.ndarray:
        """Counts, lows, highs and times, with NaN for each gap, where a line breaks."""
        points = np.array([point for _, point in sorted(self._slots.items())], float)
        points[points[:, 0] < 0, :3] = np.nan
        steps = np.diff(points[:, 3])
        usual = every or (float(np.median(steps)) if len(steps) else 0)
        gaps = np.flatnonzero(steps > longest_pause(max(usual, self._spacing), live))
        return np.insert(points, gaps + 1, points[gaps] * (np.nan, np.nan, np.nan, 1), axis=0).T


class TimeChart:
    """Videos by their running time, or by the clock from `start`, and below them snapshots."""

    def __init__(self, every: float, start: datetime | None = None) -> None:
        self._every, self._live = every, False
        self._start = start and start.replace(tzinfo=start.tzinfo or UTC)
        self._videos: dict[tuple[str, str | None], _Series] = defaultdict(_Series)
        self._snapshots: dict[tuple[str, str | None], _Series] = defaultdict(_Series)
        self._zone: tzinfo | None = None

    def add(self, record: Record) -> None:
        if "time" in record:
            panel, time = self._videos, record["time"]
            self._live |= "live" in record
        elif "clock" in record:
            clock = datetime.fromisoformat(record["clock"])
            self._zone = self._zone or clock.tzinfo or UTC
            panel = self._snapshots
            time = clock.replace(tzinfo=clock.tzinfo or self._zone).timestamp()
        else:
            return
        camera = camera_of(record)
        if record.get("blackout"):
            for key in [(camera, None), *(key for key in panel if key[0] == camera)]:
                panel[key].add((-1, -1, -1, time))
            return
        for zone, part in parts(record).items():
            count = part.get("smoothed", part["count"])
            panel[camera, zone].add((count, part["low"], part["high"], time))

    def __bool__(self) -> bool:
        return bool(self._videos or self._snapshots)

    def svg(self, width: int = 900, height: int = 340) -> str:
        panels = [each for each in (self._videos, self._snapshots) if each] or [self._videos]

        def draw(figure: Figure) -> None:
            for row, panel in enumerate(panels, 1):
                axes = figure.add_subplot(len(panels), 1, row)
                self._lines(axes, panel)
                if panel is self._snapshots:
                    clock_axis(axes, self._zone)
                elif self._start:
                    clock_axis(axes, self._start.tzinfo)
                else:
                    _running_time_axis(axes, most_ticks=width // 110)

        return svg(draw, width, height * len(panels))

    def _lines(self, axes: Axes, panel: dict[tuple[str, str | None], _Series]) -> None:
        named, several = [], len({camera for camera, _ in panel}) > 1
        for ((camera, zone), series), colour in zip(panel.items(), cycle(COLOURS)):
            video = panel is self._videos
            counts, lows, highs, times = series.columns(self._every if video else None, self._live)
            if video and self._start:
                times += self._start.timestamp()
            if not video or self._start:
                times = (1000 * times).astype("datetime64[ms]")
            # A point between two gaps would otherwise not show.
            missing = np.pad(np.isnan(counts), 1, constant_values=True)
            alone = missing[:-2] & missing[2:]
            [line] = axes.plot(times, counts, ".-", color=colour, markevery=alone.tolist())
            if zone is None:
                axes.fill_between(times, lows, highs, color=colour, alpha=0.14, linewidth=0)
            name = Path(camera).name or "photos"
            named.append((name if zone is None else f"{name}: {zone}" if several else zone, line))
        _count_axis(axes)
        legend(axes, named)


def _count_axis(axes: Axes) -> None:
    top = max(axes.get_ylim()[1], 1)
    # A line at zero that hid under the axis would look like a gap.
    axes.set(ylabel="Count", ylim=(-0.03 * top, top))


def clock_axis(axes: Axes, zone: tzinfo | None) -> None:
    locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    # For ticks that lie years, months, days, hours, minutes and seconds apart.
    forms = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    firsts = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
    corners = ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d"]
    formatter = dates.ConciseDateFormatter(locator, zone, forms, corners, firsts)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)


def _running_time_axis(axes: Axes, most_ticks: int) -> None:
    latest = max(axes.dataLim.x1, 1)
    least = latest / most_ticks
    step = next((each for each in _TIME_STEPS if each >= least), 86400 * math.ceil(least / 86400))
    axes.set_xlim(0, latest)
    axes.xaxis.set_major_locator(ticker.MultipleLocator(step))
    axes.xaxis.set_major_formatter(lambda seconds, _: running_time(max(seconds, 0)))
