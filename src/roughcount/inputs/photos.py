"""Opening a photo of any format as an upright RGB picture."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from roughcount.errors import InputError
from roughcount.inputs.decoders import MAX_PIXELS, decode, open_header
from roughcount.inputs.pixels import to_plain
from roughcount.inputs.suffixes import RAW_SUFFIXES

PhotoSource: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[np.uint8]
Size: TypeAlias = tuple[int, int]

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_LAST_BYTES = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_PIXEL_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels; scale it down or cut it into parts"


@dataclass(frozen=True)
class Photo:
    """An upright RGB `image`, and the (width, height) of the upright photo at its full size."""

    image: Image.Image
    size: Size


def open_photo(source: PhotoSource, at_least: Callable[[Size], Size] | None = None) -> Photo:
    """Read a path, a PIL image, or an RGB uint8 array of shape (height, width, 3).

    `at_least` maps the full upright size to the size that the caller will resize to. The image
    may then come back smaller than the photo, but never smaller than that, which saves most of
    the time and memory of a large JPEG. The source is left as it was.

    Raises `InputError`, naming the file, unless the whole photo can be read.
    """
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        name = str(getattr(source, "filename", "") or "the image")
        with _explained(name):
            _refuse_raw(Path(name))
            _check_size(source.size, name)
            source.load()
            return _photo(source, None, at_least)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"a photo is a path, a PIL image or an RGB uint8 array, not {type(source).__name__}"
        )
    with _opened(Path(source)) as (image, file):
        return _photo(image, file, at_least)


def photo_size(path: str | os.PathLike[str]) -> Size:
    """The upright (width, height), from the header alone."""
    with _opened(Path(path)) as (image, _):
        return _turned(image.size, _orientation(image))


def photo_orientation(path: str | os.PathLike[str]) -> int:
    """The EXIF orientation (1 to 8) that turns the decoded pixels upright."""
    with _opened(Path(path)) as (image, _):
        return _orientation(image)


def check_photo(path: Path) -> Size:
    """Like `photo_size`, but a truncated file is an error too.

    A JPEG or PNG that ends as its format requires is not decoded.
    """
    with _opened(path) as (image, file):
        size = _turned(image.size, _orientation(image))
        if ending := _LAST_BYTES.get(image.format or ""):
            file.seek(-len(ending), os.SEEK_END)
            if file.read() == ending:
                return size
    return open_photo(path, lambda _: (64, 64)).size


def _photo(
    image: Image.Image, file: IO[bytes] | None, at_least: Callable[[Size], Size] | None
) -> Photo:
    orientation = _orientation(image)
    size = _turned(image.size, orientation)
    wanted = _turned(at_least(size) if at_least else size, orientation)
    wanted = max(1, wanted[0]), max(1, wanted[1])
    if file is not None and isinstance(image, ImageFile.ImageFile):
        if image.format in ("JPEG", "MPO"):
            image.draft(None, wanted)
        image = decode(image, file)
    plain = to_plain(image)
    spare = min(plain.width // wanted[0], plain.height // wanted[1])
    if spare >= 2:
        # A power of two, as in JPEG decoding, so that every format gives the same picture.
        plain = plain.reduce(1 << (spare.bit_length() - 1))
    if orientation in _TURNS:
        plain = plain.transpose(_TURNS[orientation])
    # The caller's own image is copied. One that was decoded here need not be.
    if (plain is image and file is None) or plain.mode != "RGB":
        plain = plain.convert("RGB")
    # Left in place, the EXIF data would turn the picture a second time.
    plain.info = {}
    return Photo(plain, size)


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":
        return 1  # Pillow turns a TIFF itself, and reports its upright size.
    # Damaged metadata is no reason to refuse a photo, and fails in many ways.
    with suppress(Exception):
        # Not `image.getexif()`, which decodes a whole PNG to look for data after the pixels.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        if value in _TURNS:
            return int(value)
    return 1


def _turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in _SIDEWAYS else size


def _from_array(array: NDArray[np.uint8]) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise InputError(
            "an array must be RGB, uint8 and of shape (height, width, 3); "
            f"this one is {array.dtype} and of shape {array.shape}"
        )
    _check_size((array.shape[1], array.shape[0]), "the array")
    return Image.fromarray(array)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ImageFile.ImageFile, IO[bytes]]]:
    with _explained(str(path)):
        _refuse_raw(path)
        if path.is_dir():
            raise InputError(f"{path}: this is a folder, not a photo")
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        with path.open("rb") as file:
            image = open_header(file)
            _check_size(image.size, str(path))
            yield image, file


def _refuse_raw(path: Path) -> None:
    # Pillow would open the file's thumbnail, and the count would be of that.
    if path.suffix.lower() in RAW_SUFFIXES:
        raise InputError(f"{path}: camera RAW files cannot be read; export a JPEG or TIFF")


def _check_size(size: Size, name: str) -> None:
    width, height = size
    if width * height == 0:
        raise InputError(f"{name}: the picture has no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width} x {height} pixels is over {_PIXEL_LIMIT}")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{name}: no such file") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{name}: damaged, or not a photo in a known format "
            "(JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP, GIF)"
        ) from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: the picture is over {_PIXEL_LIMIT}") from error
    except MemoryError as error:
        raise InputError(f"{name}: there is not enough memory to read it") from error
    except Exception as error:  # Decoders signal bad data with a dozen exception types.
        if isinstance(error, OSError) and error.errno and error.strerror:
            raise InputError(f"{name}: {error.strerror.lower()}") from error
        detail = " ".join(str(error).split())
        raise InputError(f"{name}: truncated, damaged or unsupported ({detail})") from error
