"""The charts of a camera's report. No line goes through time that was not seen."""

import calendar
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from matplotlib import colormaps, dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roughcount.analysis.series import Floats
from roughcount.analysis.summary import Period
from roughcount.analysis.tallies import Tally, merged
from roughcount.core.limits import plain
from roughcount.outputs.charts import svg
from roughcount.outputs.reports.account import Account
from roughcount.outputs.time_chart import clock_axis

FIGURE, RANGE, UNSEEN, OUT = "#1f5f9e", "#d3e2f1", "#dedcd8", "#c77700"
LEVELS = ("#b86e00", "#c01c28")
_WIDTH = 900
_BAR_STEPS = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 86_400, 7 * 86_400)
_MOST_BARS = 75
# A pause of less than this share of the chart's width is thinner than its line.
_TOUCHING = 1 / 2000


def figure_chart(account: Account, name: str, per_m2: bool) -> str:
    """The mean, its range and the highest of each slot, with the limits and the alerts."""

    def draw(figure: Figure) -> None:
        axes = _time_axes(figure, account, account.subject.capitalize() + " per m²" * per_m2)
        tallies = [slot.tallies[name] for slot in account.slots if name in slot.tallies]
        times, (mean, low, high, peak, *levels) = _levels(account, tallies, per_m2)
        axes.fill_between(times, low, high, color=RANGE, linewidth=0)
        axes.plot(times, peak, color=FIGURE, linewidth=0.6, alpha=0.7)
        axes.plot(times, mean, color=FIGURE, linewidth=1.5, solid_capstyle="round")
        two = not np.isnan(levels[1]).all()
        for level, colour in zip(levels, LEVELS if two else LEVELS[1:], strict=False):
            axes.plot(times, level, color=colour, linewidth=1.2, dashes=(5, 2))
            for last in level[~np.isnan(level)][-1:]:
                where = axes.get_yaxis_transform()
                axes.text(1, last, f" {plain(last)}", transform=where, va="center", color=colour)
        for level, colour in ((1, LEVELS[0]), (2, LEVELS[1]), (None, LEVELS[1])):
            own = [x for x in account.alerts if (x.name, x.level) == (name, level)]
            _spans(axes, [(x.began, x.ended) for x in own], facecolor=colour, alpha=0.16)
            # However short it was, and however long the chart is.
            marks = [(x.peak.time, x.peak.value) for x in own if x.peak and x.per_m2 == per_m2]
            when, highest = np.reshape(marks, (-1, 2)).T
            axes.plot(_days(when), highest, "o", color=colour, markersize=4.5)
        top = 1.08 * max(axes.dataLim.y1, 0.1 if per_m2 else 1)
        # A line at zero that hid under the axis would look like a gap.
        axes.set_ylim(-0.03 * top, top)

    return svg(draw, _WIDTH, 195)


def line_chart(account: Account, name: str) -> tuple[str, int]:
    """People in above the axis and out below it, and the seconds that one bar stands for."""
    shortest = max((account.end - account.start) / _MOST_BARS, account.step)
    step = next((each for each in _BAR_STEPS if each >= shortest), _BAR_STEPS[-1])
    ahead = account.clock(account.start).utcoffset()
    slots = merged(account.slots, step, ahead.total_seconds() if ahead else 0)
    tallies = [slot.tallies[name] for slot in slots if name in slot.tallies]
    found = [(x.first, x.last, x.entered, x.left) for x in tallies if x.entered is not None]
    first, last, entered, left = np.array(found, float).reshape(-1, 4).T

    def draw(figure: Figure) -> None:
        axes = _time_axes(figure, account, "← Out · In →", lines=True)
        for people, colour in ((entered, FIGURE), (-left, OUT)):
            widths = 0.86 * (last - first) / 86_400
            axes.bar(
                _days((first + last) / 2),
                people,
                widths,
                color=colour,
                edgecolor=colour,
                linewidth=0.5,
            )
        top = 1.08 * max(entered.max(initial=1), left.max(initial=1))
        axes.set_ylim(-top, top)
        axes.axhline(0, color="#99958e", linewidth=0.8)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, symmetric=True))
        axes.yaxis.set_major_formatter(lambda people, _: f"{abs(people):,.0f}")

    return svg(draw, _WIDTH, 195), step


def week_chart(hours: Sequence[Period]) -> str:
    sums, weights = np.zeros((2, 7, 24))
    for each in hours:
        if each.mean is not None:
            sums[each.start.weekday(), each.start.hour] += each.mean * each.seen
            weights[each.start.weekday(), each.start.hour] += each.seen
    means = np.ma.divide(sums, weights)

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot(xlabel="Hour", xticks=range(0, 25, 3), facecolor=UNSEEN)
        highest = max(means.filled(0).max(), 1)
        cells = axes.pcolormesh(means, cmap=colormaps["Blues"], vmin=0, vmax=highest)
        axes.set_yticks(np.arange(7) + 0.5, list(calendar.day_abbr))
        axes.invert_yaxis()
        axes.grid(False)
        figure.colorbar(cells, label="Count", pad=0.02)

    return svg(draw, _WIDTH, 230)


def _levels(account: Account, tallies: list[Tally], per_m2: bool) -> tuple[Floats, Floats]:
    """Each tally from its first moment to its last, and NaN wherever the next does not follow."""
    points: list[tuple[float, ...]] = []
    reached, touching = -np.inf, _TOUCHING * (account.end - account.start)
    for tally in tallies:
        if not (sums := tally.per_m2 if per_m2 else tally.count):
            continue
        held = [limit.levels for limit in tally.limits if limit.per_m2 == per_m2]
        values = *sums.mean(), sums.peak.value, *(*(held[-1] if held else ()), np.nan, np.nan)[:2]
        if tally.first - reached > touching:
            points.append((tally.first, *[np.nan] * len(values)))
        points += [(tally.first, *values), (reached := tally.last, *values)]
    times, *columns = np.reshape(points, (-1, 7)).T
    return _days(times), np.array(columns)


def _time_axes(figure: Figure, account: Account, label: str, lines: bool = False) -> Axes:
    # Fixed margins put the same moment in the same place in each of a camera's charts.
    figure.set_layout_engine("none")
    axes = figure.add_axes((0.07, 0.13, 0.885, 0.84))
    unseen = [(x.start, x.end) for x in account.outages if lines or not x.lines_only]
    _spans(axes, unseen, facecolor=UNSEEN, zorder=2.5 if not lines else 0.8)
    axes.set(ylabel=label, xlim=tuple(_days(np.array([account.start, account.end]))))
    clock_axis(axes, account.clock(account.end).tzinfo)
    axes.xaxis.offsetText.set_visible(False)  # The report's heading has the dates.
    return axes


def _spans(axes: Axes, spans: list[tuple[float, float]], **style: Any) -> None:
    starts, ends = _days(np.reshape(spans, (-1, 2))).T
    bars = list(zip(starts, ends - starts, strict=True))
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), linewidth=0, **style)


def _days(unix_times: Floats) -> Floats:
    epoch: float = dates.date2num(datetime.fromtimestamp(0, UTC))  # type: ignore[no-untyped-call]
    return epoch + unix_times / 86_400
