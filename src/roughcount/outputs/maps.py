"""What a GIS opens: the count map as a GeoTIFF, and the marks as GeoJSON."""

import json
import os
from pathlib import Path

import rasterio
from affine import Affine

from roughcount.core.estimate import Estimate
from roughcount.core.georeference import Georeference
from roughcount.errors import InputError
from roughcount.files import atomic_file, write_text
from roughcount.inputs.photos.georeference import LONGITUDE_LATITUDE, reprojected

# In degrees, about a millimetre.
_DECIMALS = 8


def write_density(estimate: Estimate, path: str | os.PathLike[str]) -> None:
    """One band of floats that sums to the count, in the picture's coordinate system."""
    place = _place(estimate)
    (rows, columns), (width, height) = estimate.map.shape, estimate.map.size
    a, b, c, d, e, f = place.transform
    across, down = width / columns, height / rows
    grid = Affine(a * across, b * down, c, d * across, e * down, f)
    profile = {"width": columns, "height": rows, "count": 1, "dtype": "float32"}
    # Through memory, so that a full disk is an error and not only a line in GDAL's log.
    with rasterio.MemoryFile() as memory, atomic_file(Path(path)) as scratch:
        with memory.open(
            "GTiff", crs=place.crs, transform=grid, compress="deflate", **profile
        ) as file:
            file.write(estimate.map.cells, 1)
            file.set_band_description(1, "count in the cell")
        scratch.write_bytes(memory.read())


def write_marks(estimate: Estimate, path: str | os.PathLike[str]) -> None:
    """A point for each mark, in longitude and latitude, with its pixel as `x` and `y`."""
    place, pixels = _place(estimate), estimate.points
    places = reprojected(place.to_map(pixels), place.crs, LONGITUDE_LATITUDE).round(_DECIMALS)
    features = ",\n".join(
        json.dumps(
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": point.tolist()},
                "properties": dict(zip("xy", pixel.round(1).tolist(), strict=True)),
            }
        )
        for point, pixel in zip(places, pixels, strict=True)
    )
    write_text(Path(path), f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n')


def _place(estimate: Estimate) -> Georeference:
    if estimate.georeference is None:
        raise InputError(f"{estimate.path or 'the photo'}: a map needs a georeferenced TIFF")
    return estimate.georeference
