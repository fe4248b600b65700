"""A summary as CSV, and as a table for people."""

from collections.abc import Sequence
from datetime import datetime

from roughcount.analysis.summary import Period
from roughcount.core.limits import two_places
from roughcount.core.text import printable, running_time
from roughcount.outputs.rows import csv_line

_COLUMNS = {
    **{name: name for name in ("camera", "zone", "start", "mean", "peak", "peak_time")},
    **{"seconds_over": "seconds_over", "in": "entered", "out": "left", "seen": "seen"},
}
_IF_MEASURED = ("per_m2", "peak_per_m2", "limit", "seconds_over_2")


def summary_csv(periods: Sequence[Period]) -> str:
    def cell(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat(timespec="seconds")
        if isinstance(value, float):
            return float(f"{value:.3g}") if value < 0.1 else round(value, 3)
        return value

    columns = _COLUMNS | {
        name: name for name in _IF_MEASURED if any(getattr(x, name) is not None for x in periods)
    }
    rows = ([cell(getattr(each, name)) for name in columns.values()] for each in periods)
    return csv_line(columns) + "".join(map(csv_line, rows))


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else running_time(round(seconds))


def share(part: float) -> str:
    """Never rounded to nothing or to all."""
    return "<1%" if 0 < part < 0.005 else ">99%" if 0.995 <= part < 0.9999 else f"{part:.0%}"


def measure_cells(period: Period) -> dict[str, str]:
    """By their headings. What was not measured is a dash."""

    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    def density(value: float | None) -> str:
        return "-" if value is None else two_places(value)

    return {
        "Mean": shown(period.mean, ",.1f"),
        "Peak": shown(period.peak, ",.0f"),
        "Mean/m²": density(period.per_m2),
        "Peak/m²": density(period.peak_per_m2),
        "At": f"{period.peak_time:%H:%M:%S}" if period.peak_time else "-",
        "Limit": period.limit or "-",
        "Over limit": duration(period.seconds_over),
        "Over level 2": duration(period.seconds_over_2),
        "In": shown(period.entered, ",.0f"),
        "Out": shown(period.left, ",.0f"),
        "Seen": share(period.seen),
    }


def _cells(periods: Sequence[Period], by: str) -> list[Sequence[str]]:
    """Headings and rows, without the columns that nothing was measured for."""
    rows = [
        {
            "Camera": printable(each.camera),
            "Zone": printable(each.zone),
            by.title(): f"{each.start:%a %Y-%m-%d}" + f" {each.start:%H:%M %Z}" * (by != "day"),
            **measure_cells(each),
        }
        for each in periods
    ]
    headings = [name for name in rows[0] if any(row[name] != "-" for row in rows)] if rows else []
    return [headings, *([row[name] for name in headings] for row in rows)]


def summary_table(periods: Sequence[Period], by: str) -> str:
    rows = _cells(periods, by)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        "  ".join(
            cell.ljust(width) if column < 3 else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        + "\n"
        for row in rows
    )
