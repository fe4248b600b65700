"""A photo made ready for a model: decoded at its working size, or with the scale to keep."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.georeference import Georeference
from roughcount.counting.card import Card
from roughcount.counting.mosaic import Picture
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.scale import Scale, with_area_of
from roughcount.errors import InputError, ScaleError
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.photos import PhotoFile, PhotoSource, Size, open_photo, opened, rereadable
from roughcount.inputs.photos.decoders import MAX_PIXELS
from roughcount.inputs.photos.tiff_tags import begins_as_tiff

Framing: TypeAlias = Scale | Literal["whole"]
"""How a picture is counted: at one of the scales that a user may ask for, or as it comes."""

# Without a scale to go by, a map up to this size is counted like a photo.
_PHOTO_PIXELS = 2048**2
_MOST_FITTED = 64_000_000
_MOST_ENLARGEMENT = 4
_SCALE_ADVICE = (
    "Give --scale keep if things are as many pixels across as in the taught photos, or "
    "--scale fit if it is such a view at another resolution."
)


@dataclass(frozen=True, eq=False)
class View:
    """It has `pixels` to be counted in one piece, is `seen` in windows, or shows nothing."""

    source: PhotoSource
    """Where closer looks come from."""
    size: Size
    """Of the upright picture."""
    framing: Framing = "whole"
    pixels: Pixels | None = None
    seen: tuple[float, float] | None = None
    """The size that the whole picture would have in the model's pixels."""
    raster: PhotoFile | None = None
    """The file, if its windows are decoded one by one."""
    covered: Image.Image | None = None
    """A mask of the ground for which there is data."""
    georeference: Georeference | None = None
    first: Prediction | None = None
    """The first pass, if that was made together with other photos'."""
    wanted: NDArray[np.bool_] | None = None
    """On any grid over the picture, the parts that are worth zooming into. Else all are."""

    @property
    def blackout(self) -> bool:
        return self.pixels is None and self.seen is None

    @contextmanager
    def picture(self) -> Iterator[Picture]:
        """To read windows from."""
        assert self.seen is not None
        if self.raster is None:
            least = math.ceil(self.seen[0]), math.ceil(self.seen[1])
            yield open_photo(self.source, lambda _: least).image
        else:
            with opened(self.raster) as (raster, _):
                yield raster


def read_view(card: Card, photo: PhotoSource, scale: Framing | None = None) -> View:
    """Raises `InputError` if the photo cannot be read, or only its user can know its `scale`."""
    photo = rereadable(photo)
    if isinstance(photo, str | os.PathLike | bytes) and begins_as_tiff(photo):
        return _read_tiff(card, photo, scale) or _read_photo(card, photo, scale)
    return _read_photo(card, photo, scale)


def _read_photo(card: Card, photo: PhotoSource, scale: Framing | None) -> View:
    pixels, size = card.preprocessing.read(photo)
    # Enlarged noise is no longer noise.
    enlarged = len(pixels) > 1.2 * size[1]
    if is_blackout(open_photo(photo).image if enlarged else Image.fromarray(pixels)):
        return View(photo, size)
    if card.preprocessing.factor:
        return _at_factor(card.preprocessing, View(photo, size, scale or "keep", pixels))
    framing = _framing(card, photo, size, scale)
    if framing == "keep":
        across, down = _kept_factor(card)
        return View(photo, size, framing, seen=(size[0] * across, size[1] * down))
    if framing == "fit" and card.scale:
        fitted = with_area_of(size, card.scale.size)
        photo = open_photo(photo, lambda _: fitted).image.resize(fitted, Image.Resampling.LANCZOS)
        pixels, _ = card.preprocessing.read(photo)
    return View(photo, size, framing, pixels)


