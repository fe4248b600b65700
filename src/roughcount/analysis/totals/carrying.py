"""Zones that were drawn on one picture, as another picture of the same place sees them."""

import numpy as np
import shapely

from roughcount.analysis.totals.homography import CORNERS, Homography
from roughcount.analysis.zoning import Placed, cut_to_picture
from roughcount.core.ground import cut, transformed
from roughcount.inputs.zones import Zones

# A zone may reach this many pictures beyond the one that it was drawn on.
_REACH = 100


def carried(zones: Zones, homography: Homography, size: tuple[int, int]) -> Placed:
    """`homography` leads from the zones' picture to one of `size`."""
    # Cut first, since part of a zone may lie behind the other camera.
    x, y, depth = homography
    seen = (2 * CORNERS - 1) * _REACH
    for edge in (x, y, depth - x, depth - y):
        seen = cut(seen, edge)
    outlines = {
        name: shapely.transform(
            _polygons(shapely.Polygon(np.divide(zone.points, zones.size)) & shapely.Polygon(seen)),
            lambda points: transformed(homography, points) * size,
        )
        for name, zone in zones.zones.items()
    }
    excluded = frozenset(name for name, zone in zones.zones.items() if zone.exclude)
    return cut_to_picture(outlines, excluded, size)


def _polygons(outline: shapely.Geometry) -> shapely.MultiPolygon:
    """Without the slivers that are left where a zone only touches a picture."""
    return shapely.MultiPolygon([each for each in shapely.get_parts(outline) if each.area > 1e-9])
