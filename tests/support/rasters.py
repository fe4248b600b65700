"""TIFF files as GIS programs write them."""

import numpy as np
import rasterio
from affine import Affine

CRS = "EPSG:32610"
WEST, NORTH = 560_000, 4_100_000


def write_tiff(path, pixels, metres=0.02, descriptions=None, mask=None, **options):
    """`pixels` is (height, width) or (height, width, bands), and each is `metres` wide."""
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    profile = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"crs": CRS, "transform": Affine(metres, 0, WEST, 0, -metres, NORTH)}
    with rasterio.open(path, "w", "GTiff", dtype=bands.dtype, **profile, **place | options) as file:
        file.write(bands)
        if descriptions:
            file.descriptions = descriptions
        if mask is not None:
            file.write_mask(mask)
    return path
