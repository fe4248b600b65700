"""Pillow's decoders: which ones are used, how they are kept quiet, and where they need help."""

import ctypes
import logging
import warnings
from contextlib import suppress
from functools import cache
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError, _imaging

from roughcount.inputs.pixels import SENSOR_DEPTHS, Box, to_eight_bits

MAX_PIXELS = 500_000_000

# Commonest first: Pillow imports all its plug-ins on reaching one that it has not loaded.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
_OTHER_BYTE_ORDER = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}


def open_header(file: IO[bytes]) -> ImageFile.ImageFile:
    """Identify a picture by its content, without decoding it."""
    _configure_pillow()
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        _register_heif()
        return Image.open(file, formats=("HEIF",))
    if image.format == "TIFF":
        _silence_libtiff()
    return image


def decode(image: ImageFile.ImageFile, file: IO[bytes]) -> Image.Image:
    """The pixels of an image that `open_header` found in `file`."""
    if image.format == "TIFF" and _has_deep_planes(image):
        # Pillow would return noise for these, and no error.
        raise ValueError("16-bit colour in separate planes is not supported; save it interleaved")
    deep_colour = (
        image.format in ("PNG", "TIFF")
        and image.mode in ("RGB", "RGBA")
        and ";16" in _raw_mode(image.tile[0].args)
    )
    image.load()
    return _with_low_bytes(image, file) if deep_colour else image


def _has_deep_planes(image: Image.Image) -> bool:
    tags = image.getexif()
    return (
        len(image.getbands()) > 1
        and tags.get(ExifTags.Base.PlanarConfiguration) == 2
        and int(np.max(tags.get(ExifTags.Base.BitsPerSample, 8))) > 8
    )


def _with_low_bytes(image: Image.Image, file: IO[bytes]) -> Image.Image:
    """Restore a 16-bit colour picture that does not fill its 16 bits.

    Pillow keeps only the high byte of each sample, which leaves 12-bit data nearly black.
    Decoding again in the opposite byte order gives the low bytes.
    """
    high_byte_counts = np.reshape(image.histogram(), (-1, 256))[:3]
    if high_byte_counts[:, 2 ** (SENSOR_DEPTHS[-2] - 8) :].any():
        return image
    low = open_header(file)
    low_bands = slice(1, 2) if _raw_mode(low.tile[0].args) == "LA;16B" else slice(0, 3)
    low.tile = [tile._replace(args=_low_byte_args(tile.args)) for tile in low.tile]

    def samples(box: Box) -> NDArray[np.uint16]:
        values = np.asarray(image.crop(box))[..., :3].astype(np.uint16)
        values <<= 8
        values |= np.asarray(low.crop(box))[..., low_bands]
        return values

    restored = to_eight_bits("RGB", image.size, samples)
    if image.mode == "RGBA":
        restored.putalpha(image.getchannel("A"))
    return restored


def _raw_mode(args: tuple[object, ...] | str | None) -> str:
    return str(args[0] if isinstance(args, tuple) else args)


def _low_byte_args(args: tuple[object, ...] | str | None) -> tuple[object, ...] | str:
    mode = _raw_mode(args)
    # Grey with alpha has no opposite order, but its four bytes can be read as four channels.
    swapped = "RGBA" if mode == "LA;16B" else mode[:-4] + _OTHER_BYTE_ORDER[mode[-4:]]
    return (swapped, *args[1:]) if isinstance(args, tuple) else swapped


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


@cache
def _silence_libtiff() -> None:
    """libtiff prints its errors straight to the terminal; Pillow raises them as well."""
    # The symbol is out of reach where libtiff is linked statically, as on Windows.
    with suppress(OSError, AttributeError):
        ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)
