"""Records as lines of text: a table for people, CSV, or JSON Lines."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from roughcount.core.events import Event
from roughcount.core.findings import Record, parts
from roughcount.core.text import count_and_range, printable, running_time, spreadsheet_text

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones
    from roughcount.inputs.zones import Zones

_RANGE_FIELDS = {"path", "count", "low", "high"}
_CAUTIONS = {"unfamiliar": "unlike what the model knows", "too_small": "people too small"}


@dataclass(frozen=True)
class Columns:
    """What a run can fill in. Its columns are fixed before its first row."""

    video: bool = False
    zones: Sequence["Zones | MapZones"] = ()
    limits: bool = False
    heatmaps: bool = False
    points: bool = False
    maps: bool = False
    subject: bool = False
    checked: bool = False

    def columns(self) -> list[str]:
        def given(wanted: object, *names: str) -> list[str]:
            return list(names) if wanted else []

        measures = ["count", "low", "high", *given(self.video, "smoothed")]
        columns = ["path", *given(self.video, "time", "clock"), *measures]
        for name, zone in (pair for each in self.zones for pair in each.zones.items()):
            if not zone.exclude:
                columns += [f"{name}.{each}" for each in measures + given(zone.has_area, "per_m2")]
        columns += given(self.video, "blackout") + given(self.limits, "events")
        columns += [*given(self.heatmaps, "heatmap"), "error", "clock", "blackout"]
        for name in (name for each in self.zones for name in each.lines):
            columns += given(self.video, f"{name}.in", f"{name}.out")
        columns += [*given(self.video, "frozen", "events"), "cautions", "model"]
        columns += given(self.maps, "density", "marks") + given(self.subject, "subject")
        columns += given(self.checked, "checked")
        return list(dict.fromkeys(columns + given(self.points, "points")))


class JsonLines:
    def header(self) -> str:
        return ""

    def row(self, record: Record) -> str:
        return json.dumps(record) + "\n"


class Csv:
    def __init__(self, columns: Iterable[str]) -> None:
        # As they are written, so that the columns of an earlier file can be among them.
        self.columns = list(dict.fromkeys(map(spreadsheet_text, columns)))

    def header(self) -> str:
        return csv_line(self.columns)

    def row(self, record: Record) -> str:
        cells = {name: "yes" if value is True else value for name, value in record.items()}
        for name, measures in [*record.get("zones", {}).items(), *record.get("lines", {}).items()]:
            cells |= {spreadsheet_text(f"{name}.{key}"): value for key, value in measures.items()}
        cells["events"] = ", ".join(str(Event(**event)) for event in record.get("events", ()))
        cells["cautions"] = ", ".join(record.get("cautions", ()))
        cells["points"] = json.dumps(record["points"]) if "points" in record else None
        return csv_line(cells.get(column) for column in self.columns)


class Table:
    """Columns have fixed widths and the name comes last, so that rows can be printed at once."""

    def __init__(self, video: bool) -> None:
        self._video = video

    def header(self) -> str:
        return self._line("Count", "90% range", "Smoothed", "Time", "File")

    def row(self, record: Record) -> str:
        time = running_time(record["time"]) if "time" in record else ""
        notes = [_CAUTIONS.get(each, each) for each in record.get("cautions", ())]
        notes += ["frozen"] if record.get("frozen") else []
        notes += ["blacked out"] if record.get("blackout") and parts(record) else []
        name = record["path"] + (f"  {_clock(record['clock'])}" if "clock" in record else "")
        name += f"  [{'; '.join(notes)}]" if notes else ""
        if not parts(record):
            return self._line("-", "failed" if "error" in record else "blacked out", "", time, name)
        lines = []
        for zone, part in parts(record).items():
            spread = part["low"], part["high"]
            smooth = count_and_range(part["smoothed"], *spread)[0] if "smoothed" in part else ""
            density = f" ({_per_m2(part['per_m2'])} per m2)" if "per_m2" in part else ""
            place = (time, name) if zone is None else ("", f"  {zone}{density}")
            lines.append(self._line(*count_and_range(part["count"], *spread), smooth, *place))
        for line, totals in record.get("lines", {}).items():
            label = f"  {line}: {totals['in']:,.0f} in, {totals['out']:,.0f} out"
            lines.append(self._line("", "", "", "", label))
        return "".join(lines)

    def _line(self, count: str, spread: str, smoothed: str, time: str, name: str) -> str:
        video = f"{smoothed:>8}  {time:<10}  " if self._video else ""
        return f"{count:>7}  {spread:<16}  {video}{printable(name)}\n"


Rows = JsonLines | Csv | Table


def rows_for(format_name: str, layout: Columns) -> Rows:
    if format_name == "csv":
        return Csv(layout.columns())
    return Table(layout.video) if format_name == "table" else JsonLines()


def rows_of(first_line: str) -> Rows | None:
    """The format of the results that begin with this line, if results do."""
    if first_line.split()[:3] == ["Count", "90%", "range"]:
        return Table("Smoothed" in first_line)
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        keys = set(json.loads(first_line))
        return JsonLines() if keys >= {"path", "error"} or keys >= _RANGE_FIELDS else None
    with suppress(csv.Error):
        columns = next(csv.reader([first_line]), [])
        return Csv(columns) if set(columns) >= {*_RANGE_FIELDS, "error"} else None
    return None


def csv_line(cells: Iterable[Any]) -> str:
    """Text is quoted even without a comma, since some spreadsheets split rows at semicolons."""
    line = io.StringIO()
    values = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    risky = any(isinstance(each, str) and (";" in each or "\t" in each) for each in values)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL).writerow(values)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _per_m2(density: float) -> str:
    return f"{density:.2g}" if 0 < density < 0.1 else f"{density:.2f}"


def _clock(text: str) -> str:
    clock = datetime.fromisoformat(text)
    return f"{clock:%Y-%m-%d %H:%M:%S} {clock.tzname() or 'local time'}"
