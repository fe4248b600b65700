"""Counts per zone: each cell of the map is shared out by area."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from roughcount.core.drawing import Outlines
from roughcount.core.estimate import Estimate
from roughcount.core.findings import ZoneCount
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones

# 1920 x 1088 is the same camera as 1920 x 1080.
_SHAPE_TOLERANCE = 0.015
_MOST_REMEMBERED_CELLS = 200_000

_Shares = tuple[tuple[slice, slice], NDArray[np.float64]]
"""The block of cells that a shape reaches, and how much of each it covers."""


def same_shape(drawn: tuple[float, float], picture: tuple[float, float]) -> bool:
    return abs(picture[0] / picture[1] * drawn[1] / drawn[0] - 1) <= _SHAPE_TOLERANCE


class Zoning:
    def __init__(self, zones: "Zones | MapZones") -> None:
        self._zones = zones
        self._hidden = frozenset(name for name, zone in zones.zones.items() if zone.exclude)
        self._on_picture = self._in_pixels(zones) if isinstance(zones, Zones) else None

    def apply(self, estimate: Estimate) -> Estimate:
        """The estimate without its excluded zones, and with the count of each other zone."""
        if not estimate.counted:
            unknown = ZoneCount(math.nan, math.nan, math.nan)
            zones = {name: unknown for name in self._zones.zones if name not in self._hidden}
            drawn = self._on_picture.drawn if self._on_picture else None
            return replace(estimate, zones=zones, outlines=drawn)
        try:
            return (self._on_picture or self._on_map(estimate)).apply(estimate)
        except InputError as error:
            raise InputError(f"{estimate.path or 'the photo'}: {error}") from None

    def _in_pixels(self, zones: Zones) -> "_Placed":
        corners = {name: zone.points for name, zone in zones.zones.items()}
        lines = {name: line.points for name, line in zones.lines.items()}
        return _Placed(
            {name: shapely.Polygon(points) for name, points in corners.items()},
            Outlines(zones.size, corners, self._hidden, lines),
            lambda name, _: zones.zones[name].area_m2,
        )

    def _on_map(self, estimate: Estimate) -> "_Placed":
        assert not isinstance(self._zones, Zones)
        if (place := estimate.georeference) is None:
            raise InputError("GeoJSON zones need a georeferenced TIFF")
        picture = shapely.box(0, 0, *estimate.map.size)
        outlines = {
            name: shapely.intersection(shapely.make_valid(outline), picture)
            for name, outline in self._zones.in_pixels(place).items()
        }
        if not any(outline.area for outline in outlines.values()):
            raise InputError("none of the zones lies on it; GeoJSON has longitude before latitude")
        rings, hidden = {}, set()
        for name, outline in outlines.items():
            for index, ring in enumerate(shapely.get_rings(shapely.get_parts(outline))):
                # A label drops the spaces that tell a zone's rings apart.
                rings[key := name + " " * index] = shapely.get_coordinates(ring).tolist()
                hidden |= {key} if name in self._hidden else set()
        return _Placed(
            outlines,
            Outlines(estimate.map.size, rings, self._hidden | hidden, {}),
            lambda _, outline: outline.area * place.resolution**2,
        )


class _Placed:
    """Zones in pixels of a picture of the size that they are `drawn` on."""

    def __init__(
        self,
        outlines: dict[str, BaseGeometry],
        drawn: Outlines,
        square_metres: Callable[[str, BaseGeometry], float | None],
    ) -> None:
        self.drawn, self._square_metres = drawn, square_metres
        self._excluded = shapely.union_all([outlines[n] for n in outlines if n in drawn.excluded])
        self._counted = {
            name: outline.difference(self._excluded)
            for name, outline in outlines.items()
            if name not in drawn.excluded
        }
        # A video asks for the same again and again, and a mosaic's would be too large to keep.
        self._shares = lru_cache(maxsize=4 * (len(outlines) + 1))(self._shares_of)

    def apply(self, estimate: Estimate) -> Estimate:
        (width, height), (drawn_width, drawn_height) = estimate.map.size, self.drawn.size
        if not same_shape(self.drawn.size, estimate.map.size):
            raise InputError(
                f"the picture is {width} x {height}, but the zones were drawn on "
                f"{drawn_width:g} x {drawn_height:g}, which is another shape"
            )
        cells, shape = estimate.map.cells, estimate.map.shape
        shares_of = self._shares if cells.size <= _MOST_REMEMBERED_CELLS else self._shares_of
        zones = {}
        for name, outline in self._counted.items():
            block, shares = shares_of(name, shape)
            count, low, high = estimate.part(partial(_sum_over, block, shares))
            area = self._square_metres(name, outline)
            zones[name] = ZoneCount(count, low, high, count / area if area else None)

        kept, marks = np.ones(shape, np.float32), estimate.marks
        block, shares = shares_of(None, shape)
        kept[block] *= 1 - shares
        if marks is not None:
            x, y = (marks * np.divide(self.drawn.size, estimate.map.size)).T
            marks = marks[~shapely.contains_xy(self._excluded, x, y)]
        return replace(estimate.masked(kept), marks=marks, zones=zones, outlines=self.drawn)

    def _shares_of(self, name: str | None, shape: tuple[int, int]) -> _Shares:
        scale = np.divide(shape[::-1], self.drawn.size)
        outline = self._excluded if name is None else self._counted[name]
        return _cell_shares(shapely.transform(outline, lambda points: points * scale), shape)


def _sum_over(block: tuple[slice, slice], shares: NDArray[np.float64], grid: NDArray[Any]) -> float:
    return float((grid[block] * shares).sum())


def _cell_shares(outline: BaseGeometry, shape: tuple[int, int]) -> _Shares:
    """Of an `outline` in units of cells. Only the cells along its edge need to be cut."""
    inside = shapely.intersection(shapely.make_valid(outline), shapely.box(0, 0, *shape[::-1]))
    polygons = [part for part in shapely.get_parts(shapely.get_parts(inside)) if part.area]
    if not polygons:
        return (slice(0), slice(0)), np.zeros((0, 0))
    shapely.prepare(inside := shapely.MultiPolygon(polygons))
    left, top = (math.floor(each) for each in inside.bounds[:2])
    right, bottom = (math.ceil(each) for each in inside.bounds[2:])
    rows, columns = np.ogrid[top:bottom, left:right]
    shares = shapely.contains_xy(inside, columns + 0.5, rows + 0.5).astype(np.float64)
    # Every point of the edge is within a quarter of a cell of one of these.
    along = shapely.get_coordinates(shapely.segmentize(inside.boundary, 0.5))
    near = (along[:, None] + [[-0.25, -0.25], [-0.25, 0.25], [0.25, -0.25], [0.25, 0.25]]) // 1
    edge = np.zeros(shares.shape, bool)
    x, y = near.reshape(-1, 2).astype(int).clip((left, top), (right - 1, bottom - 1)).T
    edge[y - top, x - left] = True
    y, x = np.add(np.argwhere(edge), (top, left)).T
    shares[edge] = shapely.area(shapely.intersection(shapely.box(x, y, x + 1, y + 1), inside))
    return (slice(top, bottom), slice(left, right)), shares.clip(0, 1)
