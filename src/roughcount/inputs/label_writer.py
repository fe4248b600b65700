"""Writing labelled photos as a table that `read_labels` reads back unchanged."""

import csv
from collections.abc import Sequence
from pathlib import Path

from roughcount.core.labels import LabelledPhoto
from roughcount.files import atomic_file
from roughcount.inputs.table_columns import RECTANGLE
from roughcount.inputs.typed_counts import format_number


def write_labels(photos: Sequence[LabelledPhoto], table: Path) -> None:
    """Write a CSV (or, by its suffix, a TSV) atomically, with only the columns that it needs.

    Photos in or below the table's folder get relative paths, and the others absolute ones.
    """
    ranges = any(label.low != label.high for photo in photos for label in photo.labels)
    regions = any(label.region for photo in photos for label in photo.labels)
    groups = any(photo.group for photo in photos)
    # A range gets two columns, since a spreadsheet would turn 10-20 into a date.
    header = ["image", *(["low", "high"] if ranges else ["count"])]
    header += [*(RECTANGLE if regions else []), "exact", *(["group"] if groups else [])]
    folder = table.parent.resolve()
    names = [_photo_cell(photo.path, folder) for photo in photos]
    group_cells = [[_text_cell(photo.group or "")] if groups else [] for photo in photos]
    # Excel needs a byte-order mark to see UTF-8; other programs are better off without one.
    plain = "".join(names + [photo.group or "" for photo in photos]).isascii()
    encoding = "utf-8" if plain else "utf-8-sig"
    with (
        atomic_file(table) as scratch,
        scratch.open("w", encoding=encoding, errors="surrogateescape", newline="") as file,
    ):
        delimiter = "\t" if table.suffix.lower() == ".tsv" else ","
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(header)
        for photo, name, group in zip(photos, names, group_cells, strict=True):
            for label in photo.labels:
                numbers = [label.low, label.high] if ranges else [label.low]
                cells = [format_number(number) for number in (*numbers, *(label.region or ()))]
                if regions and not label.region:
                    cells += [""] * len(RECTANGLE)
                writer.writerow([name, *cells, "yes" if label.exact else "no", *group])


def _photo_cell(path: Path, folder: Path) -> str:
    path = path.parent.resolve() / path.name
    if not path.is_relative_to(folder):
        return path.as_posix()
    name = path.relative_to(folder).as_posix()
    # With "./" in front, "=1+1.jpg" is the same path but no longer a formula.
    return name if name[0].isalnum() else f"./{name}"


def _text_cell(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "'")) else text
