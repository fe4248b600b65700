"""Writing labelled photos as a table that `read_labels` reads back."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from roughcount.core.labels import LabelledPhoto
from roughcount.files import atomic_file
from roughcount.inputs.tables.cells import points_cells, text_cell
from roughcount.inputs.tables.columns import RECTANGLE
from roughcount.inputs.typed_counts import format_number


def write_labels(photos: Sequence[LabelledPhoto], table: Path) -> None:
    """Write a CSV (or, by its suffix, a TSV) atomically, with only the columns that it needs.

    Photos in or below the table's folder get relative paths, and the others absolute ones.
    """
    rows = list(_rows(photos, table.parent.resolve()))
    text = table_text(rows, "\t" if table.suffix.lower() == ".tsv" else ",")
    # Excel needs a byte-order mark to see UTF-8; other programs are better off without one.
    encoding = "utf-8" if text.isascii() else "utf-8-sig"
    with atomic_file(table) as scratch:
        scratch.write_bytes(text.encode(encoding, errors="surrogateescape"))


def table_text(rows: Sequence[Sequence[str]], delimiter: str, ending: str = "\n") -> str:
    # Some spreadsheets split rows at both of these, and would cut an unquoted cell in two.
    marks = {",", ";"} - {delimiter}
    risky = any(mark in cell for mark in marks for row in rows for cell in row)
    quoting: Literal[0, 1] = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


def photo_cell(folder: Path, path: Path) -> str:
    """What a table in the resolved `folder` calls the photo."""
    path = path.parent.resolve() / path.name
    name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    # With "./" in front, "=1+1.jpg" is the same path but no longer a formula.
    return name if name[0].isalnum() or name[0] == "/" else f"./{name}"


def _rows(photos: Sequence[LabelledPhoto], folder: Path) -> Iterator[list[str]]:
    """The header, and a row for each label."""
    labels = [label for photo in photos for label in photo.labels]
    ranges = any(label.low != label.high for label in labels)
    regions = any(label.region for label in labels)
    groups = any(photo.group for photo in photos)
    classes = any(label.class_name for label in labels)
    marked = [label.points for label in labels if label.points is not None]
    point_columns = list(points_cells(max(marked, key=len, default=None)))
    # A range gets two columns, since a spreadsheet would turn 10-20 into a date.
    header = ["image", *(["low", "high"] if ranges else ["count"]), *RECTANGLE * regions, "exact"]
    yield header + ["group"] * groups + ["class"] * classes + point_columns
    for photo in photos:
        name = photo_cell(folder, photo.path)
        for label in photo.labels:
            numbers = [label.low, label.high] if ranges else [label.low]
            row = [name, *map(format_number, (*numbers, *(label.region or ())))]
            row += [""] * len(RECTANGLE) * (regions and not label.region)
            row.append("yes" if label.exact else "no")
            row += [text_cell(photo.group)] * groups + [text_cell(label.class_name)] * classes
            points = points_cells(label.points)
            yield row + [points.get(column, "") for column in point_columns]
