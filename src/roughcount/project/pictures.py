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
from roughcount.project.file_state import FileState

_PHOTO_SIDE = 3200
_FRAME_SIDE = 960
_THUMBNAIL_SIDE = 192


class Pictures:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.folder = catalogue.home.hidden / "pictures"
        # A page of thumbnails must not decode all its photos at once.
        self._decoding = threading.Semaphore(2)

    def picture(self, file: FileState, row: int = 0) -> Path:
        """A video's later frames are there once they are counted."""
        return self._made(file, self._file(file, row), _side(file))

    def thumbnail(self, file: FileState) -> Path:
        return self._made(file, self.folder / file.id / f"{file.stamp}.jpg", _THUMBNAIL_SIDE)

    def size(self, file: FileState) -> tuple[int, int]:
        """Upright, in the file's own pixels."""
        if file.size:
            return file.size
        return _size(self._catalogue.path(file), file.is_video, file.stamp)

    def size_if_readable(self, file: FileState) -> tuple[int, int] | None:
        try:
            return self.size(file)
        except InputError:
            return None

    def keep(self, file: FileState, row: int, image: Image.Image) -> int:
        """For a picture that cannot be had again quickly, or at all. Gives its bytes on disk."""
        target = self._file(file, row)
        target.parent.mkdir(parents=True, exist_ok=True)
        image.resize(fitted(image.size, _side(file))).save(target, quality=85)
        return target.stat().st_size

    def forget(self, file: FileState) -> None:
        shutil.rmtree(self.folder / file.id, ignore_errors=True)

    def tidy(self) -> None:
        """Delete the pictures of files that have gone. They can be made again."""
        for folder in self.folder.glob("*"):
            if not self._catalogue.find(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def _file(self, file: FileState, row: int) -> Path:
        return self.folder / file.id / f"{file.stamp}-{row}.jpg"

    def _made(self, file: FileState, target: Path, side: int) -> Path:
        if not target.exists():
            path = self._catalogue.path(file)
            with self._decoding:
                image = preview(_first_frame(path) if file.is_video else path, side)
            with self._catalogue.lock, atomic_file(target) as scratch:
                self._catalogue.get(file.id)  # Nothing may stay of a file deleted meanwhile.
                for other in target.parent.iterdir():
                    if not other.name.startswith(file.stamp):  # Of the file as it once was.
                        other.unlink()
                image.save(scratch, quality=88)
        return target


@lru_cache(maxsize=64)
def _size(path: Path, is_video: bool, stamp: str) -> tuple[int, int]:
    return _first_frame(path).size if is_video else photo_size(path)


def _side(file: FileState) -> int:
    return _FRAME_SIDE if file.is_video else LONGEST_SIDE if file.is_sent else _PHOTO_SIDE


def _first_frame(path: Path) -> Image.Image:
    from roughcount.inputs.video.decoding import Video

    with Video(path) as video:
        for frame in video.frames():
            return frame.image()
    raise InputError(f"{path}: no frame could be read")
