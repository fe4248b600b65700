"""Writing labelled photos as a table that `read_labels` reads back unchanged."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from roughcount.core.labels import LabelledPhoto
from roughcount.files import atomic_file
from roughcount.inputs.tables.columns import RECTANGLE
from roughcount.inputs.typed_counts import format_number


def write_labels(photos: Sequence[LabelledPhoto], table: Path, classes: Sequence[str] = ()) -> None:
    """Write a CSV (or, by its suffix, a TSV) atomically, with only the columns that it needs.

    Photos in or below the table's folder get relative paths, and the others absolute ones.
    `classes`, if given, says for each entry of `photos` what its labels count.
    """
    ranges = any(label.low != label.high for photo in photos for label in photo.labels)
    regions = any(label.region for photo in photos for label in photo.labels)
    groups = any(photo.group for photo in photos)
    # A range gets two columns, since a spreadsheet would turn 10-20 into a date.
    header = ["image", *(["low", "high"] if ranges else ["count"])]
    header += [*(RECTANGLE if regions else []), "exact", *(["group"] if groups else [])]
    header += ["class"] if classes else []
    folder, rows = table.parent.resolve(), [header]
    names = {path: photo_cell(folder, path) for path in {each.path for each in photos}}
    for index, photo in enumerate(photos):
        last = [_text_cell(photo.group or "")] if groups else []
        last += [_text_cell(classes[index])] if classes else []
        for label in photo.labels:
            numbers = [label.low, label.high] if ranges else [label.low]
            cells = [format_number(number) for number in (*numbers, *(label.region or ()))]
            if regions and not label.region:
                cells += [""] * len(RECTANGLE)
            rows.append([names[photo.path], *cells, "yes" if label.exact else "no", *last])
    write_table(rows, table, "\t" if table.suffix.lower() == ".tsv" else ",")


def write_table(
    rows: Sequence[Sequence[str]], table: Path, delimiter: str, above: str = ""
) -> None:
    """Write a label table's cells as they are, atomically, below the text `above`."""
    # Some spreadsheets split rows at semicolons, and would cut an unquoted cell in two.
    risky = any(";" in cell for row in rows for cell in row)
    quoting: Literal[0, 1] = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
    text = io.StringIO()
    text.write(above)
    csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(rows)
    # Excel needs a byte-order mark to see UTF-8; other programs are better off without one.
    encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
    with atomic_file(table) as scratch:
        scratch.write_bytes(text.getvalue().encode(encoding, errors="surrogateescape"))


def photo_cell(folder: Path, path: Path) -> str:
    """What a table in the resolved `folder` calls the photo."""
    path = path.parent.resolve() / path.name
    name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    # With "./" in front, "=1+1.jpg" is the same path but no longer a formula.
    return name if name[0].isalnum() or name[0] == "/" else f"./{name}"


def _text_cell(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "'")) else text
