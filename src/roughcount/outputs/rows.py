"""Records as lines of text: a table for people, CSV, or JSON Lines."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from roughcount.core.crossings import Crossings
from roughcount.core.events import Event
from roughcount.core.findings import Record, parts
from roughcount.core.text import count_and_range, per_m2, printable, running_time, spreadsheet_text

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones
    from roughcount.inputs.zones import Zones

_RANGE = ("count", "low", "high")
_DENSITY = ("per_m2", "per_m2_low", "per_m2_high", "area_m2")
_PEAK = ("peak_per_m2", "peak_low", "peak_high", "peak_at", "peak_at_m")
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
    classes: Sequence[str] = ()
    georeferenced: bool = False
    """Some input may be a GeoTIFF, on which every zone has an area."""

    def columns(self) -> list[str]:
        def given(wanted: object, *names: str) -> list[str]:
            return list(names) if wanted else []

        measures = [*_RANGE, *given(self.video, "smoothed")]
        measures += [f"classes.{name}.{each}" for name in self.classes for each in _RANGE]
        columns = ["path", *given(self.video, "time", "clock"), *measures]
        for zones in self.zones:
            columns += given(zones.has_peak or self.georeferenced, *_PEAK)
        for zones in self.zones:
            for name in (name for name, zone in zones.zones.items() if not zone.exclude):
                density = given(zones.has_area(name) or self.georeferenced, *_DENSITY)
                density += given(zones.ground, "too_far")
                columns += [f"{name}.{each}" for each in measures + density]
        columns += given(self.video, "blackout") + given(self.limits, "events")
        columns += [*given(self.heatmaps, "heatmap"), "error", "clock", "blackout"]
        for name in (name for each in self.zones for name in each.lines):
            columns += given(self.video, f"{name}.in", f"{name}.out")
        columns += [*given(self.video, "frozen", "events"), "cautions", "model"]
        columns += given(self.maps, "density", "marks") + given(self.subject, "subject")
        columns += given(self.checked, "checked")
        for name in (name for each in self.zones for name in each.lines):
            columns += given(self.video, f"{name}.unwatched", f"{name}.gap")
        columns += given(self.points, "points", *(f"classes.{x}.points" for x in self.classes))
        return list(dict.fromkeys(columns))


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
        cells = dict(_cells(record))
        for name, measures in [*record.get("zones", {}).items(), *record.get("lines", {}).items()]:
            cells |= {spreadsheet_text(f"{name}.{key}"): value for key, value in _cells(measures)}
        cells["events"] = ", ".join(str(Event(**event)) for event in record.get("events", ()))
        cells["cautions"] = ", ".join(record.get("cautions", ()))
        return csv_line(cells.get(column) for column in self.columns)


def _cells(part: Record) -> Iterator[tuple[str, Any]]:
    for key, value in part.items():
        if key == "classes":
            for name, figures in value.items():
                yield from ((f"classes.{name}.{x}", cell) for x, cell in _cells(figures))
        else:
            listed = isinstance(value, list)
            yield key, json.dumps(value) if listed else "yes" if value is True else value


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
            place = (time, name) if zone is None else ("", f"  {zone}{_density(part)}")
            lines.append(self._line(*count_and_range(part["count"], *spread), smooth, *place))
            for kind, own in part.get("classes", {}).items():
                figures = count_and_range(own["count"], own["low"], own["high"])
                lines.append(self._line(*figures, "", "", f"{'    ' if zone else '  '}- {kind}"))
        if "peak_per_m2" in record:
            lines.append(self._line("", "", "", "", f"  {_peak(record)}"))
        for line, totals in record.get("lines", {}).items():
            entered, left = (math.nan if totals[x] is None else totals[x] for x in ("in", "out"))
            crossings = Crossings(entered, left, totals.get("unwatched", 0), totals.get("gap"))
            lines.append(self._line("", "", "", "", f"  {line}: {crossings}"))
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
        return JsonLines() if keys >= {"path", "error"} or keys >= {"path", *_RANGE} else None
    with suppress(csv.Error):
        columns = next(csv.reader([first_line]), [])
        return Csv(columns) if set(columns) >= {"path", *_RANGE, "error"} else None
    return None


def csv_line(cells: Iterable[Any]) -> str:
    """Text is quoted even without a comma, since some spreadsheets split rows at semicolons."""
    line = io.StringIO()
    values = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    risky = any(isinstance(each, str) and (";" in each or "\t" in each) for each in values)
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL).writerow(values)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _density(zone: Record) -> str:
    if "per_m2" not in zone:
        return " (too far for a density)" if zone.get("too_far") else ""
    text = f"{per_m2(zone['per_m2'])} per m2"
    if "per_m2_low" in zone:
        text += f", {per_m2(zone['per_m2_low'])} to {per_m2(zone['per_m2_high'])}"
    return f" ({text}, in the part that is near enough)" if zone.get("too_far") else f" ({text})"


def _peak(record: Record) -> str:
    peak, low, high = (per_m2(record[each]) for each in _PEAK[:3])
    where = " at pixel {:.0f}, {:.0f}".format(*record["peak_at"]) if "peak_at" in record else ""
    return f"densest 4 m2{where} ({peak} per m2, {low} to {high})"


def _clock(text: str) -> str:
    clock = datetime.fromisoformat(text)
    return f"{clock:%Y-%m-%d %H:%M:%S} {clock.tzname() or 'local time'}"
