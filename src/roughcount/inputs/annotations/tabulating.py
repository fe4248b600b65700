"""From marks on photos to the points of each class in each tile."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Mark
from roughcount.inputs.annotations.placing import Placed
from roughcount.inputs.tiling import Tiling, check_rows, label_points

MERGED = "all"
_LEAST_TILE = 224
# A thing counts where its centre is, so a tile should be large enough to hold most things whole.
_THINGS_ACROSS = 4
_CLASSES_SHOWN = 20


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
        self.summary = ", ".join(f"{spelled[key]} {tally[key]:,}" for key in keys[:_CLASSES_SHOWN])
        if keys[_CLASSES_SHOWN:]:
            self.summary += f" and {len(keys) - _CLASSES_SHOWN} more classes"
        sides = [
            max(mark.right - mark.left, mark.bottom - mark.top) for mark in things if self.of(mark)
        ]
        self.tile = max(_LEAST_TILE, 32 * round(_THINGS_ACROSS * median(sides) / 32))

    def of(self, mark: Mark) -> str | None:
        return self._names.get(mark.kind.casefold())


def annotation_splits(
    placed: Sequence[Placed], classes: Classes, tiling: Tiling | None, guesses: int
) -> tuple[dict[str, list[LabelledPhoto]], list[str]]:
    """The photos of `train` and any other split, and notes for the user."""
    tiling = tiling or Tiling(classes.tile, classes.tile)
    check_rows([photo.size for photo in placed], tiling, guesses * len(classes.names))
    # Someone who gives only a `val` folder means to train on it.
    is_split = any(photo.split == "train" for photo in placed)
    splits: dict[str, list[LabelledPhoto]] = {}
    for photo in placed:
        split = (is_split and photo.split) or "train"
        if (labelled := tabulate(photo, classes, tiling, whole=split != "train")).labels:
            splits.setdefault(split, []).append(labelled)
    if "train" not in splits:
        raise InputError("every tile touches a crowd of unknown size; try a smaller --tile")
    notes = [f"Marked: {classes.summary}. Tiles are {tiling.tile} pixels wide."]
    if crowds := sum(each.crowd or each.hides_all_kinds for one in placed for each in one.marks):
        notes.append(f"Tiles that touch an uncounted region ({crowds:,} in all) are left out.")
    return splits, notes


def tabulate(photo: Placed, classes: Classes, tiling: Tiling, whole: bool) -> LabelledPhoto:
    """For each class, its points in the tiles that no crowd touches, or in the `whole` photo."""
    tiles = tiling.regions(photo.size)
    hidden = [mark for mark in photo.marks if mark.hides_all_kinds]
    by_class: dict[str | None, list[Mark]] = {}
    for mark in photo.marks:
        by_class.setdefault(classes.of(mark), []).append(mark)
    whole = whole and not hidden and not any(classes.of(x) for x in photo.marks if x.crowd)
    labels: list[Label] = []
    for name in classes.names:
        marks = by_class.get(name, [])
        crowds = hidden + [mark for mark in marks if mark.crowd]
        clear = [tile for tile in tiles if not any(_touches(each, tile) for each in crowds)]
        points = [mark.point for mark in marks if not mark.crowd]
        labels += label_points(points, photo.size, [None] if whole else clear, name)
    # Roboflow names its altered copies of a photo NAME.rf.HASH.jpg.
    original, copied, _ = photo.path.name.partition(".rf.")
    return LabelledPhoto(photo.path, photo.size, tuple(labels), original if copied else None)


def _touches(mark: Mark, tile: Region) -> bool:
    return (
        mark.left < tile.x + tile.width
        and mark.top < tile.y + tile.height
        and (mark.right > tile.x or mark.left == tile.x)
        and (mark.bottom > tile.y or mark.top == tile.y)
    )
