"""Expanding the paths that a user gives into the photos, videos and streams behind them."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from roughcount.inputs.cameras.addresses import WEBCAM
from roughcount.inputs.suffixes import PHOTO_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

_STREAM_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# Cameras keep a small copy of each video beside it.
_PREVIEW_SUFFIXES = (".lrv", ".lrf")
# What operating systems and file servers leave in folders, besides names that start with a dot.
_JUNK = frozenset(
    {
        "thumbs.db",
        "ehthumbs.db",
        "desktop.ini",
        "icon\r",
        "__macosx",
        "@eadir",
        "$recycle.bin",
        "system volume information",
        "lost+found",
    }
)


class Kind(StrEnum):
    PHOTO = "photo"
    VIDEO = "video"
    STREAM = "stream"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Item:
    """One thing to count. `path` starts as the user typed it; `error` says why it is unreadable."""

    path: str
    kind: Kind
    error: str | None = None


def discover(
    arguments: Iterable[str | os.PathLike[str]], on_skip: Callable[[Path, str], None] | None = None
) -> Iterator[Item]:
    """Yield an item for each file or stream address, and for all that each folder holds.

    Folders are searched lazily and recursively, in natural order (`2.jpg` before `10.jpg`).
    A file in a folder that is neither photo nor video goes to `on_skip` with the reason, unless
    it is system clutter. A file that is named outright is always tried. Pass addresses as
    strings, since `Path` drops one of their slashes.
    """
    for given in arguments:
        argument = os.fspath(given)
        if _STREAM_ADDRESS.match(argument) or WEBCAM.fullmatch(argument):
            yield Item(argument, Kind.STREAM)
        elif not argument:
            # An unset shell variable must not stand for the current folder.
            yield Item(argument, Kind.UNREADABLE, "the path is empty")
        elif os.path.isdir(argument):  # noqa: PTH112 (Path.is_dir raises on a closed parent)
            found = False
            for item in _search(Path(argument), on_skip or (lambda path, reason: None)):
                found = True
                yield item
            if not found:
                message = f"{argument}: no photos or videos in this folder"
                yield Item(argument, Kind.UNREADABLE, message)
        else:
            yield _file_item(argument, by_content=True)


def is_video(path: Path) -> bool:
    """Whether FFmpeg finds moving pictures in an ordinary file, whatever its name."""
    from roughcount.inputs.photos.decoders import photo_format

    try:
        found = photo_format(path)
    except OSError:
        return False
    # Motion JPEG begins like a photo.
    if found and (found != "JPEG" or path.suffix.lower() in PHOTO_SUFFIXES):
        return False
    from roughcount.inputs.video.containers import holds_video

    return holds_video(path)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and compares runs of digits as numbers."""
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def is_junk(name: str) -> bool:
    """Whether a folder entry is hidden, or was left by the operating system."""
    return name.startswith(".") or name.casefold() in _JUNK


def _search(root: Path, on_skip: Callable[[Path, str], None]) -> Iterator[Item]:
    searched: set[Path] = set()
    pending = [root]
    while pending:
        path = pending.pop()
        suffix = path.suffix.lower()
        try:
            if path.is_dir():
                if (real := path.resolve()) in searched:
                    on_skip(path, "the same folder as one already searched")
                    continue
                searched.add(real)
                entries = [entry for entry in path.iterdir() if not _is_clutter(entry)]
                pending += sorted(entries, key=lambda entry: natural_key(entry.name), reverse=True)
            elif is_junk(path.name):
                on_skip(path, "hidden")
            elif suffix in PHOTO_SUFFIXES or suffix in VIDEO_SUFFIXES:
                yield _file_item(str(path))
            elif suffix in RAW_SUFFIXES:
                on_skip(path, "camera RAW; export a JPEG or TIFF")
            elif suffix in _PREVIEW_SUFFIXES:
                on_skip(path, "a camera's preview of another video")
            elif path.is_file() and not _is_text(path) and is_video(path):
                yield Item(str(path), Kind.VIDEO)
            else:
                on_skip(path, "not a photo or video")
        except OSError as error:
            yield _unreadable(str(path), error)


def _is_clutter(path: Path) -> bool:
    """Junk that is not worth a mention. A hidden photo is, unless it is a `._` resource fork."""
    is_media = path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES
    return is_junk(path.name) and (path.name.startswith("._") or not is_media)


def _is_text(path: Path) -> bool:
    """A playlist's segments are counted on their own, and notes are not worth probing."""
    with path.open("rb") as file:
        start = file.read(4096)
    return b"\0" not in start and not start.startswith(b"YUV4MPEG")


def _file_item(name: str, by_content: bool = False) -> Item:
    path = Path(name)
    try:
        # Opening a named pipe or a device could wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            return Item(name, Kind.UNREADABLE, f"{name}: not an ordinary file")
    except OSError as error:
        return _unreadable(name, error)
    # The suffix speaks for a video that is too damaged for FFmpeg to recognise.
    video = path.suffix.lower() in VIDEO_SUFFIXES or (by_content and is_video(path))
    return Item(name, Kind.VIDEO if video else Kind.PHOTO)


def _unreadable(name: str, error: OSError) -> Item:
    reason = "no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror
    return Item(name, Kind.UNREADABLE, f"{name}: {str(reason).lower()}")
