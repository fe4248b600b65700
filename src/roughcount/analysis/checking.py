"""A count that someone has checked mark by mark. It has no range, and owes nothing to a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.core.interval import Interval
from roughcount.inputs.zones import Zone, Zones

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
    size = estimate.map.size
    points = counted_marks(marks, size, zones)
    bounds = [(0, size[1]), (0, size[0])]
    cells = np.histogram2d(points[:, 1], points[:, 0], estimate.map.shape, bounds)[0]
    count_map = CountMap(cells.astype(np.float32), size)
    return replace(estimate, map=count_map, marks=points, interval=Interval())


def checked_record(marks: Marks, size: tuple[int, int], zones: Zones | None) -> Record:
    points = counted_marks(marks, size, zones)
    record: Record = _exactly(len(points)) | {"checked": True}
    if zones:
        for name, zone in zones.zones.items():
            if not zone.exclude:
                count = int(_inside(points * zones.size / size, zone).sum())
                density = {"per_m2": float(f"{count / zone.area_m2:.4g}")} if zone.area_m2 else {}
                record.setdefault("zones", {})[name] = _exactly(count) | density
    return record


def _inside(points: NDArray[np.float64], zone: Zone) -> NDArray[np.bool_]:
    # A mark on the edge between two zones goes to one of them.
    x, y = (points + np.array([1e-6, 2e-6])).T
    return np.asarray(shapely.contains_xy(shapely.Polygon(zone.points), x, y))


def _exactly(count: int) -> Record:
    return {"count": count, "low": count, "high": count}
