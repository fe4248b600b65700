"""What every reader returns: the marks that one file puts on one photo."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from roughcount.core.labels import Point

UNNAMED = "object"
_UNCOUNTED = re.compile(r"_*(dont_?care|ignored?([ _]regions?)?|crowd)_*", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


class Mark(NamedTuple):
    """The box around one thing, which for a dot has no size."""

    kind: str
    left: float
    top: float
    right: float
    bottom: float
    crowd: bool = False
    """The box holds an unknown number of things."""

    @classmethod
    def around(cls, kind: object, points: ArrayLike, crowd: bool = False) -> Self:
        """From x, y, x, y and so on, in a flat list or in pairs."""
        xy = np.asarray(points, np.float64).reshape(-1, 2)
        if not (xy.size and np.isfinite(xy).all()):
            raise ValueError("a mark has no position")
        name = "" if kind is None else " ".join(unicodedata.normalize("NFKC", str(kind)).split())
        (left, top), (right, bottom) = xy.min(axis=0).tolist(), xy.max(axis=0).tolist()
        return cls(name or UNNAMED, left, top, right, bottom, crowd)

    @property
    def point(self) -> Point:
        """Its centre, and the side of a square of its area."""
        width, height = self.right - self.left, self.bottom - self.top
        return Point(
            self.left + width / 2, self.top + height / 2, math.sqrt(width * height) or None
        )

    @property
    def hides_all_kinds(self) -> bool:
        """Whether it is a region such as KITTI's `DontCare`."""
        return bool(_UNCOUNTED.fullmatch(self.kind))


@dataclass
class Marked:
    file: Path
    names: list[str]
    """What the photo may be called, likeliest first. The suffix may be missing."""
    marks: list[Mark] = field(default_factory=list)
    examined: bool = True
    """False if the tool lists the photo whether or not anyone looked at it."""
    size: tuple[float, float] | None = None
    """Of the picture that was marked, if the file says."""
    fractions: bool = False
    """Positions run from 0 to 1."""
    pixels: Literal["upright", "stored", "either"] = "upright"
    """Whether the tool applied the photo's EXIF rotation."""
    split: str | None = None


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Some tools write 0 or nothing."""
    size = float(str(width or 0)), float(str(height or 0))
    return size if min(size) > 0 else None


def split_in(*names: str) -> str | None:
    """`train`, `val` or `test`, from the first name that holds such a word."""
    return next((found[1] for name in names if (found := _SPLIT.search(name.lower()))), None)


def merged(marks: list[tuple[object, Mark]]) -> list[Mark]:
    """One mark for those of one kind that share a group, such as an occluded body's parts."""
    whole: dict[object, Mark] = {}
    for index, (group, mark) in enumerate(marks):
        key = index if group is None else (group, mark.kind)
        other = whole.setdefault(key, mark)
        if other is not mark:
            whole[key] = Mark.around(mark.kind, [*mark[1:5], *other[1:5]], mark.crowd)
    return list(whole.values())
