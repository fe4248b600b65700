"""The photos of the field benchmark, each set in a validation split and a test split."""

import csv
import io
import json
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.io import loadmat

from recipes.coco import read_coco
from recipes.places import DATA, FIELD
from roughcount.counting.card import fingerprint
from roughcount.counting.folder import ModelFolder

WORK = Path("runs/field")
SPLITS = ("validation", "test")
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
    """x and y, where they are known."""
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
        path = labels.parents[1] / f"JPEGImages/{labels.stem}.jpg"
        boxes = [
            [float(each.findtext(f"bndbox/{x}")) for x in ("xmin", "ymin", "xmax", "ymax")]
            for each in ElementTree.parse(labels).iter("object")
            if each.findtext("name") == "head"
        ]
        heads = np.abs(np.reshape(boxes, (-1, 2, 2))).mean(axis=1).tolist()
        cases.append(Case(name, str(path), len(boxes), name, heads, boxes))
    return cases


def _drones(name: str, photos: list[Path], labels: list[Path], most: tuple[int, int]) -> Halves:
    """From YOLO's boxes or outlines. The frames of one video stay in one split."""
    videos: dict[str, list[Case]] = {}
    for photo, file in zip(sorted(photos), sorted(labels), strict=True):
        shapes = [np.array(line.split()[1:], float) for line in file.read_text().splitlines()]
        centres = [x[:2] if len(x) == 4 else x.reshape(-1, 2).mean(axis=0) for x in shapes]
        heads = (np.reshape(centres, (-1, 2)) * Image.open(photo).size).tolist()
        video = re.match(r"[^_]+_[^_]+", photo.name)[0]
        videos.setdefault(video, []).append(Case(name, str(photo), len(heads), name, heads))
    halves: Halves = ([], [])
    for frames in sorted(videos.values(), key=len, reverse=True):
        min(halves[::-1], key=len).extend(frames)
    return tuple(map(_thinned, halves, most))


def _table(name: str, path: Path) -> list[Case]:
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return [Case(name, str(path.parent / row["image"]), float(row["count"]), name) for row in rows]


def _shanghaitech(part: str, split: str) -> list[Case]:
    folder, name = DATA / f"shanghaitech/part_{part}/{split}_data", f"part_{part.lower()}"
    cases = []
    for path in sorted((folder / "images").glob("*.jpg")):
        heads = loadmat(folder / f"ground_truth/GT_{path.stem}.mat")["image_info"][0, 0][0, 0][0]
        cases.append(Case(name, str(path), len(heads), name, heads.tolist()))
    return cases


def _official(train: list[Case], test: list[Case]) -> Halves:
    """The validation split is the training photos that the shipped models were denied."""
    seen = ModelFolder.open().card.fingerprints()
    return [each for each in train if fingerprint(Path(each.path)) not in seen], test


def _read() -> list[Halves]:
    everyday = [
        Case("everyday", str(each.path), len(each.people), "everyday")
        for each in read_coco("val2017")
        if not each.has_crowd
    ]
    buses = _table("bus_station", DATA / "bus_station/test.csv")
    beaches, campus = FIELD / "human_rpi", FIELD / "Unicamp-UAV-Dataset"
    return [
        _halved(_scut_head("classrooms", "A"), (70, 100)),
        _halved(_scut_head("groups", "B"), (100, 150)),
        _halved(everyday),
        _halved(_table("web", DATA / "web_photos/counts.csv")),
        _official(*(_table("empty", DATA / f"empty_scenes/{x}.csv") for x in ("train", "test"))),
        _official(_shanghaitech("A", "train"), _shanghaitech("A", "test")),
        _official(_shanghaitech("B", "train"), _shanghaitech("B", "test")),
        _drones(
            "beaches", *(list(beaches.glob(f"*/{x}/*")) for x in ("images", "labels")), (30, 50)
        ),
        _drones(
            "campus", *(list(campus.glob(f"Test {x}*/*")) for x in ("Images", "Labels")), (6, 10)
        ),
        ([each for each in buses if each not in _thinned(buses, 40)], _thinned(buses, 40)),
    ]


def _altered(cases: list[Case], split: str) -> list[Case]:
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
    for origin in ("classrooms", "part_a", "part_b") if split == "validation" else ():
        chosen = _thinned([each for each in plain if each.set == origin], _REDUCED_OF_EACH)
        reduced += [
            replace(case, set="reduced", longest=(320, 400, 480)[index % 3])
            for index, case in enumerate(chosen)
        ]
    return turned + reduced


@cache
def cases(split: str) -> list[Case]:
    WORK.mkdir(parents=True, exist_ok=True)
    listing = WORK / "sets.json"
    if not listing.exists():
        halves = [[case for each in sets for case in each] for sets in zip(*_read(), strict=True)]
        listing.write_text(json.dumps([[vars(case) for case in each] for each in halves]))
    listed = [Case(**each) for each in json.loads(listing.read_text())[SPLITS.index(split)]]
    return listed + _altered(listed, split)
