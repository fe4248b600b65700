"""When a photo was taken, from its EXIF data or its name."""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from roughcount.errors import InputError
from roughcount.inputs.photos import PhotoSource, opened
from roughcount.inputs.photos.decoders import exif_of

_TAG = ExifTags.Base
# Year first only: 01-02-2026 means different days in different countries.
_DATE_AND_TIME = re.compile(
    r"""(?<![0-9])(?P<year>19[7-9][0-9]|20[0-9]{2})(?P<dash>[-_.:]?)
    (?P<month>[01][0-9])(?P=dash)(?P<day>[0-3][0-9])
    (?:(?P<iso>T)|\ at\ |[-_.\ ]{0,3})
    (?P<hour>[0-9]{2}|[0-9](?=[.:]))(?P<colon>[-_.:h]?)(?P<minute>[0-5][0-9])
    (?:(?:(?P=colon)|m)(?P<second>[0-5][0-9])(?:[0-9]{3}|\.[0-9]+)?)?(?![0-9])
    (?:\s?(?P<half>[AP])M(?![a-z]))?
    (?P<zone>(?:Z(?![a-z])|(?:\+|(?(iso)-|\+))[01][0-9]:?(?:00|30|45)(?![0-9])))?""",
    re.VERBOSE | re.IGNORECASE,
)


def photo_clock(source: PhotoSource) -> datetime | None:
    """When the photo was taken. The result has a time zone only if the photo gives one."""
    tags, name = Image.Exif(), ""
    if isinstance(source, Image.Image):
        return _clock(exif_of(source), str(getattr(source, "filename", "")))
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    if isinstance(source, str | os.PathLike | bytes):
        with suppress(InputError), opened(source) as (_, found):
            return _clock(found, name)
    return _clock(tags, name)


def clock_in_name(path: str | os.PathLike[str]) -> datetime | None:
    """The date and time in a file's name, such as `gate_20260501_183000.jpg`."""
    return _parsed(Path(path).name)


def _clock(tags: Image.Exif, name: str) -> datetime | None:
    details = {}
    with suppress(Exception):  # Damaged metadata fails in many ways.
        details = {**tags, **tags.get_ifd(ExifTags.IFD.Exif)}

    def tagged(time: int, offset: int) -> datetime | None:
        return _parsed(
            str(details.get(time, "")).strip("\0").replace(" ", "T", 1)
            + str(details.get(offset, ""))
        )

    return (
        tagged(_TAG.DateTimeOriginal, _TAG.OffsetTimeOriginal)
        or tagged(_TAG.DateTimeDigitized, _TAG.OffsetTimeDigitized)
        or clock_in_name(name)
        # Editors overwrite this one, but it is all that some cameras write.
        or tagged(_TAG.DateTime, _TAG.OffsetTime)
    )


def _parsed(text: str) -> datetime | None:
    for found in _DATE_AND_TIME.finditer(text):
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "P")
        date = "-".join(found.group("year", "month", "day"))
        time = f"{hour:02}:{found['minute']}:{found['second'] or '00'}"
        with suppress(ValueError):
            clock = datetime.fromisoformat(f"{date}T{time}{(found['zone'] or '').upper()}")
            # A camera whose clock was never set starts in 1970.
            if clock.year > 1971:
                return clock
    return None
