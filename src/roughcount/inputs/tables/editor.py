"""Changing a few rows of a label table that people also edit, and leaving the rest as it is."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.errors import InputError
from roughcount.files import atomic_file, check_writable
from roughcount.inputs.label_table import read_leniently
from roughcount.inputs.label_writer import photo_cell, table_text
from roughcount.inputs.tables.cells import (
    RowParser,
    cell_text,
    comparable,
    points_cells,
    says_nothing,
    text_cell,
)
from roughcount.inputs.tables.columns import RECTANGLE, read_header
from roughcount.inputs.tables.files import Sheet, read_sheet
from roughcount.inputs.tables.paths import PhotoFinder
from roughcount.inputs.typed_counts import format_number

_NEW_HEADER = ("image", "count")
_BYTE_ORDER_MARK = "\ufeff"


class LabelEditor:
    """The table as it is now. Rows go by the numbers that a spreadsheet shows for them."""

    def __init__(self, table: Path) -> None:
        self._table, self._folder = table, table.parent.resolve()
        self._rows_of: dict[Path | None, list[int]] = defaultdict(list)
        finder = PhotoFinder(self._folder)
        try:
            is_new = not table.exists() or not table.stat().st_size
            self._sheet = Sheet(list(_NEW_HEADER), iter(()), ",") if is_new else read_sheet(table)
            self._read_header()
            self.rows = dict(self._sheet.rows)
            for number, cells in self.rows.items():
                if not says_nothing(cells, self._sheet.header):
                    self._parser.check_one_count(self._padded(number))
                    self._rows_of[_found(finder, self._cell(number, "image"))].append(number)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from error
        self._as_read = {number: list(cells) for number, cells in self._all_rows().items()}
        self._last = max(self._as_read)
        self._by_class = any(
            len({self._class(number) for number in rows} - {""}) > 1
            for rows in self._rows_of.values()
        )

    def check(self) -> tuple[list[LabelledPhoto], dict[int, str]]:
        """What training can use, and what is wrong with each other row."""
        if not self._rows_of:
            return [], {}
        rows = ((number, list(cells)) for number, cells in self.rows.items())
        return read_leniently(self._table, replace(self._sheet, rows=rows))

    def whole_labels(self, photo: Path) -> dict[int, Label]:
        """Those of the photo's rows that can be read, and are not about a rectangle."""
        return {number: each for number, each in self._labels(photo).items() if not each.region}

    def has_unreadable_row(self, photo: Path) -> bool:
        return len(self._labels(photo)) < len(self._rows(photo))

    def put(self, photo: Path, label: Label) -> None:
        """A guess replaces the last guess at the same thing, and an exact count the last count."""
        alike = self._alike(photo, label)
        number = alike[-1] if alike else self._new_row(photo)
        cells = self._count_cells(number, label) | dict.fromkeys(self._columns.points, "")
        named = points_cells(label.points)
        if not alike:
            named |= self._rectangle_cells(label)
            named |= {"exact": "yes" * label.exact, "class": text_cell(label.class_name)}
            named["image"] = photo_cell(self._folder, photo)
        cells |= {self._column(name): cell for name, cell in named.items() if cell}
        row = self.rows[number]
        row += [""] * (len(self._sheet.header) - len(row))
        for index, cell in cells.items():
            row[index] = cell

    def remove(
        self, photo: Path, guesses: bool, exact: bool, class_name: str | None = None
    ) -> None:
        """Remove the photo's guesses, its exact counts, or both. Its rectangles stay."""
        labels = self._labels(photo)
        for number in self._rows(photo):
            is_whole = all(self._cell(number, role) in ("", "NA") for role in RECTANGLE)
            is_meant = not class_name or self._class(number) == comparable(class_name)
            is_exact = number in labels and labels[number].exact
            if is_whole and is_meant and (exact if is_exact else guesses):
                del self.rows[number]

    def remove_photo(self, photo: Path) -> None:
        for number in self._rows(photo):
            del self.rows[number]

    def save(self) -> None:
        """Rows that have not changed keep their bytes, whatever code page they are in."""
        sheet, name = self._sheet, self._table.name
        if sheet.delimiter is None:
            raise InputError(f"{name} is a workbook. Save it as CSV.")
        check_writable(self._table)
        written = sheet.written_rows()
        header = written.get(sheet.header_number, "")
        ending = header[len(header.rstrip("\r\n")) :] or "\n"
        lines = [written[number] for number in range(1, sheet.header_number)]
        for number, cells in self._all_rows().items():
            kept = written.get(number) if cells == self._as_read.get(number) else None
            line = kept or table_text([cells], sheet.delimiter, ending)
            lines.append(line if line.endswith(("\r", "\n")) else line + ending)
        text, before = "".join(lines).removeprefix(_BYTE_ORDER_MARK), "".join(written.values())
        # Excel needs the mark to see UTF-8.
        needs_mark = sheet.encoding == "utf-8" and before.isascii() and not text.isascii()
        if needs_mark or before.startswith(_BYTE_ORDER_MARK):
            text = _BYTE_ORDER_MARK + text
        try:
            data = text.encode(sheet.encoding, errors="surrogateescape")
        except UnicodeError:
            raise InputError(
                f"{name} is in a code page that lacks letters of this name. Save it as CSV UTF-8."
            ) from None
        with atomic_file(self._table) as scratch:
            scratch.write_bytes(data)

    def _read_header(self) -> None:
        self._columns = read_header(self._sheet.header)
        self._parser = RowParser(self._columns)

    def _all_rows(self) -> dict[int, list[str]]:
        return {self._sheet.header_number: self._sheet.header} | self.rows

    def _rows(self, photo: Path) -> list[int]:
        return [number for number in self._rows_of.get(photo, ()) if number in self.rows]

    def _labels(self, photo: Path) -> dict[int, Label]:
        labels = {}
        for number in self._rows(photo):
            with suppress(InputError):
                labels[number] = self._parser.label(self._padded(number))
        return labels

    def _alike(self, photo: Path, label: Label) -> list[int]:
        any_class = not (self._by_class or label.class_name)
        return [
            number
            for number, each in self._labels(photo).items()
            if (each.exact, each.region) == (label.exact, label.region)
            and (any_class or self._class(number) == comparable(label.class_name or ""))
        ]

    def _count_cells(self, number: int, label: Label) -> dict[int, str]:
        """One cell where the table has a column for it, so that nobody can change half a guess."""
        roles = self._columns.roles
        low, high = format_number(label.low), format_number(label.high)
        if "count" in roles and (self._cell(number, "count") or not self._columns.has_vague_count):
            # A spreadsheet would turn 10-20 into a date.
            cells = {"count": low if low == high else f"{low} to {high}", "low": "", "high": ""}
        else:
            cells = {"low": low, "high": high}
        return {roles[role]: cell for role, cell in cells.items() if role in roles}

    def _rectangle_cells(self, label: Label) -> dict[str, str]:
        if not label.region:
            return {}
        if "x" not in self._columns.roles:
            if any(self._columns.find(name) is not None for name in RECTANGLE):
                raise InputError(
                    f"{self._table.name}: a rectangle needs the columns 'width' and 'height'. "
                    "Rename those that describe the photo."
                )
            self._add_columns(*RECTANGLE)
        return dict(zip(RECTANGLE, map(format_number, label.region), strict=True))

    def _padded(self, number: int) -> list[str]:
        cells = self.rows[number]
        return cells + [""] * max(1, len(self._sheet.header) + 1 - len(cells))

    def _cell(self, number: int, role: str) -> str:
        return self._padded(number)[self._columns.roles.get(role, -1)].strip()

    def _class(self, number: int) -> str:
        return comparable(cell_text(self._cell(number, "class")))

    def _new_row(self, photo: Path) -> int:
        self._last += 1
        self.rows[self._last] = []
        self._rows_of[photo].append(self._last)
        return self._last

    def _column(self, name: str) -> int:
        """The position of a role or a column, which is added if the table lacks it."""
        index = self._columns.roles.get(name, self._columns.find(name))
        return self._add_columns(name) if index is None else index

    def _add_columns(self, *names: str) -> int:
        """Beyond every cell, since a column without a name may hold notes."""
        header = self._sheet.header
        width = max(map(len, [header, *self.rows.values()]))
        for cells in [*(each for each in self.rows.values() if each == header), header]:
            cells += [""] * (width - len(cells)) + list(names)
        self._read_header()
        return width


def _found(finder: PhotoFinder, name: str) -> Path | None:
    try:
        return finder.find(name) if name else None
    except InputError:
        return None
