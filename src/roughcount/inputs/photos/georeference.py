"""Reading a raster's place on Earth, and moving points between coordinate systems."""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import warp

from roughcount.core.georeference import Georeference
from roughcount.errors import InputError
from roughcount.inputs.photos import opened, orientation_in
from roughcount.inputs.photos.rasters import Raster

LONGITUDE_LATITUDE = "OGC:CRS84"


def georeference_of(raster: Raster) -> Georeference | None:
    dataset = raster.dataset
    placed = dataset.crs and not (dataset.transform.is_identity or dataset.transform.is_degenerate)
    if placed and orientation_in(raster.tags) == 1:
        # A site's own grid has no place on Earth.
        with suppress(InputError):
            place = Georeference(dataset.crs.to_wkt(), tuple(dataset.transform)[:6], (1, 1))
            return replace(place, metres=_pixel_on_the_ground(place, raster.size))
    return None


def ground_resolution(path: str | os.PathLike[str]) -> float | None:
    """The metres that a pixel of a GeoTIFF covers. Other photos do not say."""
    with opened(path) as (picture, _):
        place = georeference_of(picture) if isinstance(picture, Raster) else None
    return place.resolution if place else None


def reprojected(points: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64]:
    """`points` (n, 2), east first, in another coordinate system."""
    try:
        with rasterio.Env():
            moved = np.column_stack(warp.transform(source, target, points[:, 0], points[:, 1]))
    except Exception as error:  # rasterio does not export the classes of GDAL's errors.
        raise InputError(f"the coordinates cannot be converted ({error})") from error
    if not np.isfinite(moved).all():
        raise InputError("the coordinates lie outside what their system covers")
    return moved


def _pixel_on_the_ground(place: Georeference, size: tuple[int, int]) -> tuple[float, float]:
    """Measured, since a map's unit may be feet or degrees, and Web Mercator's metre is none."""
    corners = place.to_map(np.divide(size, 2) + 100 * np.array([[0, 0], [1, 0], [0, 1]]))
    longitude, latitude = reprojected(corners, place.crs, LONGITUDE_LATITUDE)[0]
    local = f"+proj=tmerc +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    centre, *steps = reprojected(corners, place.crs, local)
    across, down = np.linalg.norm(np.subtract(steps, centre), axis=1) / 100
    return float(across), float(down)
