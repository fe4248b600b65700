"""Counting lines on a picture, each with an arrow that points in."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from roughcount.core.crossings import Crossings
from roughcount.core.lettering import label, width, write

_COLOUR = (80, 230, 255)


def visible_ends(
    points: Sequence[Sequence[float]], size: tuple[float, float]
) -> NDArray[np.float64]:
    """The two ends, in order, of the part of a line that lies on a picture of `size`."""
    import shapely

    visible = shapely.LineString(points).intersection(shapely.box(0, 0, *size))
    ends = shapely.get_coordinates(visible)
    return ends[np.argsort(ends @ np.subtract(points[1], points[0]))]


def draw_lines(
    layer: Image.Image,
    lines: Mapping[str, Sequence[Sequence[float]]],
    size: tuple[float, float],
    totals: Mapping[str, Crossings],
) -> None:
    """Draw `lines`, whose points are on a picture of `size`, with such `totals` as there are."""
    pen, height = ImageDraw.Draw(layer), max(10, max(layer.size) // 44)
    for name, points in lines.items():
        start, end = visible_ends(points, size) * layer.size / size
        along = (end - start) / np.linalg.norm(end - start) * height
        inward = np.array([-along[1], along[0]])
        middle = (start + end) / 2
        tip = middle + 2 * inward
        barbs = (tip - 0.7 * inward + 0.5 * along, tip, tip - 0.7 * inward - 0.5 * along)
        for colour, thickness in (("black", height // 6 + 3), (_COLOUR, height // 6 + 1)):
            for stroke in ((start, end), (middle, tip), barbs):
                pen.line([tuple(each) for each in stroke], colour, thickness, "curve")

        text = label(name) + (f": {totals[name]}" if name in totals else "")
        # Behind the arrow, and on the picture.
        half = np.array([width(text, height) + height, 2 * height]) / 2
        centre = np.clip(middle - inward / height * half, half, layer.size - half)
        write(pen, centre, text, height, _COLOUR, rim=2)
