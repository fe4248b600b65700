"""Counts and densities per zone: each cell of the map is shared out by area."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from roughcount.analysis.density import Plan, has_plan
from roughcount.core.drawing import Outlines
from roughcount.core.estimate import Estimate
from roughcount.core.findings import ZoneCount
from roughcount.core.ground import Ground
from roughcount.core.interval import Measure
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones

# 1920 x 1088 is the same camera as 1920 x 1080.
_SHAPE_TOLERANCE = 0.015
_MOST_REMEMBERED_CELLS = 200_000

_Shares = tuple[tuple[slice, slice], NDArray[np.float64]]
"""The block of cells that a shape reaches, and how much of each it covers."""


class Area(NamedTuple):
    """The part of a zone that its density is of."""

    outline: BaseGeometry
    """In the pixels that the zones were drawn on."""
    m2: float | None
    too_far: bool = False
    """Some of the zone was left out."""


def same_shape(drawn: tuple[float, float], picture: tuple[float, float]) -> bool:
    return abs(picture[0] / picture[1] * drawn[1] / drawn[0] - 1) <= _SHAPE_TOLERANCE


def areas(zones: Zones) -> Mapping[str, Area]:
    """Of each zone that is not excluded."""
    return _in_pixels(zones, zones.fitted_ground).areas


class Zoning:
    def __init__(self, zones: "Zones | MapZones") -> None:
        self._zones = zones
        self._hidden = frozenset(name for name, zone in zones.zones.items() if zone.exclude)
        on_picture = isinstance(zones, Zones) and _in_pixels(zones, zones.fitted_ground)
        self._on_picture = on_picture or None

    def apply(self, estimate: Estimate) -> Estimate:
        """The estimate without its excluded zones, and with what each other zone holds."""
        if not estimate.counted:
            unknown = ZoneCount(math.nan, math.nan, math.nan)
            zones = {name: unknown for name in self._zones.zones if name not in self._hidden}
            drawn = self._on_picture.drawn if self._on_picture else None
            return replace(estimate, zones=zones, outlines=drawn)
        try:
            return self._placed(estimate).apply(estimate)
        except InputError as error:
            raise InputError(f"{estimate.path or 'the photo'}: {error}") from None

    def _placed(self, estimate: Estimate) -> "Placed":
        if not isinstance(self._zones, Zones):
            return self._on_map(self._zones, estimate)
        if (place := estimate.georeference) and not self._zones.ground:
            across, down = np.multiply(place.metres, estimate.map.size) / self._zones.size
            return _in_pixels(self._zones, Ground.from_above(self._zones.size, (across, down)))
        assert self._on_picture
        return self._on_picture

    def _on_map(self, zones: "MapZones", estimate: Estimate) -> "Placed":
        if (place := estimate.georeference) is None:
            raise InputError("GeoJSON zones need a georeferenced TIFF")
        size = estimate.map.size
        outlines = {
            name: shapely.intersection(shapely.make_valid(outline), shapely.box(0, 0, *size))
            for name, outline in zones.in_pixels(place).items()
        }
        if not any(outline.area for outline in outlines.values()):
            raise InputError("none of the zones lies on it; GeoJSON has longitude before latitude")
        return cut_to_picture(outlines, self._hidden, size, Ground.from_above(size, place.metres))


def cut_to_picture(
    outlines: Mapping[str, BaseGeometry],
    excluded: frozenset[str],
    size: tuple[int, int],
    ground: Ground | None = None,
) -> "Placed":
    """Zones that were drawn elsewhere. What is left of each may be in pieces, or nothing."""
    rings, hidden = {}, set(excluded)
    for name, outline in outlines.items():
        for index, ring in enumerate(shapely.get_rings(shapely.get_parts(outline))):
            # A label drops the spaces that tell a zone's rings apart.
            rings[key := name + " " * index] = [
                (x, y) for x, y in shapely.get_coordinates(ring).tolist()
            ]
            hidden |= {key} if name in excluded else set()
    return Placed(outlines, Outlines(size, rings, frozenset(hidden), {}), ground, {})


def _in_pixels(zones: Zones, ground: Ground | None) -> "Placed":
    corners = {name: zone.points for name, zone in zones.zones.items()}
    lines = {name: line.points for name, line in zones.lines.items()}
    hidden = frozenset(name for name, zone in zones.zones.items() if zone.exclude)
    return Placed(
        {name: shapely.Polygon(points) for name, points in corners.items()},
        Outlines(zones.size, corners, hidden, lines),
        ground,
        {name: zone.area_m2 for name, zone in zones.zones.items()},
    )


class Placed:
    """Zones in pixels of a picture of the size that they are `drawn` on."""

    def __init__(
        self,
        outlines: Mapping[str, BaseGeometry],
        drawn: Outlines,
        ground: Ground | None,
        typed_areas: Mapping[str, float | None],
    ) -> None:
        self.drawn, self._ground = drawn, ground
        self._excluded = shapely.union_all([outlines[n] for n in outlines if n in drawn.excluded])
        self._counted = {
            name: outline.difference(self._excluded)
            for name, outline in outlines.items()
            if name not in drawn.excluded
        }
        self.areas = {n: self._area(x, typed_areas.get(n)) for n, x in self._counted.items()}
        # A video asks for the same again and again, and a mosaic's would be too large to keep.
        self._grids = lru_cache(maxsize=4)(self._grid)

    def apply(self, estimate: Estimate) -> Estimate:
        (width, height), (drawn_width, drawn_height) = estimate.map.size, self.drawn.size
        if not same_shape(self.drawn.size, estimate.map.size):
            raise InputError(
                f"the picture is {width} x {height}, but the zones were drawn on "
                f"{drawn_width:g} x {drawn_height:g}, which is another shape"
            )
        grid = self._grid_of(estimate)
        zones = self._counts(grid, estimate, None)
        if (marks := estimate.marks) is not None:
            x, y = (marks * np.divide(self.drawn.size, estimate.map.size)).T
            marks = marks[~shapely.contains_xy(self._excluded, x, y)]
        estimate = estimate.masked(grid.kept)
        density = grid.plan.density(estimate) if grid.plan else None
        return replace(estimate, marks=marks, zones=zones, outlines=self.drawn, density=density)

    def counts(
        self, estimate: Estimate, shares: NDArray[Any] | None = None
    ) -> dict[str, ZoneCount]:
        """What each zone holds, if only so much of each cell is counted."""
        return self._counts(self._grid_of(estimate), estimate, shares)

    def _counts(
        self, grid: "_Grid", estimate: Estimate, shares: NDArray[Any] | None
    ) -> dict[str, ZoneCount]:
        zones = {}
        for name, outline in self._counted.items():
            area = self.areas[name]
            near = grid.measure(area.outline, shares) if area.too_far else None
            zones[name] = count_in(estimate, grid.measure(outline, shares), area, near)
        return zones

    def _grid_of(self, estimate: Estimate) -> "_Grid":
        small = estimate.map.cells.size <= _MOST_REMEMBERED_CELLS
        return (self._grids if small else self._grid)(estimate.map.shape)

    def _area(self, outline: BaseGeometry, typed: float | None) -> Area:
        if typed or self._ground is None:
            return Area(outline, typed)
        near = outline.intersection(shapely.Polygon(self._ground.measured))
        seen = outline.intersection(shapely.box(0, 0, *self.drawn.size))
        m2 = shapely.transform(near, self._ground.to_metres).area
        return Area(near, m2 or None, near.area < 0.999 * seen.area)

    def _grid(self, shape: tuple[int, int]) -> "_Grid":
        return _Grid(self.drawn.size, shape, self._excluded, self._ground)


class _Grid:
    """What the zones come to on count maps of one `shape`."""

    def __init__(
        self,
        size: tuple[float, float],
        shape: tuple[int, int],
        excluded: BaseGeometry,
        ground: Ground | None,
    ) -> None:
        self._scale, self._shape = np.divide(shape[::-1], size), shape
        small = math.prod(shape) <= _MOST_REMEMBERED_CELLS
        self._remembered = lru_cache(maxsize=None if small else 0)(self._shares)
        self.kept = 1 - self._covered(excluded)
        self.plan = None
        if ground and has_plan(ground):
            near = self._covered(shapely.Polygon(ground.measured)) > 0.5
            self.plan = Plan(ground, self.kept, near) if near.any() else None

    def measure(self, outline: BaseGeometry, weights: NDArray[Any] | None) -> Measure:
        block, shares = self._remembered(outline)
        shares = shares if weights is None else shares * weights[block]
        return lambda grid: float((grid[block] * shares).sum())

    def _covered(self, outline: BaseGeometry) -> NDArray[np.float32]:
        block, shares = self._shares(outline)
        (covered := np.zeros(self._shape, np.float32))[block] = shares
        return covered

    def _shares(self, outline: BaseGeometry) -> _Shares:
        return _cell_shares(shapely.transform(outline, lambda xy: xy * self._scale), self._shape)


def count_in(
    estimate: Estimate, part: Measure, area: Area | None = None, near: Measure | None = None
) -> ZoneCount:
    """What a `part` of the picture holds. Its density is of the `near` part, if that is less."""
    count = estimate.part(part)
    classes = {name: count_in(each, part, area, near) for name, each in estimate.classes.items()}
    found = ZoneCount(*count, too_far=bool(area and area.too_far), classes=classes or None)
    return found.over(area.m2, estimate.part(near) if near else count) if area else found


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
