"""`--where`: keeping the rows that have some values."""

from collections.abc import Mapping

from roughcount.errors import InputError
from roughcount.inputs.tables.cells import cell_text, comparable
from roughcount.inputs.tables.columns import Columns
from roughcount.inputs.tables.files import Rows


class RowFilter:
    """Remembers what it has seen, so that it can say why nothing passed."""

    def __init__(self, where: Mapping[str, str]) -> None:
        self._where = where
        self._seen: dict[str, set[str]] = {}

    def passing(self, rows: Rows, columns: Columns) -> Rows:
        for column, value in self._where.items():
            if (index := columns.find(column)) is not None:
                rows = _matching(rows, index, value, self._seen.setdefault(column, set()))
        return rows

    def check_columns(self) -> None:
        if unknown := [column for column in self._where if column not in self._seen]:
            raise InputError(f"--where: no table has a column called {unknown[0]!r}")

    def check_values(self) -> None:
        for column, value in self._where.items():
            if comparable(value) not in map(comparable, self._seen[column]):
                values = ", ".join(map(repr, sorted(self._seen[column])[:20]))
                raise InputError(f"--where: no row has {column}={value}; the values are {values}")


def _matching(rows: Rows, index: int, value: str, seen: set[str]) -> Rows:
    wanted = comparable(value)
    for number, cells in rows:
        seen.add(cell := cell_text(cells[index]))
        if comparable(cell) == wanted:
            yield number, cells
