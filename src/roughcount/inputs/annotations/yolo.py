"""YOLO: a text file for each photo, with a line for each box, outline or pose."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from roughcount.inputs.annotations.marks import Mark, Marked
from roughcount.inputs.datasets.samples import entries, reading

_LINE = re.compile(r"\s*[0-9]+(\.0*)?([ \t]+-?[0-9.][0-9.e+-]*){4,}\s*")
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
# labels/train/1.txt is two folders below its data.yaml.
_LEVELS = 3


@dataclass(frozen=True)
class Classes:
    names: dict[int, str]
    poses: bool = False


def yolo(file: Path, text: str, classes: Classes) -> list[Marked] | None:
    """An empty file is a photo of nothing."""
    lines = [line for line in text.splitlines() if line.strip()]
    if lines and not any(_LINE.fullmatch(line) for line in lines):
        return None
    marks = []
    for line in lines:
        number, *values = map(float, line.split())
        if classes.poses or len(values) < 6 or len(values) % 2:
            x, y, width, height = values[:4]
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        marks.append(Mark.around(classes.names.get(int(number), int(number)), values))
    return [Marked(file, [file.stem], marks, fractions=True)]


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
