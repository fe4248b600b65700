"""The photos and videos in the served folder. Nothing else in it, and nothing outside it."""

import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.errors import InputError
from roughcount.files import atomic_file
from roughcount.inputs.discovery import Kind, discover
from roughcount.inputs.photos import open_photo
from roughcount.inputs.video import Video, sampled
from roughcount.outputs.heatmaps import MARK, heatmap_name

_FRAMES_FOLDER = "roughcount-frames"
_MOST_FILES = 50_000
# Nobody guesses at more photos than this, so only an even sample is compared.
_COMPARED = 300
_THUMBNAIL = (24, 24)


class Library:
    """Files go by their path below the folder, with forward slashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, Kind] = {}
        self._thumbnails: dict[str, NDArray[np.float32] | None] = {}
        self._lock = threading.Lock()

    def scan(self) -> tuple[list[str], list[str]]:
        """The photos, most varied first, and the videos."""
        with self._lock:
            self._files = {
                path.relative_to(self.folder).as_posix(): item.kind
                for item in islice(discover([self.folder]), _MOST_FILES)
                if self._may_serve(path := Path(item.path))
            }
            photos = [name for name, kind in self._files.items() if kind is Kind.PHOTO]
            videos = [name for name, kind in self._files.items() if kind is Kind.VIDEO]
            return self._most_varied_first(photos), videos

    def path(self, name: str, kind: Kind) -> Path | None:
        if not self._files:
            self.scan()
        known = self._files.get(name) is kind and self._may_serve(self.folder / name)
        return self.folder / name if known else None

    def take_frames(self, source: Path, number: int) -> int:
        """Save about `number` frames from all along the video as photos, and say how many."""
        folder = self.folder / _FRAMES_FOLDER / heatmap_name(str(source), "").removesuffix(MARK)
        saved = 0
        try:
            with Video(source) as video:
                every = max((video.duration or number) / number, 0.001)
                for frame in islice(sampled(video.frames(), every), number):
                    target = folder / f"{frame.time:010.3f}s.jpg"
                    if not target.exists():
                        with atomic_file(target) as scratch:
                            frame.image().save(scratch, quality=95)
                    saved += 1
        except InputError:
            if not saved:
                raise
        return saved

    def _may_serve(self, path: Path) -> bool:
        # A name that is not text cannot go into a label table.
        is_text = not any("\ud800" <= each <= "\udfff" for each in str(path))
        inside = path.resolve().is_relative_to(self.folder)
        return inside and is_text and not path.stem.endswith(MARK)

    def _most_varied_first(self, photos: list[str]) -> list[str]:
        """Each next photo is the one least like all before it. Unreadable ones are left out."""
        stride = max(1, -(-len(photos) // _COMPARED))
        sample = photos[::stride]
        readable = {name: each for name in sample if (each := self._thumbnail(name)) is not None}
        rest = [name for index, name in enumerate(photos) if index % stride]
        if not readable:
            return rest
        names, vectors = list(readable), np.stack(list(readable.values()))
        order = [int(np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).argmin())]
        nearest = np.full(len(names), np.inf)
        while len(order) < len(names):
            nearest = np.minimum(nearest, np.linalg.norm(vectors - vectors[order[-1]], axis=1))
            nearest[order[-1]] = -1
            order.append(int(nearest.argmax()))
        return [names[index] for index in order] + rest

    def _thumbnail(self, name: str) -> NDArray[np.float32] | None:
        if self._thumbnails.get(name) is None:
            with suppress(InputError):
                image = open_photo(self.folder / name, at_least=lambda _: _THUMBNAIL).image
                self._thumbnails[name] = np.array(image.resize(_THUMBNAIL), np.float32).ravel()
        return self._thumbnails.get(name)
