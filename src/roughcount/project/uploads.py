"""Files that arrive over HTTP. The page's are kept in the folder, and a program's are not."""

import filecmp
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePosixPath

from roughcount.errors import InputError
from roughcount.inputs.discovery import Kind, discover, is_junk, is_video
from roughcount.inputs.photos.decoders import photo_format
from roughcount.inputs.suffixes import PHOTO_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES
from roughcount.project.catalogue import Catalogue, afresh, is_result
from roughcount.project.entry import Entry, id_of, new_entry, stamp_of
from roughcount.project.home import SENT, UPLOADS

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*\\\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_PART = 100
_DEEPEST = 6


class Uploads:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._home = catalogue, catalogue.home
        self.folder, self._arriving = self._home.own / UPLOADS, self._home.own / SENT
        shutil.rmtree(self._arriving, ignore_errors=True)  # What a killed server left.
        catalogue.forget(each for each in catalogue.pending() if each.is_sent)

    @contextmanager
    def arriving(self, name: str) -> Iterator[Path]:
        """A place to write the file to. Unless it is taken in the block, it is deleted."""
        suffix = PurePosixPath(name).suffix
        suffix = suffix if suffix[1:].isalnum() and len(suffix) < 9 else ""
        self._arriving.mkdir(exist_ok=True)
        file = self._arriving / f"{uuid.uuid4().hex}{suffix}"
        try:
            yield file
        finally:
            if not self._catalogue.find(id_of(f"{SENT}/{file.name}")):
                file.unlink(missing_ok=True)

    def count_once(self, file: Path, name: str, interval: float) -> Entry:
        kind = next(discover([file])).kind
        entry = new_entry(f"{SENT}/{file.name}", kind, title=name)
        self._catalogue.add(entry := afresh(entry, asked=time.time(), interval=interval))
        return entry

    def keep(self, file: Path, name: str) -> Entry:
        """Move it among the uploads, to be counted. The same file again is the same entry."""
        wanted = self.folder.joinpath(*_safe_parts(name))
        wanted = wanted.with_name(_listed_name(file, wanted, name))
        with self._catalogue.disk:
            titles = {each.title for each in self._catalogue.listed()}
            for number in count(1):
                target, title = wanted.with_name(_nth(wanted.name, number)), _nth(name, number)
                own = target.relative_to(self._home.own).as_posix()
                entry = self._catalogue.find(id_of(own))
                if entry and target.is_file() and filecmp.cmp(file, target, shallow=False):
                    return entry
                if not target.exists() and title not in titles:
                    break
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.resolve().is_relative_to(self._home.own):
                raise InputError(f"{name}: {UPLOADS} has a link that leads out of the folder")
            file.rename(target)
            kind = Kind.PHOTO if target.suffix.lower() in PHOTO_SUFFIXES else Kind.VIDEO
            # Photos too are then counted as they came, after any that someone asks for.
            asked = time.time() if kind is Kind.VIDEO else -time.time()
            entry = afresh(new_entry(own, kind, stamp_of(target), title), asked=asked)
            self._catalogue.add(entry)
        return entry

    def delete(self, entry: Entry) -> None:
        """With the folders that this leaves empty."""
        path = self._home.own / entry.name
        path.unlink(missing_ok=True)
        with suppress(OSError):
            while (path := path.parent).is_relative_to(self.folder):
                path.rmdir()


def _safe_parts(name: str) -> list[str]:
    """Names that every system can hold, that lead nowhere else, and that a scan does not skip."""
    parts = []
    for part in _UNSAFE.sub("_", name).split("/"):
        if part := part.strip(". "):
            part = part.encode()[-_LONGEST_PART:].decode(errors="ignore")
            parts.append(f"_{part}" if is_junk(part) or _DEVICE.fullmatch(part) else part)
    return parts[-_DEEPEST:] or ["photo"]


def _listed_name(file: Path, wanted: Path, title: str) -> str:
    """A folder is searched by suffix, so a file that lacks a telling one gains one."""
    suffix = wanted.suffix.lower()
    if suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
        return f"{wanted.stem}_{wanted.suffix}" if is_result(wanted) else wanted.name
    if suffix in RAW_SUFFIXES:
        raise InputError(f"{title}: camera RAW cannot be read; export a JPEG or TIFF")
    if is_video(file):
        return f"{wanted.name}.mp4"
    if found := photo_format(file):
        return wanted.name + (own if (own := f".{found.lower()}") in PHOTO_SUFFIXES else ".jpg")
    raise InputError(f"{title}: not a photo or video")


def _nth(name: str, number: int) -> str:
    suffix = PurePosixPath(name).suffix
    return name if number == 1 else f"{name.removesuffix(suffix)} ({number}){suffix}"
