"""The photos of the field benchmark, each set in a half for choices and a half for figures."""

import csv
import io
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage

from recipes.coco import read_coco
from recipes.gather import divide, empty_scenes, shanghaitech, voc_boxes
from recipes.photo import Photo, heads_in
from recipes.places import DATA, FIELD, WORK

HALVES = ("choice", "final")
# The mean distance, in grey deviations, within which thumbnails count as one view.
_ALIKE = 0.75
_TURNED_OF_EACH = 10
_REDUCED_OF_EACH = 18


@dataclass(frozen=True)
class Case:
    set: str
    path: str
    count: float
    origin: str
    """The set that the photo comes from, which differs for an altered copy."""
    heads: list | None = None
    """x, y and size, where they are known."""
    boxes: list | None = None
    turns: int = 0
    longest: int = 0

    @property
    def name(self) -> str:
        return f"{self.set}-{self.origin}-{Path(self.path).parts[-3]}-{Path(self.path).stem}"

    def photo(self) -> Path | Image.Image:
        if not self.turns and not self.longest:
            return Path(self.path)
        image = Image.open(self.path).convert("RGB").rotate(90 * self.turns, expand=True)
        if self.longest:
            image.thumbnail((self.longest, self.longest), Image.Resampling.LANCZOS)
            image.save(file := io.BytesIO(), "JPEG", quality=80)
            return Image.open(file)
        return image


Halves = tuple[list[Case], list[Case]]


def _halved(cases: list[Case], most: tuple[int, int] = (999, 999)) -> Halves:
    """Photos that look alike go to one half together. Each half is then thinned evenly."""
    thumbnails = []
    for case in cases:
        image = Image.open(case.path)
        image.draft("L", (64, 48))
        grey = np.array(image.convert("L").resize((16, 12), Image.Resampling.BOX), float).ravel()
        thumbnails.append((grey - grey.mean()) / (grey.std() + 1) / len(grey) ** 0.5)
    views = fcluster(linkage(np.array(thumbnails), "average"), _ALIKE, "distance")
    halves: Halves = ([], [])
    for view in sorted(dict.fromkeys(views), key=lambda view: -np.sum(views == view)):
        min(halves, key=len).extend(cases[index] for index in np.flatnonzero(views == view))
    return tuple(_thinned(half, number) for half, number in zip(halves, most, strict=True))


def _thinned(cases: list[Case], most: int) -> list[Case]:
    return [cases[i] for i in np.linspace(0, len(cases) - 1, min(most, len(cases)), dtype=int)]


def _scut_head(name: str, part: str) -> list[Case]:
    cases = []
    for labels in sorted((FIELD / "test-for-image/Annotations").glob(f"Part{part}_*.xml")):
        path, boxes = labels.parents[1] / f"JPEGImages/{labels.stem}.jpg", voc_boxes(labels, "head")
        heads = heads_in(np.abs(boxes)).tolist()
        cases.append(Case(name, str(path), len(boxes), name, heads, boxes.tolist()))
    return cases


def _table(name: str, path: Path) -> list[Case]:
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return [Case(name, str(path.parent / row["image"]), float(row["count"]), name) for row in rows]


def _official(name: str, train: list[Photo], test: list[Photo]) -> Halves:
    return tuple(
        [Case(name, str(each.path), len(each.heads), name, each.heads.tolist()) for each in photos]
        for photos in (divide(train)[1], test)
    )


def _read() -> list[Halves]:
    everyday = [
        Case("everyday", str(each.path), len(each.people), "everyday")
        for each in read_coco("val2017")
        if not each.has_crowd
    ]
    return [
        _halved(_scut_head("classrooms", "A"), (70, 100)),
        _halved(_scut_head("groups", "B"), (100, 150)),
        _halved(everyday),
        _halved(_table("web", DATA / "web_photos/counts.csv")),
        _official("empty", empty_scenes("train"), empty_scenes("test")),
        _official("part_a", shanghaitech("A", "train"), shanghaitech("A", "test")),
        _official("part_b", shanghaitech("B", "train"), shanghaitech("B", "test")),
        # Neither trained nor calibrated on, and never used for a choice.
        ([], _thinned(_table("bus_station", DATA / "bus_station/test.csv"), 40)),
    ]


def _altered(cases: list[Case], half: str) -> list[Case]:
    plain = [replace(each, heads=None, boxes=None) for each in cases]
    turned = [
        replace(case, set="turned", turns=1 + index % 3)
        for origin in ("classrooms", "groups", "web", "part_a", "part_b")
        for index, case in enumerate(
            _thinned([each for each in plain if each.set == origin], _TURNED_OF_EACH)
        )
    ]
    reduced = [replace(each, set="web_480", longest=480) for each in plain if each.set == "web"]
    # Without these, a fit that leaves out the web photos would have met no tiny heads.
    for origin in ("classrooms", "part_a", "part_b") if half == "choice" else ():
        chosen = _thinned([each for each in plain if each.set == origin], _REDUCED_OF_EACH)
        reduced += [
            replace(case, set="reduced", longest=(320, 400, 480)[index % 3])
            for index, case in enumerate(chosen)
        ]
    return turned + reduced


@cache
def cases(half: str) -> list[Case]:
    listing = WORK / "field.json"
    if not listing.exists():
        halves = [[case for each in sets for case in each] for sets in zip(*_read(), strict=True)]
        listing.write_text(json.dumps([[vars(case) for case in each] for each in halves]))
    listed = [Case(**each) for each in json.loads(listing.read_text())[HALVES.index(half)]]
    return listed + _altered(listed, half)
