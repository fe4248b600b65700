"""Reduced pictures of the project's files, for showing. They are made once, and kept."""

import shutil
import threading
from functools import lru_cache
from pathlib import Path

from PIL import Image

from roughcount.errors import InputError
from roughcount.files import atomic_file
from roughcount.inputs.photos import photo_size
from roughcount.outputs.heatmaps import LONGEST_SIDE, fitted, preview
from roughcount.project.catalogue import Catalogue
from roughcount.project.entry import Entry

_PHOTO_SIDE = 3200
_FRAME_SIDE = 960
_THUMBNAIL_SIDE = 192


class Pictures:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.folder = catalogue.home.hidden / "pictures"
        # A page of thumbnails must not decode all its photos at once.
        self._decoding = threading.Semaphore(2)

    def picture(self, entry: Entry, row: int = 0) -> Path:
        """A video's later frames are there once they are counted."""
        return self._made(entry, self._file(entry, row), _side(entry))

    def thumbnail(self, entry: Entry) -> Path:
        return self._made(entry, self.folder / entry.id / f"{entry.stamp}.jpg", _THUMBNAIL_SIDE)

    def size(self, entry: Entry) -> tuple[int, int]:
        """Upright, in the file's own pixels."""
        if entry.size:
            return entry.size
        return _size(self._catalogue.path(entry), entry.is_video, entry.stamp)

    def size_if_readable(self, entry: Entry) -> tuple[int, int] | None:
        try:
            return self.size(entry)
        except InputError:
            return None

    def keep(self, entry: Entry, row: int, image: Image.Image) -> int:
        """For a picture that cannot be had again quickly, or at all. Gives its bytes on disk."""
        file = self._file(entry, row)
        file.parent.mkdir(parents=True, exist_ok=True)
        image.resize(fitted(image.size, _side(entry))).save(file, quality=85)
        return file.stat().st_size

    def forget(self, entry: Entry) -> None:
        shutil.rmtree(self.folder / entry.id, ignore_errors=True)

    def tidy(self) -> None:
        """Delete the pictures of files that have gone. They can be made again."""
        for folder in self.folder.glob("*"):
            if not self._catalogue.find(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def _file(self, entry: Entry, row: int) -> Path:
        return self.folder / entry.id / f"{entry.stamp}-{row}.jpg"

    def _made(self, entry: Entry, file: Path, side: int) -> Path:
        if not file.exists():
            path = self._catalogue.path(entry)
            with self._decoding:
                image = preview(_first_frame(path) if entry.is_video else path, side)
            with self._catalogue.lock, atomic_file(file) as scratch:
                self._catalogue.get(entry.id)  # Nothing may stay of a file deleted meanwhile.
                for other in file.parent.iterdir():
                    if not other.name.startswith(entry.stamp):  # Of the file as it once was.
                        other.unlink()
                image.save(scratch, quality=88)
        return file


@lru_cache(maxsize=64)
def _size(path: Path, is_video: bool, stamp: str) -> tuple[int, int]:
    return _first_frame(path).size if is_video else photo_size(path)


def _side(entry: Entry) -> int:
    return _FRAME_SIDE if entry.is_video else LONGEST_SIDE if entry.is_sent else _PHOTO_SIDE


def _first_frame(path: Path) -> Image.Image:
    from roughcount.inputs.video.decoding import Video

    with Video(path) as video:
        for frame in video.frames():
            return frame.image()
    raise InputError(f"{path}: no frame could be read")
