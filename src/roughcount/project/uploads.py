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
from roughcount.project.catalogue import Catalogue, is_result
from roughcount.project.file_state import FileState, id_of, new_file, stamp_of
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
        arrived = self._arriving / f"{uuid.uuid4().hex}{suffix}"
        try:
            yield arrived
        finally:
            if not self._catalogue.find(id_of(f"{SENT}/{arrived.name}")):
                arrived.unlink(missing_ok=True)

    def count_once(self, arrived: Path, name: str, interval: float) -> FileState:
        kind = next(discover([arrived])).kind
        file = new_file(f"{SENT}/{arrived.name}", kind, title=name)
        self._catalogue.add(file := file.afresh(asked=time.time(), interval=interval))
        return file

    def keep(self, arrived: Path, name: str) -> FileState:
        """Move it among the uploads, to be counted. The same file again is the same file."""
        wanted = self.folder.joinpath(*_safe_parts(name))
        wanted = wanted.with_name(_listed_name(arrived, wanted, name))
        with self._catalogue.disk:
            titles = {each.title for each in self._catalogue.listed()}
            for number in count(1):
                target, title = wanted.with_name(_nth(wanted.name, number)), _nth(name, number)
                own = target.relative_to(self._home.own).as_posix()
                file = self._catalogue.find(id_of(own))
                if file and target.is_file() and filecmp.cmp(arrived, target, shallow=False):
                    return file
                if not target.exists() and title not in titles:
                    break
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.resolve().is_relative_to(self._home.own):
                raise InputError(f"{name}: {UPLOADS} has a link that leads out of the folder")
            arrived.rename(target)
            kind = Kind.PHOTO if target.suffix.lower() in PHOTO_SUFFIXES else Kind.VIDEO
            # Photos too are then counted as they came, after any that someone asks for.
            asked = time.time() if kind is Kind.VIDEO else -time.time()
            file = new_file(own, kind, stamp_of(target), title).afresh(asked=asked)
            self._catalogue.add(file)
        return file

    def delete(self, file: FileState) -> None:
        """With the folders that this leaves empty."""
        path = self._home.own / file.name
        path.unlink(missing_ok=True)
        with suppress(OSError):
            while not file.is_sent and (path := path.parent) != self._home.own:
                path.rmdir()


def _safe_parts(name: str) -> list[str]:
    """Names that every system can hold, that lead nowhere else, and that a scan does not skip."""
    parts = []
    for part in _UNSAFE.sub("_", name).split("/"):
        if part := part.strip(". "):
            part = part.encode()[-_LONGEST_PART:].decode(errors="ignore")
            parts.append(f"_{part}" if is_junk(part) or _DEVICE.fullmatch(part) else part)
    return parts[-_DEEPEST:] or ["photo"]


def _listed_name(arrived: Path, wanted: Path, title: str) -> str:
    """A folder is searched by suffix, so a file that lacks a telling one gains one."""
    suffix = wanted.suffix.lower()
    if suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
        return f"{wanted.stem}_{wanted.suffix}" if is_result(wanted) else wanted.name
    if suffix in RAW_SUFFIXES:
        raise InputError(f"{title}: camera RAW cannot be read; export a JPEG or TIFF")
    if is_video(arrived):
        return f"{wanted.name}.mp4"
    if found := photo_format(arrived):
        return wanted.name + (own if (own := f".{found.lower()}") in PHOTO_SUFFIXES else ".jpg")
    raise InputError(f"{title}: not a photo or video")


def _nth(name: str, number: int) -> str:
    suffix = PurePosixPath(name).suffix
    return name if number == 1 else f"{name.removesuffix(suffix)} ({number}){suffix}"
