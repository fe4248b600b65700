"""What a person shows: a box round a thing, or a tap on one, and the same for what is not one."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roughcount.errors import InputError
from roughcount.inputs.photos import Size

_SMALLEST_BOX = 4
_MOST_EXEMPLARS, _MOST_CLASSES = 2000, 20
_SETTING_THE_SCALE = 3


class Exemplar(NamedTuple):
    """A box in pixels of the upright photo. Without width and height, it is a tap at x, y."""

    x: float
    y: float
    width: float = 0.0
    height: float = 0.0
    like: bool = True
    """False for something that must not be counted."""
    class_name: str | None = None

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def is_box(self) -> bool:
        return bool(self.width or self.height)

    def __str__(self) -> str:
        numbers = ",".join(f"{each:g}" for each in self[: 4 if self.is_box else 2])
        return f"The {'box' if self.is_box else 'point'} {numbers}"


def from_boxes(
    boxes: Iterable[Sequence[float | str]], like: bool = True, class_name: str | None = None
) -> list[Exemplar]:
    """Each is x, y, width, height, or just x, y."""
    exemplars = []
    for box in boxes:
        try:
            x, y, *extent = map(float, box)
            width, height = extent or (0.0, 0.0)
        except (TypeError, ValueError):
            raise InputError(
                f"Give a list of boxes, each as x, y, width, height. {box!r} is not one."
            ) from None
        exemplars.append(Exemplar(x, y, width, height, like, class_name))
    return exemplars


def from_text(text: str, like: bool = True) -> Exemplar:
    """`X,Y,W,H` or `X,Y`, perhaps after `CLASS=`."""
    name, _, numbers = text.rpartition("=")
    box = numbers.strip(" ()[]").replace(",", " ").split()
    try:
        return from_boxes([box], like, name.strip() or None)[0]
    except InputError:
        raise InputError(
            f"Write a box as its left, top, width and height, such as 120,80,40,40, not {text!r}."
        ) from None


def extents_by_class(
    exemplars: Sequence[Exemplar], size: Size
) -> dict[str | None, NDArray[np.float64]]:
    """The usual width and height of each class's things, once the exemplars have been checked.

    Only the first few boxes have a say, so that a correction never changes the scale.
    """
    for each in exemplars:
        _check(each, size)
    likes = [each for each in exemplars if each.like]
    names = dict.fromkeys(each.class_name for each in likes)
    if not (boxes := [each for each in likes if each.is_box]):
        raise InputError("At least one example must be a box round a thing, to show its size.")
    if len(exemplars) > _MOST_EXEMPLARS or len(names) > _MOST_CLASSES:
        raise InputError(
            f"There may be up to {_MOST_EXEMPLARS:,} examples, of up to {_MOST_CLASSES} classes."
        )
    if len(names) > 1 and not all(names):
        raise InputError("With several classes, every example needs the name of its class.")
    own = {name: [x for x in boxes if x.class_name == name] or boxes for name in names}
    return {name: _usual(each[:_SETTING_THE_SCALE]) for name, each in own.items()}


def _usual(boxes: Sequence[Exemplar]) -> NDArray[np.float64]:
    """Long things that lie both ways may be neighbours either way, so the narrowest side holds."""
    extents = np.array([(each.width, each.height) for each in boxes], np.float64)
    sides = extents.min(axis=1, keepdims=True)
    return np.asarray(np.median(sides) * (extents / sides).min(axis=0))


def _check(exemplar: Exemplar, size: Size) -> None:
    if not all(map(math.isfinite, exemplar[:4])):
        raise InputError(f"{exemplar} holds something that is not a number.")
    if not all(0 <= at <= side for at, side in zip(exemplar.centre, size, strict=True)):
        raise InputError(
            f"{exemplar} lies outside the photo, which has {size[0]} x {size[1]} pixels. A box "
            "is its left, top, width and height."
        )
    if exemplar.is_box and min(exemplar.width, exemplar.height) < _SMALLEST_BOX:
        raise InputError(
            f"{exemplar} is too small: its width and height must be {_SMALLEST_BOX} pixels or more."
        )
