"""When a photo was taken, from its EXIF data or its path, and by which camera."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from PIL import ExifTags, Image

from roughcount.errors import InputError
from roughcount.inputs.photos import PhotoSource, opened
from roughcount.inputs.photos.decoders import exif_of

_TAG = ExifTags.Base
_FLAGS = re.VERBOSE | re.IGNORECASE

_YEAR, _MONTH = "(?:19[7-9][0-9]|20[0-9]{2})", "(?:0[1-9]|1[0-2])"
# Year first only: 01-02-2026 means different days in different countries.
_DATE = rf"""(?<![0-9])(?P<year>{_YEAR})(?P<dash>[-_.:/]?)(?P<month>{_MONTH})(?:(?P=dash)|/)
    (?P<day>[0-3][0-9])"""
_TIME = r"""(?P<hour>[0-9]{2}|[0-9](?=[.:]))(?P<colon>[-_.:h]?)(?P<minute>[0-5][0-9])
    (?:(?:(?P=colon)|m)(?P<second>[0-5][0-9])(?:[0-9]{3}|\.[0-9]+)?s?)?(?![0-9])
    (?:\s?(?P<half>[AP])M(?![a-z]))?"""
_WESTERN = "(?:(?:0[2-9]|1[01])00|0[239]30)(?![0-9])"
# A plus always begins an offset. A minus may begin a serial number, so it needs more to go on.
_ZONE = rf"""(?P<utc>Z(?![a-z])|[-_\ ]?(?:UTC|GMT)(?![a-z]))?
    (?:\ ?(?P<sign>\+|-(?=[01][0-9]:)|(?(iso)-(?=[01][0-9](?:00|30|45))|(?!))
            |(?<=UTC|GMT)-|(?P<doubtful>-)(?={_WESTERN}))
        (?P<hours>[01]?[0-9])(?:[-_.:]?(?P<minutes>00|30|45))?(?![0-9]))?"""
_DATE_AND_TIME = re.compile(rf"{_DATE}(?:(?P<iso>T)|\ at\ |[-_.\ ]{{0,3}}){_TIME}{_ZONE}", _FLAGS)
# From 2011 to 2033, in seconds or a thousandth, millionth or billionth, and not inside a hash.
_UNIX_TIME = re.compile(r"(?<![0-9])(?<![0-9a-f]{4})(1[3-9][0-9]{8})(?:[0-9]{3}){0,3}(?![0-9a-z])")

_DATE_FOLDER = re.compile(rf".*{_DATE}(?![0-9])(?P<below>[^/]*(?:/[^/]*){{1,5}})", _FLAGS)
_TIME_IN_NAME = re.compile(r"(?<![0-9])[0-2][0-9]([-_.:h]?)[0-5][0-9](?:\1|m)[0-5][0-9][^/]*$")
# As recorders file them: 18/30/05.jpg, 18/30.05.jpg or 18-30/05.jpg.
_TIME_IN_FOLDERS = re.compile(r"/([0-2][0-9])[-_./]?([0-5][0-9])[-_./]([0-5][0-9])(?![0-9])[^/]*$")
# Without seconds, only a name that holds nothing else is taken for a time.
_MINUTE_AS_NAME = re.compile(r"/([0-2][0-9])[-_.:h]([0-5][0-9])\.\w+$")
_SERIAL_AFTER_TIME = re.compile(rf"[0-9]{{2}}-(?!{_WESTERN})[0-9]{{4}}\.\w+$")
_SERIAL_OF_SIX = re.compile(
    r"(?<![0-9])(?:000001|(?![0-2][0-9](?:[0-5][0-9]){2})[0-9]{6})(?![0-9])"
)

_DATE_IN_FOLDER = re.compile(
    rf"""(?<![0-9]){_YEAR}([-_.]?){_MONTH}\1[0-3][0-9](?:[-_.T\ ]?[0-9]{{2}}){{0,3}}(?![0-9])
    |^{_YEAR}[-_.]{_MONTH}$""",
    _FLAGS,
)
_TIME_FOLDER = re.compile(r"[0-5][0-9](?:[-_.:h]?[0-5][0-9]){0,2}h?")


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
    """From `gate_20260501_183000.jpg`, `1777660200.jpg` or `2026-05-01/18-30-00.jpg`."""
    file = Path(path).absolute()
    if not Path(path).name:
        return None
    if clock := _parsed(file.name, file.parent):
        return clock
    if unix := _UNIX_TIME.search(file.name.lower()):
        return datetime.fromtimestamp(int(unix[1]), UTC)
    if dated := _DATE_FOLDER.fullmatch(file.as_posix()):
        date = "-".join(dated.group("year", "month", "day"))
        return _parsed(f"{date} {_time_below(dated['below'], file.parent)}", file.parent)
    return None


def photo_camera(path: str) -> str:
    """The photo's folder without the parts that say when: `gate/2026-05-01/18` is `gate`."""
    return _camera(os.path.dirname(path))  # noqa: PTH120 (ten times as fast)