def _at_factor(preprocessing: Preprocessing, view: View) -> View:
    """Things are as many pixels across as in the taught photos, unless it is to be fitted."""
    assert preprocessing.factor is not None
    area, factor = math.prod(view.size), preprocessing.factor
    if view.framing == "fit":
        factor = math.sqrt(preprocessing.min_pixels / area)
    if area * factor**2 > preprocessing.max_pixels:
        return replace(view, pixels=None, seen=(view.size[0] * factor, view.size[1] * factor))
    if view.framing == "fit":
        return replace(view, pixels=preprocessing.derive(factor=factor).read(view.source)[0])
    return view


def _framing(card: Card, photo: PhotoSource, size: Size, asked: Framing | None) -> Framing:
    taught = card.scale
    if taught is None or (asked != "keep" and taught.is_usual(size)):
        return "keep" if asked == "keep" else "whole"
    if asked:
        return "whole" if size == taught.size else asked
    # Only a model that knows people of every size zooms.
    any_scale = card.preprocessing.zooms
    if (found := taught.recognise(photo, any_scale)) or any_scale:
        return found or "whole"
    name = f"{os.fspath(photo)}: " if isinstance(photo, str | os.PathLike) else ""
    raise ScaleError(
        f"{name}the model was taught on {taught.size[0]} x {taught.size[1]} pixels, and this "
        f"picture has {size[0]} x {size[1]}.",
        _SCALE_ADVICE,
    )


def _kept_factor(card: Card) -> tuple[float, float]:
    """The model's pixels for each of a picture's, across and down, at the scale it was taught."""
    if card.scale is None:
        return (card.preprocessing.factor or 1.0,) * 2
    size = card.scale.size
    seen = card.preprocessing.input_size(size)
    if card.preprocessing.zooms and seen[0] < size[0]:
        return 1.0, 1.0  # It zoomed into those photos wherever reducing them had lost people.
    return seen[0] / size[0], seen[1] / size[1]


def _read_tiff(card: Card, file: PhotoFile, scale: Framing | None) -> View | None:
    """`None` if it is just a photo: not on a map, and not too large to open."""
    # GDAL takes time to load, which other photos need not wait for.
    from roughcount.inputs.photos.georeference import georeference_of

    name = "the photo" if isinstance(file, bytes) else str(file)
    with opened(file) as (raster, _):
        if isinstance(raster, Image.Image):
            return None
        size, place = raster.size, georeference_of(raster)
        if place is None and math.prod(size) <= MAX_PIXELS:
            return None
        if factor := _raster_factor(card, size, place, scale):
            if place and max(factor) > _MOST_ENLARGEMENT:
                raise InputError(
                    f"{name}: at {place.resolution:.3g} m a pixel, it is {max(factor):.0f} times "
                    "as coarse as this model needs"
                )
            seen = size[0] * factor[0], size[1] * factor[1]
            return View(file, size, "keep", seen=seen, raster=file, georeference=place)
        step = math.ceil(math.sqrt(math.prod(size) / _MOST_FITTED))
        image, covered = raster.read_covered((0, 0, *size), step)
    try:
        view = _read_photo(card, image, scale)
    except ScaleError as error:
        raise ScaleError(f"{name}: {error.cause}", _SCALE_ADVICE) from None
    return replace(view, size=size, covered=covered, georeference=place)


def _raster_factor(
    card: Card, size: Size, place: Georeference | None, scale: Framing | None
) -> tuple[float, float] | None:
    """The model's pixels for each of the raster's, across and down. None counts it as a photo."""
    if scale in ("fit", "whole"):
        return None
    if place and (wanted := card.preprocessing.metres_per_pixel):
        return place.metres[0] / wanted, place.metres[1] / wanted
    if scale is None and math.prod(size) <= _PHOTO_PIXELS:
        return None
    # In longitude and latitude, pixels are seldom square.
    across, down = place.metres if place else (1, 1)
    kept = _kept_factor(card)
    return kept[0] * math.sqrt(across / down), kept[1] * math.sqrt(down / across)
