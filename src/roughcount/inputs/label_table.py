"""Reading label tables into labelled photos, with every bad row reported at once."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from shlex import quote

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.photos import check_photo
from roughcount.inputs.suffixes import PHOTO_SUFFIXES
from roughcount.inputs.tables.columns import RECTANGLE, Columns, names_a_kind, read_header
from roughcount.inputs.tables.files import Rows, Sheet, read_sheet
from roughcount.inputs.tables.paths import PhotoFinder
from roughcount.inputs.typed_counts import parse_count, parse_number

LABEL_ROLES = ("count", "low", "high", "exact", *RECTANGLE)
# Spreadsheets save TRUE and FALSE in their own language.
_YES = ("yes", "y", "true", "t", "1", "1.0", "x", "✓", "exact", "wahr", "vrai", "verdadero")
_NO = ("", "no", "n", "false", "f", "0", "0.0", "-", "na", "rough", "falsch", "faux", "falso")
_ROUNDING_PIXELS = 0.5
_PROBLEMS_SHOWN = 200
_ROWS_SHOWN = 8

Tables = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def table_paths(tables: Tables) -> list[Path]:
    one_or_more = [tables] if isinstance(tables, str | os.PathLike) else tables
    return [Path(table) for table in one_or_more]


def read_labels(
    tables: Sequence[Path], where: Mapping[str, str] | None = None
) -> list[LabelledPhoto]:
    """One `LabelledPhoto` for each photo in the tables, in the order that they first appear.

    `where` keeps the rows whose columns have the given values, in any letter case. A table that
    lacks one of those columns is not filtered by it.

    Raises one `InputError` that lists every bad row, unreadable photos among them.
    """
    if not tables:
        raise InputError("no label table was given")
    reader = _Reader(where or {})
    # A table that is named twice must not give its guesses twice the weight.
    for table in {Path(table).absolute(): Path(table) for table in tables}.values():
        reader.read(table)
    return reader.finish()


def read_leniently(table: Path, sheet: Sheet) -> tuple[list[LabelledPhoto], dict[int, str]]:
    """The photos of the rows that can be used, and what is wrong with each other row."""
    reader = _Reader({})
    reader.read_rows(table, sheet)
    return reader.photos(), reader.bad_rows()


def parse_where(conditions: Sequence[str]) -> dict[str, str]:
    """The filter for `read_labels` from conditions such as `species=gull`."""
    where: dict[str, str] = {}
    for condition in conditions:
        column, equals, value = (piece.strip() for piece in condition.partition("="))
        if not (column and equals):
            raise InputError(f"--where takes COLUMN=VALUE, as in species=gull, not {condition!r}")
        if where.setdefault(column, value) != value:
            raise InputError(f"--where gives two values for {column!r}, and no row has both")
    return where


@dataclass
class _Entry:
    """What the rows so far have said about one photo."""

    path: Path
    size: tuple[int, int]
    labels: list[Label] = field(default_factory=list)
    group: str | None = None
    traits: dict[tuple[str, Region | None], str] = field(default_factory=dict)


class _Reader:
    def __init__(self, where: Mapping[str, str]) -> None:
        self._where = where
        self._values_seen: dict[str, set[str]] = {}
        self._entries: dict[str, _Entry] = {}
        # Rows are gathered by fault, so that one missing photo is one line however many tiles
        # it has. A fault of the whole table has no rows.
        self._problems: dict[tuple[Path, str], list[int]] = defaultdict(list)
        self._clashes: dict[str, str] = {}

    def read(self, table: Path) -> None:
        try:
            self.read_rows(table, read_sheet(table))
        except InputError as error:
            self._problems[table, str(error)] = []

    def finish(self) -> list[LabelledPhoto]:
        # A misspelt column comes first, since the unfiltered rows may clash because of it.
        unknown = [column for column in self._where if column not in self._values_seen]
        if unknown and all(self._problems.values()):
            raise InputError(f"--where: no table has a column called {unknown[0]!r}")
        if self._problems:
            raise InputError(_report(self._problems))
        for column in self._where:
            if _comparable(self._where[column]) not in map(_comparable, self._values_seen[column]):
                values = ", ".join(map(repr, sorted(self._values_seen[column])[:20]))
                raise InputError(
                    f"--where: no row has {column}={self._where[column]}; the values are {values}"
                )
        if not self._entries:
            raise InputError("--where: no row meets all the conditions")
        return self.photos()

    def photos(self) -> list[LabelledPhoto]:
        return [
            LabelledPhoto(entry.path, entry.size, tuple(entry.labels), entry.group)
            for entry in self._entries.values()
            if entry.labels
        ]

    def bad_rows(self) -> dict[int, str]:
        return {row: problem for (_, problem), rows in self._problems.items() for row in rows}

    def read_rows(self, table: Path, sheet: Sheet) -> None:
        columns = read_header(sheet.header)
        # Absent roles point at the blank cell that `_filled_rows` adds to each row.
        label_cells = itemgetter(*(columns.roles.get(role, -1) for role in LABEL_ROLES))
        image_cell, group_cell = columns.roles["image"], columns.roles.get("group", -1)
        traits = [
            (index, columns.names[index], names_a_kind(columns.names[index]))
            for index in columns.distinguishing()
        ]
        finder = PhotoFinder(table.parent)
        entries: dict[str, _Entry | str] = {}
        for number, cells in self._filtered(self._filled_rows(table, sheet, columns), columns):
            name = cells[image_cell]
            if name not in entries:
                entries[name] = self._entry(name.strip(), finder)
            entry = entries[name]
            if isinstance(entry, str):
                self._problems[table, entry].append(number)
            try:
                label = parse_label(*label_cells(cells))
                if isinstance(entry, _Entry):
                    for index, column, is_kind in traits:
                        self._compare(
                            entry, column, cells[index], None if is_kind else label.region
                        )
                    _add(entry, label, cells[group_cell])
            except InputError as error:
                self._problems[table, str(error)].append(number)

    def _filled_rows(self, table: Path, sheet: Sheet, columns: Columns) -> Rows:
        """The rows that say something, each as long as the header plus one blank cell."""
        width = len(columns.names)
        empty = True
        for number, cells in sheet.rows:
            if says_nothing(cells, sheet.header):
                continue
            empty = False
            if len(cells) == width:
                cells.append("")
                yield number, cells
            elif sheet.delimiter == "," and "".join(cells[len(sheet.header) :]).strip():
                problem = 'more cells than the header has; put quotes around a value like "1,200"'
                self._problems[table, problem].append(number)
            else:
                yield number, cells[:width] + [""] * max(1, width + 1 - len(cells))
        if empty:
            raise InputError("there are no rows below the header")

    def _filtered(self, rows: Rows, columns: Columns) -> Rows:
        for column, value in self._where.items():
            if (index := columns.find(column)) is not None:
                rows = _matching(rows, index, value, self._values_seen.setdefault(column, set()))
        return rows

    def _entry(self, name: str, finder: PhotoFinder) -> _Entry | str:
        """The photo that a row names, or what is wrong with it."""
        if not name:
            return "no photo is named"
        try:
            path = finder.find(name)
            identity = os.path.realpath(path)
            if identity not in self._entries:
                self._entries[identity] = _Entry(path, check_photo(path))
        except InputError as error:
            return str(error)
        return self._entries[identity]

    def _compare(self, entry: _Entry, column: str, value: str, region: Region | None) -> None:
        """Refuse rows of one photo that count different things."""
        if not (value := value.strip()):
            return
        first = entry.traits.setdefault((_comparable(column), region), value)
        if _comparable(first) != _comparable(value):
            advice = f"choose one with --where {quote(f'{column}={first}')}"
            if not names_a_kind(column):
                advice += ", or call the column 'observer' or 'notes' if they count the same thing"
            # One message a column, however many photos it splits.
            message = (
                f"rows of one photo differ in {column!r} ({entry.path.name} has {first!r} and "
                f"{value!r}), so they are not guesses at one number; {advice}"
            )
            raise InputError(self._clashes.setdefault(column, message))


def says_nothing(cells: list[str], header: list[str]) -> bool:
    """Whether a row is empty, a `# comment`, or the header again where tables were joined."""
    text = "".join(cells).strip()
    if text.startswith("#"):
        return text == cells[0].strip() and Path(text).suffix.lower() not in PHOTO_SUFFIXES
    return not text or cells == header


def _matching(rows: Rows, index: int, value: str, seen: set[str]) -> Rows:
    wanted = _comparable(value)
    for number, cells in rows:
        # An apostrophe keeps a spreadsheet from taking "+ve" for a formula.
        cell = cells[index].strip().removeprefix("'")
        seen.add(cell)
        if _comparable(cell) == wanted:
            yield number, cells


@lru_cache(maxsize=1024)
def _comparable(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _add(entry: _Entry, label: Label, group: str) -> None:
    if label.region:
        x, y, width, height = label.region
        if max(x + width - entry.size[0], y + height - entry.size[1], -x, -y) > _ROUNDING_PIXELS:
            raise InputError(
                f"the rectangle reaches outside {entry.path.name}, "
                f"which is {entry.size[0]} x {entry.size[1]} pixels when upright"
            )
    if group and (group := group.strip().removeprefix("'")):
        if entry.group not in (None, group):
            raise InputError(f"{entry.path.name} is in two groups, {entry.group!r} and {group!r}")
        entry.group = group
    entry.labels.append(label)


# Tile tables repeat a few thousand counts and rectangles, so parsing each once saves most of the
# time, and sharing the results most of the memory.
_count = lru_cache(maxsize=1 << 14)(parse_count)
_number = lru_cache(maxsize=1 << 14)(parse_number)


@lru_cache(maxsize=1 << 16)
def parse_label(count: str, low: str, high: str, exact: str, *rectangle: str) -> Label:
    """From a row's cells for `LABEL_ROLES`."""
    if count.strip() or not (low.strip() or high.strip()):
        bounds = _count(count)
    elif not (low.strip() and high.strip()):
        raise InputError("a range needs both 'low' and 'high'")
    elif (bounds := (_count(low)[0], _count(high)[1]))[0] > bounds[1]:
        raise InputError(f"'low' ({low.strip()}) is above 'high' ({high.strip()})")
    mark = exact.strip().casefold()
    if mark not in _YES and mark not in _NO:
        raise InputError(f"'exact' must be yes, no or blank, not {exact.strip()!r}")
    if mark in _YES and bounds[0] != bounds[1]:
        raise InputError("a range cannot be exact")
    return Label(*bounds, region=_region(*rectangle), exact=mark in _YES)


