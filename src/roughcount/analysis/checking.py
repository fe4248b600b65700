"""A count that someone has checked mark by mark. It has no range, and owes nothing to a model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from roughcount.analysis.zoning import Zoning
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.core.georeference import Georeference
from roughcount.core.interval import Interval
from roughcount.inputs.zones import Zone, Zones

_MOST_CELLS = 256

Marks = Sequence[tuple[float, float]]


def counted_marks(marks: Marks, size: tuple[int, int], zones: Zones | None) -> NDArray[np.float64]:
    """(n, 2): the marks that lie in no excluded zone."""
    points = np.array(marks, float).reshape(-1, 2)
    if zones:
        for zone in (each for each in zones.zones.values() if each.exclude):
            points = points[~_inside(points * zones.size / size, zone)]
    return points


def with_marks(estimate: Estimate, marks: Marks, zones: Zones | None) -> Estimate:
    """The estimate with these marks, and with a map that holds one for each of them."""
    points = counted_marks(marks, estimate.map.size, zones)
    count_map = _map_of(points, estimate.map.size, estimate.map.shape)
    return replace(estimate, map=count_map, marks=points, interval=Interval(), density=None)


def checked_record(
    marks: Marks, size: tuple[int, int], zones: Zones | None, place: Georeference | None = None
) -> Record:
    points = counted_marks(marks, size, zones)
    record: Record = _exactly(len(points)) | {"checked": True}
    if zones:
        shape = tuple(math.ceil(_MOST_CELLS * side / max(size)) for side in size[::-1])
        zoned = Zoning(zones).apply(Estimate(_map_of(points, size, shape), georeference=place))
        record |= zoned.peak.to_dict() if zoned.peak else {}
        for name, zone in zoned.zones.items():
            # A cell on a zone's edge is shared out by area, but a mark is inside or not.
            count = int(_inside(points * zones.size / size, zones.zones[name]).sum())
            per_m2 = count / zone.area_m2 if zone.area_m2 and not zone.too_far else zone.per_m2
            exact = replace(zone, per_m2=per_m2, per_m2_low=per_m2, per_m2_high=per_m2)
            record.setdefault("zones", {})[name] = exact.to_dict() | _exactly(count)
    return record


def _map_of(points: NDArray[np.float64], size: tuple[int, int], shape: Sequence[int]) -> CountMap:
    cells = np.histogram2d(points[:, 1], points[:, 0], shape, [(0, size[1]), (0, size[0])])[0]
    return CountMap(cells.astype(np.float32), size)


def _inside(points: NDArray[np.float64], zone: Zone) -> NDArray[np.bool_]:
    # A mark on the edge between two zones goes to one of them.
    x, y = (points + np.array([1e-6, 2e-6])).T
    return np.asarray(shapely.contains_xy(shapely.Polygon(zone.points), x, y))


def _exactly(count: int) -> Record:
    return {"count": count, "low": count, "high": count}
