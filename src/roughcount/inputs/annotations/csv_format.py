"""A table with a row for each point or box, as DeepForest, makesense.ai, VIA and others write."""

import json
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from roughcount.inputs.annotations.marks import Mark, Marked, stated_size
from roughcount.inputs.annotations.via import via_mark
from roughcount.inputs.suffixes import PHOTO_SUFFIXES
from roughcount.inputs.tables.columns import is_header
from roughcount.inputs.tables.files import NoHeader, read_sheet

_PHOTO = "imagepath image imagename imagefile filename file path photo img imageid"
_KIND = "label class classname species category labelname type"
_VIA = ("regionshapeattributes", "regionattributes")
_SHAPES = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "w", "h"),
    ("x", "y", "width", "height"),
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
    ("x", "y"),
    ("geometry",),
    _VIA,
)
# Tables without a header, by the place of the photo's name: RetinaNet's, and makesense.ai's two.
_WITHOUT_HEADER = {
    0: "image xmin ymin xmax ymax label",
    3: "label x y image imagewidth imageheight",
    5: "label x y w h image imagewidth imageheight",
}


def table(file: Path) -> list[Marked] | None:
    try:
        sheet = read_sheet(file, lambda cells: bool(_shape(_keys(cells)) or _implied_keys(cells)))
    except NoHeader:
        return None
    keys, rows = _keys(sheet.header), sheet.rows
    if implied := _implied_keys(sheet.header):
        keys, rows = implied, chain([(sheet.header_number, sheet.header)], rows)
    shape, kind = _shape(keys), _first(_KIND, keys)
    # A label table's x and y are a tile's, and those in DotDotGoose's counts are the camera's.
    if (shape[0] == "x" and is_header(sheet.header)) or ("surveyid" in keys and kind is None):
        return None
    photo = _first(_PHOTO, keys)
    photos: dict[str, Marked] = {}
    for number, cells in rows:
        if cells == sheet.header and not implied:
            continue
        row = dict(zip(keys, chain(map(str.strip, cells), [""] * len(keys)), strict=False))
        values = [row[column] for column in shape]
        if not (name := row[photo or ""]) and not any(values):
            continue
        try:
            if not name or len(cells) > len(sheet.header) + cells.count(""):
                raise ValueError("it names no photo" if not name else "it has too many cells")
            marked = photos.setdefault(name, Marked(file, [name], pixels="either"))
            marked.size = stated_size(row.get("imagewidth"), row.get("imageheight"))
            if shape == _VIA:
                outline, attributes = (json.loads(each or "{}") for each in values)
                marked.marks += [via_mark(outline, attributes)] if outline else []
                marked.examined = False
            elif points := _points(shape, values):
                marked.marks.append(Mark.around(row.get(kind or ""), points))
        except ValueError as error:
            raise ValueError(f"row {number}: {error}") from None
    corners = [value for each in photos.values() for mark in each.marks for value in mark[1:5]]
    fractions = max(corners, default=2) <= 1.5 and any(value % 1 for value in corners)
    for marked in photos.values():
        marked.fractions = fractions
    return list(photos.values())


def _points(shape: Sequence[str], values: list[str]) -> list[float]:
    """None for a row that only says that its photo is empty: blanks, or a box of zeros."""
    if all(value in ("", "NA") for value in values):
        return []
    if shape == ("geometry",):
        import shapely

        if (geometry := shapely.from_wkt(values[0], on_invalid="ignore")) is None:
            raise ValueError("its geometry is not WKT")
        points = [] if geometry.is_empty else list(geometry.bounds)
    else:
        points = [float(value.replace(",", ".")) for value in values]
    if shape[-1] in ("h", "height", "bboxheight"):
        points[2:] = points[0] + points[2], points[1] + points[3]
    return points if any(points) or len(points) == 2 else []


def _keys(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[(\[].*|[\W_]", "", cell.casefold()) for cell in cells]


def _first(names: str, keys: list[str]) -> str | None:
    return next((name for name in names.split() if name in keys), None)


def _shape(keys: list[str]) -> tuple[str, ...]:
    """The columns that place a mark, if the header also has one of photos."""
    shapes = _SHAPES if _first(_PHOTO, keys) else ()
    return next((shape for shape in shapes if set(shape) <= set(keys)), ())


def _implied_keys(cells: Sequence[str]) -> list[str] | None:
    """The columns of a table whose first row is already a mark."""
    for place, names in _WITHOUT_HEADER.items():
        keys = names.split()
        numbers = [x for key, x in zip(keys, cells, strict=False) if key not in ("image", "label")]
        if (
            len(cells) >= len(keys)
            and Path(cells[place].strip()).suffix.lower() in PHOTO_SUFFIXES
            and all(re.fullmatch(r"(-?[0-9]+([.,][0-9]+)?)?", cell.strip()) for cell in numbers)
        ):
            return keys
    return None
