"""A summary as CSV, and as a table for people."""

from collections.abc import Sequence
from datetime import datetime

from roughcount.analysis.summary import Period
from roughcount.core.text import printable, running_time
from roughcount.outputs.rows import csv_line

_COLUMNS = ("camera", "zone", "start", "mean", "peak", "peak_time", "seconds_over", "in", "out")


def summary_csv(periods: Sequence[Period]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat(timespec="seconds")
        return round(value, 3) if isinstance(value, float) else value

    rows = [(*_COLUMNS, "seen"), *(map(cell, vars(period).values()) for period in periods)]
    return "".join(map(csv_line, rows))


def summary_cells(periods: Sequence[Period], by: str) -> list[Sequence[str]]:
    """Headings and rows, without the columns that nothing was measured for."""

    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    headings = (
        "Camera",
        "Zone",
        by.title(),
        "Mean",
        "Peak",
        "At",
        "Over limit",
        "In",
        "Out",
        "Seen",
    )
    rows = [
        (
            printable(each.camera),
            printable(each.zone),
            f"{each.start:%a %Y-%m-%d}" + (f" {each.start:%H:%M %Z}" if by == "hour" else ""),
            shown(each.mean, ",.1f"),
            shown(each.peak, ",.0f"),
            f"{each.peak_time:%H:%M:%S}" if each.peak_time else "-",
            "-" if each.seconds_over is None else running_time(round(each.seconds_over)),
            shown(each.entered, ",.0f"),
            shown(each.left, ",.0f"),
            "<1%" if 0 < each.seen < 0.005 else f"{each.seen:.0%}",
        )
        for each in periods
    ]
    columns = [each for each in zip(headings, *rows, strict=True) if set(each[1:]) != {"-"}]
    return list(zip(*columns, strict=True))


def summary_table(periods: Sequence[Period], by: str) -> str:
    rows = summary_cells(periods, by)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        "  ".join(
            cell.ljust(width) if column < 3 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        + "\n"
        for row in rows
    )
