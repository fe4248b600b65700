"""Finding an annotation's photo, wherever the two were on the computer that made them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
# Folders of these names say nothing about which photos they hold.
_ANY_FOLDER = re.compile(r"(jpeg)?images?|imgs?|photos?|pictures|annotations?|labels?|data|\.\.")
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

    def find_all(self, found: Sequence[Marked], folder: Path) -> list[Path | None]:
        """The photo of each, if it is there. The annotation files are in `folder`.

        A photo may have moved, so its name alone will do. But a folder that holds some photos as
        the annotations say has not moved: its photos are not elsewhere, nor others' photos in it.
        """
        direct = [self._at_its_path(marked) for marked in found]
        paths = [path or self._by_name(each) for path, each in zip(direct, found, strict=True)]
        named = [_named_folders(marked, folder) for marked in found]
        actual = [
            {_folded(part) for part in path.parent.parts} if path else set() for path in paths
        ]
        unmoved = set[str]().union(*map(set.intersection, named, actual))
        unmoved -= {_folded(part) for part in self._places[0].parts[:-1]}
        return [
            None if not sure and names - parts and (names ^ parts) & unmoved else path
            for path, sure, names, parts in zip(paths, direct, named, actual, strict=True)
        ]

    def _at_its_path(self, marked: Marked) -> Path | None:
        for name in () if self._final else _written(marked):
            direct = marked.file.parent / name.as_posix()
            if _is_photo(direct) and os.path.isfile(direct):  # noqa: PTH113 (names may be too long)
                return Path(os.path.normpath(direct))
        return None

    def _by_name(self, marked: Marked) -> Path | None:
        written = _written(marked)
        # By the whole name, then by the stem, since photos get converted.
        keys = [_folded(each.name) for each in written]
        keys += [_folded(each.stem) for each in written if _is_photo(each)]
        keys = [*keys, *(_as_uploaded(each.name) for each in written)]
        for level in range(len(self._places)):
            for key in keys:
                if candidates := self._index(level).get(key):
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
                index[_as_uploaded(file.name)].append(file)
        return index


def _written(marked: Marked) -> list[PureWindowsPath]:
    return [PureWindowsPath(name) for name in marked.names if name]


def _named_folders(marked: Marked, folder: Path) -> set[str]:
    """Those in the photo's written path, and those between `folder` and the annotation's file."""
    parts = [part for name in _written(marked) for part in name.parent.parts if part != name.anchor]
    parts += marked.file.parent.parts[len(folder.parts) :]
    return {name for name in map(_folded, parts) if not _ANY_FOLDER.fullmatch(name)}


def _as_uploaded(name: str) -> str:
    """A key for the name that web tools store an upload under: no spaces, and no punctuation."""
    return "/" + re.sub(r"[^-\w.]", "", _folded(name).strip().replace(" ", "_"))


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
