"""Changing a few rows of a label table that people also edit, and leaving the rest as it is."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.errors import InputError
from roughcount.files import check_writable
from roughcount.inputs.label_table import LABEL_ROLES, parse_label, read_leniently, says_nothing
from roughcount.inputs.label_writer import photo_cell, write_table
from roughcount.inputs.tables.columns import RECTANGLE, read_header
from roughcount.inputs.tables.files import Sheet, read_sheet
from roughcount.inputs.tables.paths import PhotoFinder
from roughcount.inputs.typed_counts import format_number

# A range gets two columns, since a spreadsheet would turn 10-20 into a date.
_NEW_HEADER = ("image", "low", "high")


class LabelEditor:
    """The table as it is now. Rows go by the numbers that a spreadsheet shows for them."""

    def __init__(self, table: Path) -> None:
        self._table, self._folder = table, table.parent.resolve()
        try:
            is_new = not table.exists() or not table.stat().st_size
            self._sheet = Sheet(list(_NEW_HEADER), iter(()), ",") if is_new else read_sheet(table)
            self._roles = dict(read_header(self._sheet.header).roles)
            self.rows = dict(self._sheet.rows)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from error
        self._rows_of: dict[Path | None, list[int]] = defaultdict(list)
        finder = PhotoFinder(self._folder)
        for number, cells in self.rows.items():
            if not says_nothing(cells, self._sheet.header):
                self._rows_of[_found(finder, self._cell(number, "image"))].append(number)

    def check(self) -> tuple[list[LabelledPhoto], dict[int, str]]:
        """What training can use, and what is wrong with each other row."""
        if not self._rows_of:
            return [], {}
        rows = ((number, list(cells)) for number, cells in self.rows.items())
        return read_leniently(self._table, replace(self._sheet, rows=rows))

    def whole_labels(self, photo: Path) -> dict[int, Label]:
        """Those of the photo's rows that can be read, and are not about a rectangle."""
        labels = {}
        for number in self._whole_rows(photo):
            with suppress(InputError):
                labels[number] = parse_label(*(self._cell(number, role) for role in LABEL_ROLES))
        return labels

    def put(self, photo: Path, label: Label) -> None:
        """A guess replaces the photo's last guess, and an exact count its last exact count."""
        alike = [n for n, each in self.whole_labels(photo).items() if each.exact == label.exact]
        number = alike[-1] if alike else self._new_row(photo)
        if label.exact and "exact" not in self._roles:
            self._roles["exact"] = self._new_column("exact")
        ends = format_number(label.low), format_number(label.high)
        cells = {"low": ends[0], "high": ends[1], "count": " to ".join(dict.fromkeys(ends))}
        if not alike:
            cells |= {"image": photo_cell(self._folder, photo), "exact": "yes" * label.exact}
        row = self.rows[number]
        row += [""] * (len(self._sheet.header) - len(row))
        for role in cells.keys() & self._roles.keys():
            row[self._roles[role]] = cells[role]

    def remove(self, photo: Path, guesses: bool, exact: bool) -> None:
        """Remove all the photo's guesses, its exact counts, or both. Its rectangles stay."""
        labels = self.whole_labels(photo)
        for number in self._whole_rows(photo):
            if exact if number in labels and labels[number].exact else guesses:
                del self.rows[number]

    def remove_photo(self, photo: Path) -> None:
        for number in self._rows_of[photo]:
            self.rows.pop(number, None)

    def save(self) -> None:
        sheet = self._sheet
        if sheet.delimiter is None:
            raise InputError(f"{self._table.name} is a workbook. Save it as CSV.")
        check_writable(self._table)
        write_table([sheet.header, *self.rows.values()], self._table, sheet.delimiter, sheet.above)

    def _whole_rows(self, photo: Path) -> list[int]:
        return [
            number
            for number in self._rows_of.get(photo, ())
            if number in self.rows
            and all(self._cell(number, role) in ("", "NA") for role in RECTANGLE)
        ]

    def _cell(self, number: int, role: str) -> str:
        cells, index = self.rows[number], self._roles.get(role)
        return cells[index].strip() if index is not None and index < len(cells) else ""

    def _new_row(self, photo: Path) -> int:
        number = next(reversed(self.rows), 0) + 1
        self.rows[number] = []
        self._rows_of[photo].append(number)
        return number

    def _new_column(self, name: str) -> int:
        """Beyond every cell, since a column without a name may hold notes."""
        header = self._sheet.header
        width = max(map(len, [header, *self.rows.values()]))
        for cells in [*(each for each in self.rows.values() if each == header), header]:
            cells += [""] * (width - len(cells)) + [name]
        return width


def _found(finder: PhotoFinder, name: str) -> Path | None:
    try:
        return finder.find(name) if name else None
    except InputError:
        return None
