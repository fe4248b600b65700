"""Finding an annotation's photo, wherever the two were on the computer that made them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath

from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Marked, split_in
from roughcount.inputs.discovery import is_junk, natural_key
from roughcount.inputs.suffixes import PHOTO_SUFFIXES

# Above the folder that was given, only these are searched: another IMG_0001.jpg is never far.
_PHOTO_FOLDER = re.compile(
    r"(jpeg)?images?|imgs?|photos?|pictures|(train|val|valid|test)[0-9_]*", re.IGNORECASE
)
_LEVELS_UP = 3
_MASK_FOLDER = re.compile(r"segmentation(class|object)\w*|masks?|panoptic_(train|val)\w*")


def files_below(folder: Path) -> Iterator[Path]:
    """In natural order, through links, and without system clutter."""
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted((name for name in folders if not is_junk(name)), key=natural_key)
        paths = (Path(place, name) for name in sorted(files, key=natural_key) if not is_junk(name))
        yield from filter(Path.is_file, paths)


class Finder:
    """Looks in `folder` and then, unless it is `final`, in ever wider rings around it."""

    def __init__(self, folder: Path, final: bool) -> None:
        self._places = [folder, *folder.parents][: 1 if final else 1 + _LEVELS_UP]
        self._final = final
        self._index = cache(self._indexed)

    def find(self, marked: Marked) -> Path | None:
        written = [PureWindowsPath(name) for name in marked.names if name]
        for name in () if self._final else written:
            direct = marked.file.parent / name.as_posix()
            if _is_photo(direct) and os.path.isfile(direct):  # noqa: PTH113 (names may be too long)
                return Path(os.path.normpath(direct))
        for level in range(len(self._places)):
            # By the whole name, then by the stem, since photos get converted.
            for key in [each.name for each in written] + [
                each.stem for each in written if _is_photo(each)
            ]:
                if candidates := self._index(level).get(_folded(key)):
                    return _likeliest(candidates, marked, written)
        return None

    def _indexed(self, level: int) -> dict[str, list[Path]]:
        place = self._places[level]
        files = list(files_below(place)) if level == 0 else []
        if level and os.access(place, os.R_OK):
            for entry in place.iterdir():
                if _PHOTO_FOLDER.fullmatch(entry.name):
                    files += files_below(entry)
                elif level == 1:
                    files.append(entry)
        index = defaultdict(list)
        for file in filter(_is_photo, files):
            if not any(_MASK_FOLDER.fullmatch(each.name.lower()) for each in file.parents[:2]):
                index[_folded(file.name)].append(file)
                index[_folded(file.stem)].append(file)
        return index


def _likeliest(candidates: list[Path], marked: Marked, written: list[PureWindowsPath]) -> Path:
    """The photo whose folders have most in common with the annotation's."""
    if len(candidates) == 1:
        return candidates[0]
    named = {part for name in written for part in name.parent.parts}
    split = marked.split or split_in(marked.file.stem, marked.file.parent.name)

    def likeness(photo: Path) -> tuple[int, int, bool, bool]:
        return (
            len(named.intersection(photo.parent.parts)),
            len(set(marked.file.parent.parts).intersection(photo.parent.parts)),
            split_in(photo.parent.name, photo.parent.parent.name) == split,
            photo.name in [name.name for name in written],
        )

    *_, second, best = sorted(candidates, key=likeness)
    if likeness(second) == likeness(best):
        raise InputError(
            f"{marked.file}: its photo could be {second} or {best}; name the folder with --photos"
        )
    return best


def _is_photo(path: Path | PureWindowsPath) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
