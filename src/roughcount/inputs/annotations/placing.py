"""Putting each file's marks on its photo, in pixels of the upright picture."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.errors import InputError
from roughcount.inputs.annotations.finder import Finder
from roughcount.inputs.annotations.marks import Mark, Marked, split_in
from roughcount.inputs.datasets.samples import photos_in, report_problems
from roughcount.inputs.datasets.upright import turned_points, upright_points
from roughcount.inputs.photos import photo_orientation, photo_size
from roughcount.progress import Progress


@dataclass(frozen=True)
class Placed:
    path: Path
    size: tuple[int, int]
    marks: list[Mark]
    split: str | None


def place(
    found: list[Marked], folder: Path, photos: Path | None, unmarked_empty: bool, progress: Progress
) -> tuple[list[Placed], list[str]]:
    """The photos that were examined, and notes on those left out. `folder` holds the files."""
    paths = Finder(photos or folder, final=photos is not None).find_all(found, folder)
    matched, missing = _matched(found, paths)
    if not matched:
        raise InputError(
            f"{missing[0].file}: its photo {_name(missing[0])} is not in or near "
            f"{photos or folder}; name the photos' folder with --photos"
        )
    parents = dict.fromkeys(path.parent for path in matched)
    unlisted = [path for parent in parents for path in photos_in(parent) if path not in matched]
    # Marks that found no photo may belong to one of these, under another name.
    doubtful = unlisted if missing and unmarked_empty else []
    if not doubtful:
        matched |= {path: Marked(path, [], examined=False) for path in unlisted}
    kept = {
        path: marked
        for path, marked in matched.items()
        if marked.marks or marked.examined or unmarked_empty
    }
    placed, problems = [], []
    for path, marked in progress.track("Checking photos", list(kept.items())):
        try:
            size = photo_size(path)
            marks = _upright(marked, path, size)
        except InputError as error:
            problems.append(str(error))
            continue
        placed.append(Placed(path, size, marks, marked.split or _split(marked, path, folder)))
    report_problems(problems)

    notes = []
    if missing:
        notes.append(f"Left out, as the photo was not found: {_some(list(map(_name, missing)))}.")
    if doubtful:
        notes.append(
            "Not taken for empty, as those marks may be theirs: "
            f"{_some([path.name for path in doubtful])}. Restore the photos' names, or remove "
            "the marks."
        )
    if unmarked := [path.name for path in matched if path not in kept]:
        notes.append(
            f"Left out, as nobody may have looked at them: {_some(unmarked)}. "
            "If they are empty, add --unmarked-empty."
        )
    return placed, notes


def _matched(
    found: list[Marked], paths: list[Path | None]
) -> tuple[dict[Path, Marked], list[Marked]]:
    matched: dict[Path, Marked] = {}
    missing = []
    for marked, path in zip(found, paths, strict=True):
        if path is None:
            missing += [marked] if marked.marks else []
            continue
        first = matched.setdefault(path, marked)
        if not (first.marks or first.examined):
            matched[path] = marked
        elif first.marks != marked.marks and (marked.marks or marked.examined):
            if first.file == marked.file:
                raise InputError(
                    f"{first.file} marks {path} twice, as {_name(first)} and {_name(marked)}"
                )
            raise InputError(
                f"{first.file} and {marked.file} both mark {path.name}; "
                "give the file or folder of one"
            )
    return matched, missing or ([] if matched else found)


def _upright(marked: Marked, path: Path, size: tuple[int, int]) -> list[Mark]:
    if not marked.marks:
        return []
    corners: NDArray[np.float64] = np.reshape([mark[1:5] for mark in marked.marks], (-1, 2))
    orientation = photo_orientation(path)
    stored_size = size[::-1] if orientation > 4 else size
    stored = marked.pixels == "stored"
    if marked.size and not _same_shape(marked.size, size):
        if not _same_shape(marked.size, stored_size):
            raise InputError(
                f"{marked.file} is for a picture of {marked.size[0]:g} x {marked.size[1]:g} "
                f"pixels, but {path} has {size[0]} x {size[1]}"
            )
        stored = True
    if frame := (1, 1) if marked.fractions else marked.size:
        # The photo may have been reduced since.
        corners = corners * (stored_size if stored else size) / frame
    if stored:
        corners = turned_points(corners, size, orientation)
    elif marked.pixels == "either" and not marked.fractions:
        corners = upright_points(corners, size, orientation)
    boxes = corners.reshape(-1, 4)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / size
    if (np.abs(centres - 0.5) > 0.6).any(axis=1).mean() > 0.25:
        raise InputError(
            f"{marked.file}: its marks lie outside {path.name}, which has {size[0]} x {size[1]} "
            "pixels; they are for another picture, or in other units"
        )
    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    return [
        Mark(mark.kind, left, top, right, bottom, mark.crowd)
        for mark, (left, top, right, bottom) in zip(marked.marks, boxes.tolist(), strict=True)
    ]


def _same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.02)


def _split(marked: Marked, photo: Path, folder: Path) -> str | None:
    """From the folders below the one given, or the name of a file that marks many photos."""
    below = [
        part
        for path in (marked.file, photo)
        if path.is_relative_to(folder)
        for part in reversed(path.relative_to(folder).parent.parts)
    ]
    own = photo.stem in marked.file.stem
    return split_in(*([] if own else [marked.file.stem]), *below)


def _name(marked: Marked) -> str:
    return repr(next(filter(None, marked.names), ""))


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
