"""Reading label tables into labelled photos, with every bad row reported at once."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from shlex import quote

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.photos import check_photo
from roughcount.inputs.tables.cells import RowParser, cell_text, comparable, says_nothing
from roughcount.inputs.tables.columns import Columns, names_a_kind, read_header
from roughcount.inputs.tables.files import Rows, Sheet, read_sheet
from roughcount.inputs.tables.paths import PhotoFinder
from roughcount.inputs.tables.problems import report
from roughcount.inputs.tables.where import RowFilter

_ROUNDING_PIXELS = 0.5

Tables = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def table_paths(tables: Tables) -> list[Path]:
    one_or_more = [tables] if isinstance(tables, str | os.PathLike) else tables
    return [Path(table) for table in one_or_more]


def read_labels(
    tables: Sequence[Path], where: Mapping[str, str] | None = None, by_class: bool = False
) -> list[LabelledPhoto]:
    """One `LabelledPhoto` for each photo in the tables, in the order that they first appear.

    `where` keeps the rows whose columns have the given values, in any letter case. A table that
    lacks one of those columns is not filtered by it.

    Labels keep their class if some photo has rows of two classes, or with `by_class`. Otherwise
    the column may be about the photos, as a school's classes are.

    Raises one `InputError` that lists every bad row, unreadable photos among them.
    """
    if not tables:
        raise InputError("no label table was given")
    reader = _Reader(where or {}, by_class)
    # A table that is named twice must not give its guesses twice the weight.
    for table in {Path(table).absolute(): Path(table) for table in tables}.values():
        reader.read(table)
    return reader.finish()


def read_leniently(table: Path, sheet: Sheet) -> tuple[list[LabelledPhoto], dict[int, str]]:
    """The photos of the rows that can be used, and what is wrong with each other row."""
    reader = _Reader({}, by_class=False)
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
    classes: set[str] = field(default_factory=set)
    traits: dict[tuple[str, object], str] = field(default_factory=dict)


class _Reader:
    def __init__(self, where: Mapping[str, str], by_class: bool) -> None:
        self._filter, self._by_class = RowFilter(where), by_class
        self._spellings: dict[str, str] = {}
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
        if all(self._problems.values()):
            self._filter.check_columns()
        if self._problems:
            raise InputError(report(self._problems))
        self._filter.check_values()
        if not self._entries:
            raise InputError("--where: no row meets all the conditions")
        return self.photos()

    def photos(self) -> list[LabelledPhoto]:
        entries = [entry for entry in self._entries.values() if entry.labels]
        by_class = self._by_class or any(len(entry.classes) > 1 for entry in entries)

        # Cached, so that the rows of a tile table go on sharing their labels.
        @lru_cache(maxsize=1 << 16)
        def named(label: Label) -> Label:
            name = self._spellings.get(comparable(label.class_name or "")) if by_class else None
            return label if name == label.class_name else replace(label, class_name=name)

        return [
            LabelledPhoto(
                entry.path,
                entry.size,
                tuple(map(named, entry.labels) if entry.classes else entry.labels),
                entry.group,
            )
            for entry in entries
        ]

    def bad_rows(self) -> dict[int, str]:
        return {row: problem for (_, problem), rows in self._problems.items() for row in rows}

    def read_rows(self, table: Path, sheet: Sheet) -> None:
        columns = read_header(sheet.header)
        parser = RowParser(columns)
        image_cell, group_cell = columns.roles["image"], columns.roles.get("group", -1)
        traits = [
            (index, columns.names[index], names_a_kind(columns.names[index]))
            for index in columns.distinguishing()
        ]
        finder = PhotoFinder(table.parent)
        entries: dict[str, _Entry | str] = {}
        rows = self._filled_rows(table, sheet, columns)
        for number, cells in self._filter.passing(rows, columns):
            parser.check_one_count(cells)
            name = cells[image_cell]
            if name not in entries:
                entries[name] = self._entry(name.strip(), finder)
            entry = entries[name]
            if isinstance(entry, str):
                self._problems[table, entry].append(number)
            try:
                label = parser.label(cells)
                if isinstance(entry, _Entry):
                    kind = label.class_name and comparable(label.class_name)
                    for index, column, is_kind in traits:
                        scope = kind, None if is_kind else label.region
                        self._compare(entry, column, cells[index], scope)
                    _add(entry, label, cells[group_cell])
                    if kind and label.class_name:
                        entry.classes.add(kind)
                        self._spellings.setdefault(kind, label.class_name)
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

    def _compare(self, entry: _Entry, column: str, value: str, scope: object) -> None:
        """Refuse rows of one photo and `scope` that count different things."""
        if not (value := value.strip()):
            return
        first = entry.traits.setdefault((comparable(column), scope), value)
        if comparable(first) != comparable(value):
            advice = f"choose one with --where {quote(f'{column}={first}')}"
            if names_a_kind(column):
                advice = f"call the column 'class' to count each, or {advice}"
            else:
                advice += ", or call the column 'observer' or 'notes' if they count the same thing"
            # One message a column, however many photos it splits.
            message = (
                f"rows of one photo differ in {column!r} ({entry.path.name} has {first!r} and "
                f"{value!r}), so they are not guesses at one number; {advice}"
            )
            raise InputError(self._clashes.setdefault(column, message))


def _add(entry: _Entry, label: Label, group: str) -> None:
    if label.region:
        x, y, width, height = label.region
        if max(x + width - entry.size[0], y + height - entry.size[1], -x, -y) > _ROUNDING_PIXELS:
            raise InputError(
                f"the rectangle reaches outside {entry.path.name}, "
                f"which is {entry.size[0]} x {entry.size[1]} pixels when upright"
            )
    if label.points:
        region = label.region or Region(0, 0, *entry.size)
        if not all(region.holds(x, y, _ROUNDING_PIXELS) for x, y, _ in label.points):
            where = "its rectangle" if label.region else entry.path.name
            raise InputError(f"a point lies outside {where}; points are in the photo's pixels")
    if group and (group := cell_text(group)):
        if entry.group not in (None, group):
            raise InputError(f"{entry.path.name} is in two groups, {entry.group!r} and {group!r}")
        entry.group = group
    entry.labels.append(label)
