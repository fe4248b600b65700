"""From marks on photos to a count of each class in each tile."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

import numpy as np

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Mark
from roughcount.inputs.annotations.placing import Placed
from roughcount.inputs.tiling import Tiling, count_points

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


def tabulate(
    photo: Placed, classes: Classes, tiling: Tiling, whole: bool
) -> list[tuple[LabelledPhoto, str]]:
    """For each class, its counts in the tiles that no crowd touches, or in the `whole` photo."""
    tiles = tiling.regions(photo.size)
    hidden = [mark for mark in photo.marks if mark.hides_all_kinds]
    # Roboflow names its altered copies of a photo NAME.rf.HASH.jpg.
    original, copied, _ = photo.path.name.partition(".rf.")
    by_class: dict[str | None, list[Mark]] = {}
    for mark in photo.marks:
        by_class.setdefault(classes.of(mark), []).append(mark)
    rows = []
    for name in classes.names:
        marks = by_class.get(name, [])
        crowds = hidden + [mark for mark in marks if mark.crowd]
        boxes = np.reshape([mark[1:5] for mark in marks if not mark.crowd], (-1, 4))
        if whole and not crowds:
            labels = [Label(len(boxes), len(boxes), exact=True)]
        else:
            clear = [tile for tile in tiles if not any(_touches(each, tile) for each in crowds)]
            counts = count_points((boxes[:, :2] + boxes[:, 2:]) / 2, photo.size, clear)
            labels = [Label(n, n, tile, exact=True) for n, tile in zip(counts, clear, strict=True)]
        if labels:
            group = original if copied else None
            rows.append((LabelledPhoto(photo.path, photo.size, tuple(labels), group), name))
    return rows


def _touches(mark: Mark, tile: Region) -> bool:
    return (
        mark.left < tile.x + tile.width
        and mark.top < tile.y + tile.height
        and (mark.right > tile.x or mark.left == tile.x)
        and (mark.bottom > tile.y or mark.top == tile.y)
    )
