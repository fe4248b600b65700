"""Counting the TIFFs that are not just photos: those on a map, and those too large to open."""

import math
from dataclasses import replace
from pathlib import Path

from PIL import Image

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.georeference import Georeference
from roughcount.counting.card import Card
from roughcount.counting.model import Model
from roughcount.counting.rescaling import choose_scale, count_at_scale, kept_factor
from roughcount.counting.scale import Scale
from roughcount.counting.windows import count_in_windows, nothing_to_see, without_uncovered
from roughcount.errors import InputError
from roughcount.inputs.decoders import MAX_PIXELS
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.georeference import georeference_of
from roughcount.inputs.photos import PhotoFile, Size, opened
from roughcount.inputs.rasters import Raster
from roughcount.progress import Progress

# Without a scale to go by, a map up to this size is counted like a photo.
_PHOTO_PIXELS = 2048**2
_MOST_FITTED = 64_000_000
_MOST_ENLARGEMENT = 4


def is_mosaic(source: PhotoFile) -> bool:
    with opened(source) as (picture, _):
        return isinstance(picture, Raster) and (
            math.prod(picture.size) > MAX_PIXELS or georeference_of(picture) is not None
        )


def count_mosaic(
    model: Model, source: PhotoFile, progress: Progress, scale: Scale | None = None
) -> Estimate:
    name = "the photo" if isinstance(source, bytes) else str(source)
    with opened(source) as (raster, _):
        assert isinstance(raster, Raster)
        place = georeference_of(raster)
        factor = _factor(model.card, raster.size, place, scale)
        if factor is None:
            step = math.ceil(math.sqrt(math.prod(raster.size) / _MOST_FITTED))
            image, covered = raster.read_covered((0, 0, *raster.size), step)
            try:
                estimate = _as_photo(model, image, covered, scale)
            except InputError as error:
                raise InputError(f"{name}: {error}") from error
            estimate = replace(estimate, map=CountMap(estimate.map.cells, raster.size))
        elif place and max(factor) > _MOST_ENLARGEMENT:
            raise InputError(
                f"{name}: at {place.resolution:.3g} m a pixel, it is {max(factor):.0f} times as "
                "coarse as this model needs"
            )
        else:
            stage = f"Counting {Path(name).name}"
            estimate = count_in_windows(model, raster, factor, progress, stage)
    return replace(estimate, georeference=place)


def _factor(
    card: Card, size: Size, place: Georeference | None, scale: Scale | None
) -> tuple[float, float] | None:
    """The model's pixels for each of the raster's, across and down. None counts it as a photo."""
    if scale == "fit":
        return None
    if place and (wanted := card.preprocessing.metres_per_pixel):
        return place.metres[0] / wanted, place.metres[1] / wanted
    if scale is None and math.prod(size) <= _PHOTO_PIXELS:
        return None
    # In longitude and latitude, pixels are seldom square.
    across, down = place.metres if place else (1, 1)
    kept = kept_factor(card)
    return kept[0] * math.sqrt(across / down), kept[1] * math.sqrt(down / across)


def _as_photo(
    model: Model, image: Image.Image, covered: Image.Image | None, scale: Scale | None
) -> Estimate:
    if is_blackout(image):
        return nothing_to_see(image.size, model.name)
    scale = choose_scale(model.card, image, image.size, scale)
    estimate = count_at_scale(model, image, image.size, scale)
    return replace(estimate, map=without_uncovered(estimate.map, covered), marks=None)
