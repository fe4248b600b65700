"""A summary as a page: for each camera a timeline, a weekday-by-hour picture, and its rows."""

import calendar
from collections.abc import Sequence
from functools import partial
from itertools import cycle, groupby

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from roughcount.analysis.summary import Period
from roughcount.outputs.charts import COLOURS, legend, svg
from roughcount.outputs.reports.html import page, table, text
from roughcount.outputs.summary_rows import summary_cells
from roughcount.outputs.time_chart import clock_axis, count_axis


def summary_html(hours: Sequence[Period], rows: Sequence[Period], by: str) -> str:
    """The pictures are drawn from `hours`, and the tables list `rows`."""
    sections = []
    for camera, group in groupby(hours, lambda period: period.camera):
        zones = [list(each) for _, each in groupby(group, lambda period: period.zone)]
        if all(each.mean is None for each in zones[0]):
            sections.append(f'<h2>{text(camera)}</h2><p class="quiet">Nothing was seen.</p>')
            continue
        own = [row for row in rows if row.camera == camera]
        headings, *cells = (row[1:] for row in summary_cells(own, by))
        sections.append(f"""<h2>{text(camera)}</h2>
<p class="quiet">Each hour's mean, shaded up to the whole picture's peak. A break is a gap.</p>
{svg(partial(_timeline, zones), 960, 300)}
<p class="quiet">The whole picture's mean by weekday and hour. Grey was never seen.</p>
{svg(partial(_week, zones[0]), 960, 250)}
<details><summary>By {by}</summary>{table(headings, cells)}</details>""")
    return page("Summary", "\n".join(["<h1>Summary</h1>", *sections]))


def _timeline(zones: list[list[Period]], figure: Figure) -> None:
    axes, named = figure.add_subplot(), []
    for hours, colour in zip(zones, cycle(COLOURS)):
        starts = np.array([int(each.start.timestamp()) for each in hours], "datetime64[s]")
        # Each hour is a level from its start to its end.
        times = np.stack([starts, starts + np.timedelta64(1, "h")], axis=1).ravel()
        means, peaks = np.array([(each.mean, each.peak) for each in hours], float).repeat(2, 0).T
        if hours is zones[0]:
            axes.fill_between(times, means, peaks, color=colour, alpha=0.14, linewidth=0)
        if not np.isnan(means).all():
            [line] = axes.plot(times, means, color=colour, linewidth=1.2)
            named.append((hours[0].zone, line))
    count_axis(axes)
    clock_axis(axes, zones[0][-1].start.tzinfo)
    legend(axes, named)


def _week(hours: list[Period], figure: Figure) -> None:
    sums, weights = np.zeros((2, 7, 24))
    for each in hours:
        if each.mean is not None:
            sums[each.start.weekday(), each.start.hour] += each.mean * each.seen
            weights[each.start.weekday(), each.start.hour] += each.seen
    means = np.ma.divide(sums, weights)
    axes = figure.add_subplot(xlabel="Hour", xticks=range(0, 25, 3), facecolor="#d8d6d2")
    highest = max(means.filled(0).max(), 1)
    cells = axes.pcolormesh(means, cmap=colormaps["RdPu"], vmin=0, vmax=highest)
    axes.set_yticks(np.arange(7) + 0.5, list(calendar.day_abbr))
    axes.invert_yaxis()
    axes.grid(False)
    figure.colorbar(cells, label="Count", pad=0.02)