def clock_span(clocks: Iterable[datetime]) -> timedelta:
    """From the first to the last, as far as clocks with and without a time zone compare."""
    given = list(clocks)
    # A video's UTC says nothing of where it was taken. Any other offset does.
    local = next((each.tzinfo for each in given if each.utcoffset()), None)
    placed = [each if each.tzinfo else each.replace(tzinfo=local) for each in given]
    groups = [[each for each in placed if bool(each.tzinfo) == aware] for aware in (True, False)]
    return max((max(each) - min(each) for each in groups if each), default=timedelta())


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


def _parsed(text: str, folder: Path | None = None) -> datetime | None:
    for found in _DATE_AND_TIME.finditer(text):
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].upper() == "P")
        zone = "Z" if found["utc"] else ""
        if found["sign"] and not (found["doubtful"] and _holds(folder, _SERIAL_AFTER_TIME)):
            zone = f"{found['sign']}{found['hours']:0>2}:{found['minutes'] or '00'}"
        date = "-".join(found.group("year", "month", "day"))
        time = f"{hour:02}:{found['minute']}:{found['second'] or '00'}"
        with suppress(ValueError):
            clock = datetime.fromisoformat(f"{date}T{time}{zone}")
            # A camera whose clock was never set starts in 1970.
            if clock.year > 1971:
                return clock
    return None


def _time_below(path: str, folder: Path) -> str:
    """The time of day in what follows a date's folder."""
    if (named := _TIME_IN_NAME.search(path)) and (named[1] or not _holds(folder, _SERIAL_OF_SIX)):
        return named[0]
    found = _TIME_IN_FOLDERS.search(path) or _MINUTE_AS_NAME.search(path)
    return ":".join(found.groups()) if found else ""


@lru_cache(256)
def _holds(folder: Path | None, name: re.Pattern[str]) -> bool:
    """One file's digits may be a serial number or part of a clock. Its neighbours tell which."""
    with suppress(OSError):
        return folder is not None and any(name.search(each.name) for each in folder.iterdir())
    return False


@lru_cache(4096)
def _camera(folder: str) -> str:
    kept, below_date = [], False
    for part, following in pairwise([*folder.replace(os.sep, "/").split("/"), ""]):
        if _DATE_IN_FOLDER.fullmatch(part) or (
            re.fullmatch(_YEAR, part) and re.fullmatch(f"{_MONTH}|{part}.+", following)
        ):
            below_date = True
        elif _DATE_IN_FOLDER.search(part):
            kept.append(_DATE_IN_FOLDER.sub("", part).strip("-_. "))
        elif not (below_date and _TIME_FOLDER.fullmatch(part)):
            kept.append(part)
    return os.sep.join(kept)  # noqa: PTH118 (the name keeps the form that it was typed in)
