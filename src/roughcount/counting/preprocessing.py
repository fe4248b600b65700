"""The size at which a model looks at a photo."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, PositiveFloat, PositiveInt

from roughcount.counting.part import Part
from roughcount.inputs.photos import PhotoSource, open_photo

Pixels = NDArray[np.uint8]


class Preprocessing(Part):
    """Part of a model's card. Colour normalisation is inside the model's graph."""

    min_pixels: PositiveInt = Field(description="Smaller photos are enlarged towards this area.")
    max_pixels: PositiveInt = Field(description="Larger photos are reduced to this area.")
    max_enlargement: PositiveFloat = 2.0
    multiple: PositiveInt = Field(description="Each side is rounded to a multiple of this.")
    tiled: bool = Field(
        default=False, description="The graph takes squares with sides of `multiple`."
    )
    fixed_sides: tuple[PositiveInt, PositiveInt] | None = Field(
        default=None, description="Long and short side for every photo, in place of the areas."
    )
    tile_capacity: PositiveFloat | None = Field(
        default=None, description="A tile that counts this many is cut in four and counted again."
    )
    zooms: bool = Field(
        default=False, description="Crowded parts of a reduced photo are counted again, larger."
    )
    glance: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="A first pass has this share of the area. Only small heads get the second.",
    )
    dewarps: bool = Field(
        default=False, description="A round picture is also counted as a fisheye's panorama."
    )
    factor: PositiveFloat | None = Field(
        default=None,
        description="Every photo is resized by this, and counted in windows above `max_pixels`. "
        "`min_pixels` is then the area to which it may be fitted instead.",
    )
    metres_per_pixel: PositiveFloat | None = Field(
        default=None, description="A georeferenced raster is resized to this ground resolution."
    )

    def scale(self, size: tuple[int, int]) -> float:
        """The factor by which a photo of `size` (width, height) is resized, before rounding."""
        area = size[0] * size[1]
        if self.factor:
            return min(self.factor, math.sqrt(self.max_pixels / area))
        wanted = min(max(area, self.min_pixels), self.max_pixels)
        return min(math.sqrt(wanted / area), self.max_enlargement)

    def at_area(self, share: float) -> "Preprocessing":
        """The same, with the areas multiplied by `share`."""
        areas = {"min_pixels": self.min_pixels, "max_pixels": self.max_pixels}
        return self.model_copy(update={name: math.ceil(share * n) for name, n in areas.items()})

    def input_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The (width, height) that a photo of `size` is resized to."""
        if self.fixed_sides:
            long, short = self.fixed_sides
        else:
            steps = self.scale(size) / self.multiple
            across = max(1, round(min(size) * steps))
            # Rounding a sliver's short side up must not multiply the work.
            most = 2 * self.max_pixels // (across * self.multiple**2)
            along = max(1, min(round(max(size) * steps), most))
            long, short = along * self.multiple, across * self.multiple
        return (long, short) if size[0] >= size[1] else (short, long)

    def read(self, source: PhotoSource) -> tuple[Pixels, tuple[int, int]]:
        """The model's view (height, width, 3; RGB) and the photo's own upright size."""
        photo = open_photo(source, at_least=self.input_size)
        view = photo.image.resize(self.input_size(photo.size), Image.Resampling.BICUBIC)
        return np.array(view), photo.size
