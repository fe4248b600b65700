"""Which library reads which picture, and how each is kept quiet."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias

from PIL import Image, UnidentifiedImageError

from roughcount.inputs.photos.tiff_tags import is_tiff

if TYPE_CHECKING:
    from roughcount.inputs.photos.rasters import Raster

MAX_PIXELS = 500_000_000

Undecoded: TypeAlias = "Image.Image | Raster"

# Commonest first: Pillow imports all its plug-ins on reaching one that it has not loaded.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000")
_PNG_DEPTH_OFFSET = 24


@contextmanager
def open_picture(file: IO[bytes], path: Path | None) -> Iterator[tuple[Undecoded, Image.Exif]]:
    """A picture and its EXIF data, identified by content and not yet decoded."""
    _configure_pillow()
    image = None if is_tiff(file) else _open_header(file)
    if image and not (image.format == "PNG" and _png_depth(file) == 16):
        yield image, exif_of(image)
        return
    # Pillow keeps only the high byte of 16-bit colour. GDAL is slow to load, so it waits till now.
    from roughcount.inputs.photos.rasters import open_raster

    with open_raster(file, path) as raster:
        yield raster, exif_of(image) if image else raster.tags


def photo_format(path: Path) -> str | None:
    """Pillow's name for the kind of photo that a file begins as."""
    with path.open("rb") as file, suppress(Exception):
        return "TIFF" if is_tiff(file) else _open_header(file).format
    return None


def _open_header(file: IO[bytes]) -> Image.Image:
    _configure_pillow()
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        _register_heif()
        return Image.open(file, formats=("HEIF",))


def exif_of(image: Image.Image) -> Image.Exif:
    # Damaged metadata is no reason to refuse a photo, and fails in many ways.
    with suppress(Exception):
        # Not `image.getexif()`, which decodes a whole PNG to look for data after the pixels.
        return Image.Image.getexif(image)
    return Image.Exif()


def _png_depth(file: IO[bytes]) -> int:
    file.seek(_PNG_DEPTH_OFFSET)
    return file.read(1)[0]


@cache
def _configure_pillow() -> None:
    # These settings are made once for the process: changing and restoring them around each
    # photo would not be thread-safe.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    # Complaints about damaged metadata, which has no bearing on a count.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")
    logging.getLogger("PIL").addHandler(logging.NullHandler())


@cache
def _register_heif() -> None:
    # Imported on demand, to keep it out of the start-up time of every other count.
    from pi_heif import register_heif_opener

    register_heif_opener()
