"""A label as the cells of a row, and back."""

import json
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from pathlib import Path

from roughcount.core.labels import Label, Point, Region
from roughcount.errors import InputError
from roughcount.inputs.suffixes import PHOTO_SUFFIXES
from roughcount.inputs.tables.columns import POINTS, RECTANGLE, Columns
from roughcount.inputs.typed_counts import parse_count, parse_number

# Spreadsheets save TRUE and FALSE in their own language.
_YES = ("yes", "y", "true", "t", "1", "1.0", "x", "✓", "exact", "wahr", "vrai", "verdadero")
_NO = ("", "no", "n", "false", "f", "0", "0.0", "-", "na", "rough", "falsch", "faux", "falso")
# Excel's cells hold 32,767 characters.
_POINTS_IN_A_CELL = 1000


class RowParser:
    """Reads the rows of one table. Each must have a cell for every column, and then a blank."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._points = columns, columns.points
        self._vague = columns.has_vague_count
        roles = ("count", "low", "high", "exact", "class", *RECTANGLE)
        self._cells = itemgetter(*(columns.roles.get(role, -1) for role in roles))

    def label(self, cells: Sequence[str]) -> Label:
        label = _label(*self._cells(cells))
        lists = [cells[index] for index in self._points if cells[index].strip()]
        if not lists:
            return label
        points = tuple(point for cell in lists for point in _points(cell))
        if not label.low == label.high == len(points):
            raise InputError(
                f"the count differs from the number of points in {POINTS!r}; "
                "correct it, or clear the points"
            )
        return replace(label, points=points)

    def check_one_count(self, cells: Sequence[str]) -> None:
        """Refuse the table if this row has both a range and, say, a `Number` that differs."""
        if not self._vague:
            return
        count, low, high = (cell.strip() for cell in self._cells(cells)[:3])
        if count and low and high and count not in (low * (low == high), f"{low} to {high}"):
            names = [self._columns.names[self._columns.roles[x]] for x in ("count", "low", "high")]
            raise InputError(
                "both {0!r} and {1!r} to {2!r} could be the count; rename {0!r} to 'count' if it "
                "is, or else to something like '{0} notes'".format(*names)
            )


def points_cells(points: Sequence[Point] | None) -> dict[str, str]:
    """By column: JSON lists of [x, y] or [x, y, size], to a hundredth of a pixel."""
    if points is None:
        return {}
    rows = [[_short(value) for value in point if value is not None] for point in points]
    return {
        f"{POINTS}_{part + 1}" if part else POINTS: json.dumps(
            rows[start : start + _POINTS_IN_A_CELL], separators=(",", ":")
        )
        for part, start in enumerate(range(0, len(rows) or 1, _POINTS_IN_A_CELL))
    }


def text_cell(text: str | None) -> str:
    """An apostrophe keeps a spreadsheet from taking "+ve" for a formula."""
    return f"'{text}" if text and text.startswith(("=", "+", "-", "@", "'")) else text or ""


def cell_text(cell: str) -> str:
    return cell.strip().removeprefix("'")


@lru_cache(maxsize=1024)
def comparable(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def says_nothing(cells: list[str], header: list[str]) -> bool:
    """Whether a row is empty, a `# comment`, or the header again where tables were joined."""
    text = "".join(cells).strip()
    if text.startswith("#"):
        return text == cells[0].strip() and Path(text).suffix.lower() not in PHOTO_SUFFIXES
    return not text or cells == header


def _short(value: float) -> float:
    value = round(float(value), 2)
    return int(value) if value.is_integer() else value


def _points(cell: str) -> list[Point]:
    try:
        points = [Point(*values) for values in json.loads(cell, parse_int=float)]
        if all(math.isfinite(x + y) and (size is None or size >= 0) for x, y, size in points):
            return [Point(x, y, size or None) for x, y, size in points]
    except (ValueError, TypeError, RecursionError):
        pass
    raise InputError(f"{POINTS!r} must be a list of [x, y] or [x, y, size], as in [[12,40],[7,9]]")


# Tile tables repeat a few thousand counts and rectangles, so parsing each once saves most of the
# time, and sharing the results most of the memory.
_count = lru_cache(maxsize=1 << 14)(parse_count)
_number = lru_cache(maxsize=1 << 14)(parse_number)


@lru_cache(maxsize=1 << 16)
def _label(count: str, low: str, high: str, exact: str, kind: str, *rectangle: str) -> Label:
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
    return Label(*bounds, _region(*rectangle), mark in _YES, cell_text(kind) or None)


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
