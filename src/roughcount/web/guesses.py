"""The label table that the Teach tab fills. People may edit it in a spreadsheet meanwhile."""

import threading
from contextlib import suppress
from pathlib import Path

from roughcount.errors import InputError
from roughcount.inputs.label_writer import photo_cell, write_table
from roughcount.inputs.table_columns import read_header
from roughcount.inputs.table_files import read_sheet
from roughcount.inputs.typed_counts import format_number, parse_count

_NAME = "roughcount-guesses.csv"
# A range gets two columns, since a spreadsheet would turn 10-20 into a date.
_HEADER = ["image", "low", "high"]


class Guesses:
    """The file is the only copy: every change reads it afresh and keeps its other cells."""

    def __init__(self, folder: Path) -> None:
        self.table = folder / _NAME
        self._lock = threading.Lock()

    def read(self) -> dict[str, str]:
        """Each photo's last guess, as it could be typed."""
        _, roles, rows = self._load()
        guesses = {}
        for row in rows:
            count, low, high = (
                row[roles[role]].strip() if role in roles else ""
                for role in ("count", "low", "high")
            )
            guess = count or (low if low == high else f"{low}-{high}")
            with suppress(InputError):
                parse_count(guess)
                guesses[_photo_name(row[roles["image"]])] = guess
        return guesses

    def save(self, photo: str, guess: str | None) -> None:
        """Replace the photo's last guess, or add one. `None` takes it back. It is on disk after."""
        bounds = None if guess is None else [format_number(each) for each in parse_count(guess)]
        with self._lock:
            header, roles, rows = self._load()
            own = [row for row in rows if _photo_name(row[roles["image"]]) == photo]
            if bounds is None:
                rows = [row for row in rows if not own or row is not own[-1]]
            else:
                if not own:
                    rows.append([""] * len(header))
                row = own[-1] if own else rows[-1]
                cells = {
                    "image": photo_cell(photo),
                    "exact": "",
                    "low": bounds[0],
                    "high": bounds[1],
                    "count": " to ".join(dict.fromkeys(bounds)),
                }
                for role in cells.keys() & roles.keys():
                    row[roles[role]] = cells[role]
            write_table([header, *rows], self.table)

    def _load(self) -> tuple[list[str], dict[str, int], list[list[str]]]:
        header, rows = _HEADER, []
        try:
            if self.table.exists():
                sheet = read_sheet(self.table)
                header, rows = sheet.header, [cells for _, cells in sheet.rows if any(cells)]
            roles = dict(read_header(header).roles)
        except InputError as error:
            raise InputError(f"{self.table.name}: {error}") from error
        return header, roles, [row + [""] * (len(header) - len(row)) for row in rows]


def _photo_name(cell: str) -> str:
    return cell.removeprefix("./")
