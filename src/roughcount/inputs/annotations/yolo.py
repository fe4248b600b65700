"""YOLO: a text file for each photo, with a line for each box, outline or pose."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Mark, Marked
from roughcount.inputs.datasets.samples import entries, reading

_LINE = re.compile(r"\s*[0-9]+(\.0*)?([ \t]+-?[0-9.][0-9.e+-]*){4,}\s*")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
# labels/train/1.txt is two folders below its data.yaml.
_LEVELS = 3


@dataclass(frozen=True)
class Classes:
    names: dict[int, str]
    poses: bool | None = None
    """Known only from a data.yaml."""


def yolo(file: Path, text: str, classes: Classes) -> list[Marked] | None:
    """An empty file is a photo of nothing."""
    lines = [line for line in text.splitlines() if line.strip()]
    if lines and not any(_LINE.fullmatch(line) for line in lines):
        return None
    rows = [[float(value) for value in line.split()] for line in lines]
    outlines = _are_outlines([row[1:] for row in rows if len(row) > 6], classes.poses)
    marks = []
    for number, *values in rows:
        if outlines and len(values) >= 6:
            # A model's own outline ends in its confidence.
            values = values[: len(values) // 2 * 2]
        else:
            x, y, width, height = values[:4]
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        marks.append(Mark.around(classes.names.get(int(number), int(number)), values))
    return [Marked(file, [file.stem], marks, fractions=True)]


def _are_outlines(rows: list[list[float]], poses: bool | None) -> bool:
    """Whether lines that hold more than a box are outlines, or boxes with keypoints after them."""
    if poses or len({len(row) for row in rows}) != 1:
        return not poses
    values = np.array(rows)
    extra = values.shape[1] - 4
    last = values[:, -1]
    if extra == 2 and not (last % 1).any() and last.max() > (poses is not None):
        return False  # A confidence and the number of a track.
    if extra % 3 == 0:
        visibility = values[:, 6::3]
        flags = np.isin(visibility, (0, 1, 2)).all()
        if (flags and visibility.max() == 2) or (flags and _around_keypoints(values, 3)):
            return False
    if poses is None and any(_around_keypoints(values, step) for step in (2, 3)):
        raise InputError(
            "its lines could be outlines, or boxes with keypoints. Put a data.yaml beside it with "
            "the classes' 'names' and, if they are keypoints, a 'kpt_shape' such as [17, 3]"
        )
    return True


def _around_keypoints(values: NDArray[np.float64], step: int) -> bool:
    """Whether the first four numbers make a box round the rest, and are no two more corners."""
    centres, sizes = values[:, None, :2], values[:, None, 2:4]
    number = (values.shape[1] - 4) // step
    points = values[:, 4 : 4 + number * step].reshape(len(values), number, step)[..., :2]
    inside = (np.abs(points - centres) <= 0.6 * sizes).all(axis=2) | ~points.any(axis=2)
    fits = (np.abs(centres - 0.5) + sizes / 2 <= 0.51).all()
    return bool(number and inside.all() and fits and (np.abs(sizes - centres) > sizes).any())


def classes_near(folder: Path) -> Classes:
    """From the nearest data.yaml or list of names. Without one, classes keep their numbers."""
    for place in [folder, *folder.parents][:_LEVELS]:
        for file in entries(place):
            if file.suffix in (".yaml", ".yml") and (classes := _configured(file)):
                return classes
            if file.name in _NAME_LISTS:
                return Classes(dict(enumerate(file.read_text("utf-8-sig", "replace").splitlines())))
    return Classes({})


def _configured(file: Path) -> Classes | None:
    content = file.read_bytes()
    if not re.search(rb"(?m)^(\xef\xbb\xbf)?names\s*:", content):
        return None
    with reading(file):
        # As text, or a class called "no" would become False.
        settings = yaml.load(content, yaml.BaseLoader)
        names = settings["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return Classes({int(number): name for number, name in pairs}, "kpt_shape" in settings)