@lru_cache(maxsize=1 << 16)
def _region(*cells: str) -> Region | None:
    blank = [not cell.strip() or cell.strip() == "NA" for cell in cells]
    if all(blank):
        return None
    if any(blank):
        raise InputError("a rectangle needs all of x, y, width and height, or none of them")
    try:
        region = Region(*map(_number, cells))
    except InputError as error:
        raise InputError(f"in the rectangle, {error}") from None
    if region.width <= 0 or region.height <= 0:
        raise InputError("the rectangle's width and height must be above zero")
    return region


def _report(problems: Mapping[tuple[Path, str], list[int]]) -> str:
    lines = list(_problem_lines(problems))
    if len(lines) == 1:
        return lines[0]
    shown = lines[:_PROBLEMS_SHOWN]
    if len(lines) > len(shown):
        shown.append(f"... and {len(lines) - len(shown):,} more")
    return "\n  ".join([f"{len(lines):,} problems in the labels:", *shown])


def _problem_lines(problems: Mapping[tuple[Path, str], list[int]]) -> Iterator[str]:
    for (table, message), rows in problems.items():
        numbers = ", ".join(map(str, rows[:_ROWS_SHOWN]))
        if len(rows) > _ROWS_SHOWN:
            numbers += f" and {len(rows) - _ROWS_SHOWN:,} more"
        place = f", {'row' if len(rows) == 1 else 'rows'} {numbers}" if rows else ""
        yield f"{table}{place}: {message}"
