"""What a GIS opens: the count map as a GeoTIFF, and the marks as GeoJSON."""

import json
import os
from pathlib import Path

import numpy as np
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
    """A band of floats that sums to the count, then one for each class if there are several."""
    place = _place(estimate)
    (rows, columns), (width, height) = estimate.map.shape, estimate.map.size
    a, b, c, d, e, f = place.transform
    across, down = width / columns, height / rows
    grid = Affine(a * across, b * down, c, d * across, e * down, f)
    classes = zip(estimate.map.classes, estimate.map.layers, strict=False)
    bands = [("count in the cell", estimate.map.cells), *classes]
    profile = {"width": columns, "height": rows, "count": len(bands), "dtype": "float32"}
    # Through memory, so that a full disk is an error and not only a line in GDAL's log.
    with rasterio.MemoryFile() as memory, atomic_file(Path(path)) as scratch:
        with memory.open(
            "GTiff", crs=place.crs, transform=grid, compress="deflate", **profile
        ) as file:
            for band, (name, cells) in enumerate(bands, start=1):
                file.write(cells, band)
                file.set_band_description(band, name)
        scratch.write_bytes(memory.read())


def write_marks(estimate: Estimate, path: str | os.PathLike[str]) -> None:
    """A point for each mark, in longitude and latitude, with its pixel and its class."""
    place, kinds = _place(estimate), estimate.classes or {"": estimate}
    pixels = np.concatenate([each.points for each in kinds.values()])
    classes = [{"class": name} if name else {} for name in kinds for _ in kinds[name].points]
    places = reprojected(place.to_map(pixels), place.crs, LONGITUDE_LATITUDE).round(_DECIMALS)
    features = ",\n".join(
        json.dumps(
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": point.tolist()},
                "properties": dict(zip("xy", pixel.round(1).tolist(), strict=True)) | kind,
            }
        )
        for point, pixel, kind in zip(places, pixels, classes, strict=True)
    )
    write_text(Path(path), f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n')


def _place(estimate: Estimate) -> Georeference:
    if estimate.georeference is None:
        raise InputError(f"{estimate.path or 'the photo'}: a map needs a georeferenced TIFF")
    return estimate.georeference
