"""The tags of a TIFF that GDAL does not report."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from PIL import ExifTags, Image

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_THUMBNAIL_OR_MASK = 0b101
_MOST_DIRECTORIES = 32


def is_tiff(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in _SIGNATURES


def begins_as_tiff(source: str | os.PathLike[str] | bytes) -> bool:
    if isinstance(source, bytes):
        return source.startswith(_SIGNATURES)
    # Whoever opens it next says what is wrong.
    with suppress(OSError, ValueError), Path(source).open("rb") as file:
        return is_tiff(file)
    return False


def main_directory(file: IO[bytes]) -> tuple[int | None, Image.Exif]:
    """The tags of the first picture that is no thumbnail, and its offset unless it comes first."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    # GDAL says what is wrong with a file whose tags cannot be read.
    with suppress(Exception):
        file.seek(0)
        header = file.read(16)
        big = b"+" in header[2:4]
        directory = ImageFileDirectory_v2(header if big else header[:8])
        first = directory.next
        pending = deque([first])
        for _ in range(_MOST_DIRECTORIES):
            file.seek(offset := pending.popleft())
            directory.load(file)
            if not directory.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK:
                tags = Image.Exif()
                tags.bigtiff, tags.endian = big, "<" if header[:2] == b"II" else ">"
                tags.load_from_fp(file, offset)
                return None if offset == first else offset, tags
            pending += filter(None, [*directory.get(ExifTags.Base.SubIFDs, ()), directory.next])
    return None, Image.Exif()
