"""Records as lines of text: a table for people, CSV, or JSON Lines."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from roughcount.analysis.records import Event, Record
from roughcount.outputs.text import count_and_range, printable, running_time, spreadsheet_text

if TYPE_CHECKING:
    from roughcount.analysis.zoning import Zoning


@dataclass(frozen=True)
class Layout:
    """Which columns a run can fill. They are fixed before its first row."""

    video: bool = False
    zones: tuple[str, ...] = ()
    zones_with_area: tuple[str, ...] = ()
    events: bool = False
    heatmaps: bool = False

    @classmethod
    def of(
        cls, video: bool, zonings: list["Zoning"], events: bool = False, heatmaps: bool = False
    ) -> "Layout":
        zones = [(name, each.zones.zones[name]) for each in zonings for name in each.names]
        names = tuple(dict.fromkeys(name for name, _ in zones))
        return cls(
            video, names, tuple(name for name, zone in zones if zone.area_m2), events, heatmaps
        )


class Rows(Protocol):
    def header(self) -> str: ...

    def row(self, record: Record) -> str: ...


def rows_for(format_name: str, layout: Layout) -> Rows:
    formats: dict[str, Rows] = {"table": _Table(layout), "csv": _Csv(layout), "jsonl": _JsonLines()}
    return formats[format_name]


def csv_line(cells: Iterable[Any]) -> str:
    """Text is quoted even without a comma, since some spreadsheets split rows at semicolons."""
    line = io.StringIO()
    values = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    risky = any(isinstance(each, str) and (";" in each or "\t" in each) for each in values)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL).writerow(values)
    return line.getvalue().removesuffix("\r\n") + "\n"


def describe_event(event: Event) -> str:
    relation = "above" if event.state == "above" else "back below"
    return f"{event.zone} {relation} {event.limit:g}"


class _JsonLines:
    def header(self) -> str:
        return ""

    def row(self, record: Record) -> str:
        return json.dumps(record.as_json()) + "\n"


class _Csv:
    def __init__(self, layout: Layout) -> None:
        measures = ["count", "low", "high", *(["smoothed"] if layout.video else [])]
        self._columns = ["path", *(["time", "clock"] if layout.video else []), *measures]
        for zone in layout.zones:
            density = ["per_m2"] if zone in layout.zones_with_area else []
            self._columns += [f"{zone}.{measure}" for measure in measures + density]
        optional = {"blackout": layout.video, "events": layout.events, "heatmap": layout.heatmaps}
        self._columns += [*(name for name, wanted in optional.items() if wanted), "error"]

    def header(self) -> str:
        return csv_line(self._columns)

    def row(self, record: Record) -> str:
        cells = record.as_json()
        for zone, measures in cells.pop("zones", {}).items():
            cells |= {f"{zone}.{measure}": value for measure, value in measures.items()}
        cells["blackout"] = "yes" if record.blackout else None
        cells["events"] = ", ".join(map(describe_event, record.events))
        return csv_line(cells.get(column) for column in self._columns)


class _Table:
    """Columns have fixed widths and the name comes last, so that rows can be printed at once."""

    def __init__(self, layout: Layout) -> None:
        self._video = layout.video

    def header(self) -> str:
        return self._line("Count", "90% range", "Smoothed", "Time", "File")

    def row(self, record: Record) -> str:
        time = "" if record.time is None else running_time(record.time)
        name = record.path + (f"  {record.clock:%Y-%m-%d %H:%M:%S}" if record.clock else "")
        if record.estimate is None:
            return self._line("-", "blacked out" if record.blackout else "failed", "", time, name)
        estimate = record.estimate
        lines = [
            self._counted(estimate.count, estimate.low, estimate.high, record.smoothed, time, name)
        ]
        for zone, part in record.zones.items():
            label = f"  {zone}" + ("" if part.per_m2 is None else f" ({part.per_m2:.2f} per m2)")
            lines.append(self._counted(part.count, part.low, part.high, part.smoothed, "", label))
        return "".join(lines)

    def _counted(
        self, count: float, low: float, high: float, smoothed: float | None, time: str, name: str
    ) -> str:
        smooth = "" if smoothed is None else count_and_range(smoothed, low, high)[0]
        return self._line(*count_and_range(count, low, high), smooth, time, name)

    def _line(self, count: str, spread: str, smoothed: str, time: str, name: str) -> str:
        video = f"{smoothed:>8}  {time:<10}  " if self._video else ""
        return f"{count:>7}  {spread:<16}  {video}{printable(name)}\n"
