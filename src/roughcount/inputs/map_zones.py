"""Zones from GeoJSON: polygons on the ground, for any georeferenced picture that shows them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Env
from rasterio.crs import CRS
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from roughcount.core.georeference import Georeference
from roughcount.errors import InputError
from roughcount.inputs.photos.georeference import LONGITUDE_LATITUDE, reprojected
from roughcount.inputs.zones import MOST_ZONES, Line

_NAME_KEYS = ("name", "zone", "label", "title", "id")


@dataclass(frozen=True)
class MapZone:
    outline: str
    """As WKT."""
    exclude: bool


@dataclass(frozen=True)
class MapZones:
    zones: dict[str, MapZone]
    crs: str | None
    """Without one, coordinates are in the picture's own system."""
    notes: tuple[str, ...] = ()
    has_peak: ClassVar[bool] = True
    ground: ClassVar[None] = None
    lines: ClassVar[dict[str, Line]] = {}
    size: ClassVar[tuple[float, float]] = (1, 1)

    def has_area(self, name: str) -> bool:
        return True

    def in_pixels(self, place: Georeference) -> dict[str, BaseGeometry]:
        def moved(points: NDArray[np.float64]) -> NDArray[np.float64]:
            return place.to_pixels(reprojected(points, self.crs, place.crs) if self.crs else points)

        return {
            name: shapely.transform(shapely.from_wkt(zone.outline), moved)
            for name, zone in self.zones.items()
        }


def map_zones(content: dict[str, Any], name: str) -> MapZones:
    """Features of one name are one zone. Messages call the file `name`."""
    features = content.get("features", [content])
    if not (isinstance(features, list) and 0 < len(features) <= MOST_ZONES):
        raise InputError(f"{name}: it needs from 1 to {MOST_ZONES:,} polygons")
    parts: dict[tuple[str, bool], list[BaseGeometry]] = {}
    notes = []
    for number, feature in enumerate(features, start=1):
        try:
            title, exclude, outline = _zone(feature, f"zone {number}")
        except (
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
            shapely.errors.ShapelyError,
        ) as error:
            raise InputError(f"{name}: feature {number} is no usable polygon ({error})") from error
        if outline.is_empty:  # QGIS leaves such a feature when its shape is deleted.
            notes.append(f"{name}: feature {number} ({title}) has no geometry, and is skipped.")
            continue
        if (title, not exclude) in parts:
            raise InputError(f"{name}: only some of the features called {title!r} are excluded")
        parts.setdefault((title, exclude), []).append(outline)
    if not parts:
        raise InputError(f"{name}: no feature has a geometry")
    zones = {
        title: MapZone(shapely.union_all(outlines).wkt, exclude)
        for (title, exclude), outlines in parts.items()
    }
    everything = [outline for outlines in parts.values() for outline in outlines]
    return MapZones(zones, _system(content, shapely.total_bounds(everything), name), tuple(notes))


def _zone(feature: Any, unnamed: str) -> tuple[str, bool, BaseGeometry]:
    geometry = feature.get("geometry", None if feature.get("type") == "Feature" else feature)
    outline = shapely.force_2d(shape(geometry)) if geometry else shapely.Polygon()
    if outline.geom_type not in ("Polygon", "MultiPolygon") and not outline.is_empty:
        raise ValueError(f"it is a {outline.geom_type}")
    if not outline.is_valid:
        raise ValueError(shapely.is_valid_reason(outline))
    given = {"id": feature.get("id"), **(feature.get("properties") or {})}
    properties = {key.lower(): value for key, value in given.items() if value not in (None, "")}
    title = next((str(properties[key]) for key in _NAME_KEYS if key in properties), unnamed)
    exclude = str(properties.get("exclude", False)).lower()
    if exclude not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError(f'"exclude" must be true or false, not {exclude!r}')
    return title, exclude in ("true", "yes", "1"), outline


def _system(content: dict[str, Any], bounds: NDArray[np.float64], name: str) -> str | None:
    """The standard says longitude and latitude, but GIS programs also write other systems."""
    if not content.get("crs"):
        return LONGITUDE_LATITUDE if np.abs(bounds).max() <= 360 else None
    try:
        # Only by its code, as in urn:ogc:def:crs:EPSG::32610. GDAL would also open an address.
        authority, *_, code = content["crs"]["properties"]["name"].rpartition("crs:")[2].split(":")
        with Env():
            return str(CRS.from_authority(authority.upper(), code).to_wkt())
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f'{name}: its "crs" is not a known coordinate system') from error
