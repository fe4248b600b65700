"""From marks on photos to the points of each class in each tile."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Mark
from roughcount.inputs.annotations.placing import Placed
from roughcount.inputs.tiling import Tiling, check_rows, label_points, tally_points

MERGED = "all"
_LEAST_TILE = 224
# A thing counts where its centre is, so a tile should be large enough to hold most things whole.
_THINGS_ACROSS = 4
_CLASSES_SHOWN = 20
_THINNEST_PIECE = 16


class Classes:
    """The classes to write. Like `--where`, it takes no notice of letter case."""

    def __init__(self, photos: Sequence[Placed], wanted: Sequence[str], merge: bool) -> None:
        things = [mark for photo in photos for mark in photo.marks if not mark.hides_all_kinds]
        spelled = {mark.kind.casefold(): mark.kind for mark in reversed(things)}
        tally = Counter(mark.kind.casefold() for mark in things if not mark.crowd)
        if not tally:
            raise InputError("nothing is marked in these annotations")
        keys = [name.strip().casefold() for name in wanted] or [
            key for key, _ in tally.most_common()
        ]
        if unknown := [key for key in keys if key not in tally]:
            known = ", ".join(spelled[key] for key in sorted(tally))
            raise InputError(f"--class: nothing is marked {unknown[0]!r}; the classes are {known}")
        self._names = {key: MERGED if merge else spelled[key] for key in keys}
        self.names = list(dict.fromkeys(self._names.values()))
        sides = [
            max(mark.right - mark.left, mark.bottom - mark.top) for mark in things if self.of(mark)
        ]
        self.tile = max(_LEAST_TILE, 32 * round(_THINGS_ACROSS * median(sides) / 32))

    def of(self, mark: Mark) -> str | None:
        return self._names.get(mark.kind.casefold())


def annotation_splits(
    placed: Sequence[Placed], classes: Classes, tiling: Tiling | None, guesses: int
) -> tuple[dict[str, list[LabelledPhoto]], list[str]]:
    """The photos of `train` and any other split, and notes on what they hold.

    The tiles of a given `tiling` stay whole. Otherwise they are cut round uncounted regions.
    """
    used = tiling or Tiling(classes.tile, classes.tile)
    check_rows([photo.size for photo in placed], used, guesses * len(classes.names))
    # Someone who gives only a `val` folder means to train on it.
    is_split = any(photo.split == "train" for photo in placed)
    splits: dict[str, list[LabelledPhoto]] = {}
    distinct = [_without_repeats(photo, classes) for photo in placed]
    for photo in distinct:
        split = (is_split and photo.split) or "train"
        labelled = tabulate(photo, classes, used, whole=split != "train", cut=not tiling)
        if labelled.labels:
            splits.setdefault(split, []).append(labelled)
    if "train" not in splits:
        raise InputError("every tile touches a crowd of unknown size; try a smaller --tile")

    kept = tally_points(photo for photos in splits.values() for photo in photos)
    summary = ", ".join(f"{name} {kept[name]:,}" for name in classes.names[:_CLASSES_SHOWN])
    if others := len(classes.names[_CLASSES_SHOWN:]):
        summary += f" and {others} more classes"
    notes = [f"Marked: {summary}. Tiles are {used.tile} pixels wide."]
    if repeats := _things(placed, classes) - _things(distinct, classes):
        notes.append(f"Identical marks are one thing, so their repeats are left out: {repeats:,}.")
    if crowds := sum(each.crowd or each.hides_all_kinds for one in placed for each in one.marks):
        what = "Tiles that touch an uncounted region" if tiling else "Uncounted regions"
        lost = _things(distinct, classes) - kept.total()
        marks = f", and with them {lost:,} of the marks" if lost else ""
        notes.append(f"{what} ({crowds:,} in all) are left out{marks}.")
    return splits, notes


def tabulate(
    photo: Placed, classes: Classes, tiling: Tiling, whole: bool, cut: bool = False
) -> LabelledPhoto:
    """For each class, its points in each tile, or in the `whole` photo if that holds no crowd.

    A tile that a crowd touches is left out or, with `cut`, cut into the pieces round it.
    """
    tiles = tiling.regions(photo.size)
    hidden = [mark for mark in photo.marks if mark.hides_all_kinds]
    by_class: dict[str | None, list[Mark]] = {}
    for mark in photo.marks:
        by_class.setdefault(classes.of(mark), []).append(mark)
    whole = whole and not hidden and not any(classes.of(x) for x in photo.marks if x.crowd)
    labels: list[Label] = []
    for name in classes.names:
        marks, clear = by_class.get(name, []), tiles
        for crowd in hidden + [mark for mark in marks if mark.crowd]:
            clear = [piece for tile in clear for piece in _clear_of(crowd, tile, cut)]
        points = [mark.point for mark in marks if not mark.crowd]
        labels += label_points(points, photo.size, [None] if whole else clear, name)
    # Roboflow names its altered copies of a photo NAME.rf.HASH.jpg.
    original, copied, _ = photo.path.name.partition(".rf.")
    return LabelledPhoto(photo.path, photo.size, tuple(labels), original if copied else None)


def _without_repeats(photo: Placed, classes: Classes) -> Placed:
    marks = {(classes.of(mark) or mark.kind, *mark[1:]): mark for mark in photo.marks}
    return replace(photo, marks=list(marks.values()))


def _things(photos: Sequence[Placed], classes: Classes) -> int:
    return sum(bool(classes.of(mark)) and not mark.crowd for x in photos for mark in x.marks)


def _clear_of(crowd: Mark, tile: Region, cut: bool) -> list[Region]:
    if not _touches(crowd, tile):
        return [tile]
    x, y, width, height = tile
    left, right = max(x, math.floor(crowd.left)), min(x + width, math.floor(crowd.right) + 1)
    top, bottom = max(y, math.floor(crowd.top)), min(y + height, math.floor(crowd.bottom) + 1)
    pieces = [
        Region(x, y, width, top - y),
        Region(x, top, left - x, bottom - top),
        Region(right, top, x + width - right, bottom - top),
        Region(x, bottom, width, y + height - bottom),
    ]
    return [piece for piece in pieces if cut and min(piece[2:]) >= _THINNEST_PIECE]


def _touches(mark: Mark, tile: Region) -> bool:
    return (
        mark.left < tile.x + tile.width
        and mark.top < tile.y + tile.height
        and (mark.right > tile.x or mark.left == tile.x)
        and (mark.bottom > tile.y or mark.top == tile.y)
    )
