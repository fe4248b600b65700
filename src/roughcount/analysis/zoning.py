"""Counts per zone: each cell of the map is shared out by area."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.core.drawing import Outlines
from roughcount.core.estimate import Estimate
from roughcount.core.findings import ZoneCount
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones

# 1920 x 1088 is the same camera as 1920 x 1080.
_SHAPE_TOLERANCE = 0.015


@dataclass(frozen=True)
class _Shares:
    """The cells that a shape touches, as flat indices, and how much of each it covers."""

    cells: NDArray[np.intp]
    shares: NDArray[np.float64]


class Zoning:
    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        outlines = {name: shapely.Polygon(zone.points) for name, zone in zones.zones.items()}
        self._excluded = shapely.union_all(
            [outlines[name] for name, zone in zones.zones.items() if zone.exclude]
        )
        self._counted = {
            name: outlines[name].difference(self._excluded)
            for name, zone in zones.zones.items()
            if not zone.exclude
        }
        self._drawn = Outlines(
            zones.size,
            {name: zone.points for name, zone in zones.zones.items()},
            frozenset(zones.zones.keys() - self._counted.keys()),
            {name: line.points for name, line in zones.lines.items()},
        )
        self._shares_on = lru_cache(maxsize=4)(self._compute_shares)

    def apply(self, estimate: Estimate) -> Estimate:
        """The estimate without its excluded zones, and with the count of each other zone."""
        if not estimate.counted:
            unknown = dict.fromkeys(self._counted, ZoneCount(math.nan, math.nan, math.nan))
            return replace(estimate, zones=unknown, outlines=self._drawn)
        (width, height), (drawn_width, drawn_height) = estimate.map.size, self._zones.size
        if abs(width / height * drawn_height / drawn_width - 1) > _SHAPE_TOLERANCE:
            raise InputError(
                f"{estimate.path or 'the photo'}: the picture is {width} x {height}, but the zones "
                f"were drawn on {drawn_width:g} x {drawn_height:g}, which is another shape"
            )
        cells = estimate.map.cells.ravel()
        excluded, counted = self._shares_on(estimate.map.shape)
        zones = {}
        for zone, part in counted.items():
            count, area = float(cells[part.cells] @ part.shares), self._zones.zones[zone].area_m2
            zones[zone] = ZoneCount(
                count, *estimate.part_range(count), count / area if area else None
            )

        kept = cells.copy()
        kept[excluded.cells] *= 1 - excluded.shares
        count_map = CountMap(kept.reshape(estimate.map.shape), estimate.map.size)
        return replace(estimate, map=count_map, zones=zones, outlines=self._drawn)

    def _compute_shares(self, shape: tuple[int, int]) -> tuple[_Shares, dict[str, _Shares]]:
        down, across = self._zones.size[1] / shape[0], self._zones.size[0] / shape[1]
        rows, columns = np.indices(shape).reshape(2, -1)
        boxes = shapely.box(
            columns * across, rows * down, (columns + 1) * across, (rows + 1) * down
        )
        tree = shapely.STRtree(boxes)

        def shares(outline: shapely.Geometry) -> _Shares:
            touched = tree.query(outline, predicate="intersects")
            areas = shapely.area(shapely.intersection(boxes[touched], outline))
            return _Shares(touched, (areas / (across * down)).clip(0, 1))

        return shares(self._excluded), {name: shares(each) for name, each in self._counted.items()}
