"""Opening a photo of any format as an upright RGB picture."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from roughcount.errors import InputError, RoughcountError
from roughcount.inputs.discovery import is_video
from roughcount.inputs.photos.decoders import MAX_PIXELS, Undecoded, exif_of, open_picture
from roughcount.inputs.photos.pixels import to_plain
from roughcount.inputs.suffixes import RAW_SUFFIXES

PhotoFile: TypeAlias = str | os.PathLike[str] | bytes
PhotoSource: TypeAlias = PhotoFile | IO[bytes] | Image.Image | NDArray[np.uint8]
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
    """Read a path, bytes, an open file, a PIL image, or a uint8 array that is RGB or grey.

    `at_least` maps the full upright size to the size that the caller will resize to. The image
    may then come back smaller than the photo, but never smaller than that, which saves most of
    the time and memory of a large JPEG. An image or array is left as it was.

    Raises `InputError`, naming the file, unless the whole photo can be read.
    """
    source = rereadable(source)
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        name = str(getattr(source, "filename", "") or "the image")
        with _explained(name):
            _refuse_raw(Path(name))
            _check_size(source.size, name)
            source.load()
            # Pillow turns a TIFF itself as it loads.
            orientation = 1 if source.format == "TIFF" else orientation_in(exif_of(source))
            return _photo(source, orientation, at_least, borrowed=True)
    with opened(source) as (picture, tags):
        # A TIFF is reduced as it is read, so its full size does not matter.
        if isinstance(picture, Image.Image) or picture.dataset.driver != "GTiff" or not at_least:
            _check_size(picture.size, _name(source))
        return _photo(picture, orientation_in(tags), at_least, borrowed=False)


def rereadable(source: PhotoSource) -> PhotoFile | Image.Image | NDArray[np.uint8]:
    """`source` in a form that can be opened more than once: an open file becomes its bytes."""
    if isinstance(source, str | os.PathLike | bytes | Image.Image | np.ndarray):
        return source
    if isinstance(source, io.TextIOBase):
        raise InputError('a photo\'s file must be opened in binary mode, "rb"')
    content = source.read() if hasattr(source, "read") else source
    if isinstance(content, bytes | bytearray | memoryview):
        return bytes(content)
    raise InputError(
        "a photo is a path, bytes, an open file, a PIL image or an RGB uint8 array, "
        f"not {type(source).__name__}"
    )


def photo_size(path: str | os.PathLike[str]) -> Size:
    """The upright (width, height), from the header alone."""
    with opened(path) as (picture, tags):
        return _turned(picture.size, orientation_in(tags))


def photo_orientation(path: str | os.PathLike[str]) -> int:
    """The EXIF orientation (1 to 8) that turns the stored pixels upright."""
    with opened(path) as (_, tags):
        return orientation_in(tags)


def check_photo(path: Path) -> Size:
    """Like `photo_size`, but a truncated file is an error too.

    A JPEG or PNG that ends as its format requires is not decoded.
    """
    with opened(path) as (picture, tags), path.open("rb") as file:
        _check_size(picture.size, str(path))
        if isinstance(picture, Image.Image) and (ending := _LAST_BYTES.get(picture.format or "")):
            file.seek(-len(ending), os.SEEK_END)
            if file.read() == ending:
                return _turned(picture.size, orientation_in(tags))
    return open_photo(path, lambda _: (64, 64)).size


@contextmanager
def opened(source: PhotoFile) -> Iterator[tuple[Undecoded, Image.Exif]]:
    """A picture of any size, not yet decoded. Errors in the block are blamed on the file."""
    name = _name(source)
    path = None if isinstance(source, bytes) else Path(source)
    with _explained(name, path):
        if path:
            _refuse_raw(path)
            if path.is_dir():
                raise InputError(f"{path}: this is a folder; `counter.stream` counts those")
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise InputError(f"{name}: the file is empty")
            with open_picture(file, path) as found:
                yield found


def orientation_in(tags: Image.Exif) -> int:
    with suppress(Exception):  # Damaged metadata fails in many ways.
        if (value := tags.get(ExifTags.Base.Orientation)) in _TURNS:
            return int(value)
    return 1


def _photo(
    picture: Undecoded, orientation: int, at_least: Callable[[Size], Size] | None, borrowed: bool
) -> Photo:
    size = _turned(picture.size, orientation)
    wanted = _turned(at_least(size) if at_least else size, orientation)
    wanted = max(1, wanted[0]), max(1, wanted[1])
    if isinstance(picture, Image.Image):
        if not borrowed and picture.format in ("JPEG", "MPO"):
            picture.draft(None, wanted)
        picture.load()
        plain = to_plain(picture)
        if (step := _step(plain.size, wanted)) > 1:
            plain = plain.reduce(step)
    else:
        plain = picture.read(step=_step(picture.size, wanted))
    if orientation in _TURNS:
        plain = plain.transpose(_TURNS[orientation])
    # The caller's own image is copied, and so is a WebP, which cannot be read without its `info`.
    if (plain is picture and (borrowed or plain.format == "WEBP")) or plain.mode != "RGB":
        plain = plain.convert("RGB")
    # Left in place, the EXIF data would turn the picture a second time.
    plain.info = {}
    return Photo(plain, size)


def _step(size: Size, wanted: Size) -> int:
    """A power of two, as in JPEG decoding, so that every format gives the same picture."""
    spare = max(1, min(size[0] // wanted[0], size[1] // wanted[1]))
    return 1 << (spare.bit_length() - 1)


def _turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation in _SIDEWAYS else size


def _from_array(array: NDArray[np.uint8]) -> Image.Image:
    shaped = array.ndim >= 2 and array.shape[2:] in ((), (1,), (3,))
    if array.dtype != np.uint8 or not shaped or not array.size:
        raise InputError(
            "an array must be RGB, uint8 and of shape (height, width, 3), or grey and of shape "
            f"(height, width); this one is {array.dtype} and of shape {array.shape}"
        )
    _check_size((array.shape[1], array.shape[0]), "the array")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _name(source: PhotoFile) -> str:
    return "the photo" if isinstance(source, bytes) else str(Path(source))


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
def _explained(name: str, path: Path | None = None) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file."""
    try:
        yield
    except RoughcountError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{name}: no such file") from error
    except UnidentifiedImageError as error:
        if path and is_video(path):
            raise InputError(f"{name}: this is a video; `counter.stream` counts those") from error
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
        # rasterio keeps GDAL's reason in the cause.
        detail = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"{name}: truncated, damaged or unsupported ({detail})") from error
