"""Four places on the ground, from and to a tape's distances, and the grid to check them by."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from roughcount.core.ground import transformed
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones

Places = tuple[tuple[float, float], ...]

_GRID_MARGIN_M = 10
# The four sides in their order, and a diagonal. A rectangle needs only the first two.
_PAIRS = ((0, 1), (1, 2), (2, 3), (3, 0), (0, 2))


def metres_of(pixels: Places, distances: Sequence[float]) -> Places:
    """The first place is the origin, and the second lies along x."""
    if len(pixels) != 4 or len(distances) not in (2, len(_PAIRS)):
        raise InputError("The ground needs four places, and two or five distances.")
    outline = shapely.Polygon(pixels)
    if not outline.is_valid or not outline.equals(outline.convex_hull):
        raise InputError("Tap the four places in their order round the area, none inside the rest.")
    if len(distances) == 2:
        distances = [*distances, *distances, math.hypot(*distances)]
    first, second, third, fourth, diagonal = distances
    to_third = _angle(first, diagonal, second)
    to_fourth = to_third + _angle(diagonal, fourth, third)
    # A picture's y runs down and the ground's runs up, and the plan must not be mirrored.
    side = -1 if outline.exterior.is_ccw else 1
    polar = ((0, 0), (first, 0), (diagonal, to_third), (fourth, to_fourth))
    return tuple((round(r * math.cos(x), 4), round(side * r * math.sin(x), 4)) for r, x in polar)


def distances_of(metres: Places) -> list[float]:
    """To the centimetre. More than four places have none."""
    if len(metres) != 4:
        return []
    first, second, *rest = (math.dist(metres[one], metres[other]) for one, other in _PAIRS)
    is_rectangle = math.dist(rest, (first, second, math.hypot(first, second))) < 0.005
    return [round(each, 2) for each in (first, second, *(() if is_rectangle else rest))]


def grid_of(zones: Zones) -> dict[str, Any] | None:
    """Only around the measured places, since a grid out to the horizon would be a coarse one."""
    if not (zones.ground and (ground := zones.fitted_ground)):
        return None
    around = shapely.MultiPoint(zones.ground.metres).envelope.buffer(_GRID_MARGIN_M).envelope
    near = shapely.Polygon(transformed(ground.floor, ground.measured)).intersection(around)
    if near.area:
        corners = transformed(np.linalg.inv(ground.floor), shapely.get_coordinates(near))
        ground = replace(ground, measured=corners)
    return dict(zip(("step", "lines"), ground.grid(), strict=True))


def _angle(one: float, other: float, opposite: float) -> float:
    cosine = (one**2 + other**2 - opposite**2) / (2 * one * other)
    if abs(cosine) >= 1:
        raise InputError(
            f"No three places are {one:g}, {other:g} and {opposite:g} m apart. Check the distances."
        )
    return math.acos(cosine)
