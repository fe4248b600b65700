"""Reads the real training photos into label tables, screened where the labels are doubtful."""

import csv
import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.spatial import KDTree

from recipes.coco import read_coco
from recipes.photo import Photo, heads_in, read_table, write_table
from recipes.places import DATA, FIELD, WORK
from roughcount.inputs.photos import photo_size

HELD_OUT = Path(__file__).with_name("held_out.txt")
SCREENING_EDGE = 384


def voc_boxes(path: Path, *names: str) -> np.ndarray:
    """Left, top, right and bottom of each object with one of `names`."""
    corners = ("xmin", "ymin", "xmax", "ymax")
    boxes = [
        [float(each.findtext(f"bndbox/{corner}")) for corner in corners]
        for each in ElementTree.parse(path).iter("object")
        if each.findtext("name") in names
    ]
    return np.reshape(boxes, (-1, 4))


def shanghaitech(part: str, split: str) -> list[Photo]:
    """It has no sizes. Part A's come from the spacing, which says little in Part B's streets."""
    folder, photos = DATA / f"shanghaitech/part_{part}/{split}_data", []
    for path in sorted((folder / "images").glob("*.jpg")):
        points = loadmat(folder / f"ground_truth/GT_{path.stem}.mat")["image_info"][0, 0][0, 0][0]
        distances, neighbours = KDTree(points).query(points, 8)
        spacing = np.median(distances[:, 1:3].mean(axis=1)[neighbours], axis=1)
        sizes = 0.75 * spacing.clip(3, 60) * (part == "A")
        points = points.clip(0, np.subtract(photo_size(path), 1))
        photos.append(Photo(path, np.column_stack([points, sizes])))
    return photos


def empty_scenes(split: str) -> list[Photo]:
    with (DATA / f"empty_scenes/{split}.csv").open() as file:
        return [Photo(DATA / "empty_scenes" / row["image"]) for row in csv.DictReader(file)]


def divide(photos: list[Photo]) -> tuple[list[Photo], list[Photo]]:
    """Those to train on, and those that no shipped model has ever trained on."""
    names = HELD_OUT.read_text().split()
    held_out = [each for each in photos if each.path.relative_to(DATA).as_posix() in names]
    return [each for each in photos if each not in held_out], held_out


def hard_hats() -> list[Photo]:
    photos = []
    for path in sorted((FIELD / "helmet-detection-tensorflow/images").glob("*.png")):
        grey = np.array(Image.open(path).convert("L"), dtype=np.float32)
        (top, bottom), (left, right) = _unmirrored(grey), _unmirrored(grey.T)
        boxes = voc_boxes(path.parents[1] / f"annotations/{path.stem}.xml", "head", "helmet")
        photos.append(Photo(path, heads_in(boxes)).cropped((left, top, right, bottom)))
    return photos


def _unmirrored(grey: np.ndarray) -> tuple[int, int]:
    """The rows between the two mirrored borders that made the photo square."""
    detail = np.abs(np.diff(grey, axis=0)).mean(axis=1)
    rows, best = len(grey), (0.35, 0)
    for border in range(6, rows // 3):
        outer = np.abs(grey[:border][::-1] - grey[border : 2 * border]).mean()
        shifted = np.abs(grey[: border - 1][::-1] - grey[border : 2 * border - 1]).mean()
        best = min(best, (min(outer, shifted) / (3 * detail[:border].mean() + 1), border))
    return best[1], rows - best[1]


def face_masks() -> list[Photo]:
    boxes = defaultdict(list)
    for table in sorted((FIELD / "facemask-data").glob("*/*.csv")):
        with table.open() as file:
            for name, *box, _ in filter(None, csv.reader(file)):
                boxes[table.parent / name].append([float(each) for each in box])
    photos = []
    for path, faces in boxes.items():
        heads = heads_in(np.array(faces))
        heads[:, 1] -= 0.15 * heads[:, 2]
        photos.append(Photo(path, heads * (1, 1, 1.3)).widened(1.3))
    return photos


def everyday() -> tuple[list[Photo], list[Photo]]:
    """Photos whose people are all outlined, and the others."""
    whole, others = [], []
    for each in read_coco("train2017"):
        heads = [np.add(person.head(), (*person.box[:2], 0)) for person in each.people]
        (others if each.has_crowd else whole).append(Photo(each.path, np.reshape(heads, (-1, 3))))
    return whole, others


def coco_boxes(folder: Path) -> Iterator[tuple[Path, np.ndarray]]:
    """Each photo of a Roboflow export, and the x, y, width and height of its boxes."""
    table = json.loads((folder / "_annotations.coco.json").read_text())
    for image in table["images"]:
        boxes = [each["bbox"] for each in table["annotations"] if each["image_id"] == image["id"]]
        yield folder / image["file_name"], np.reshape(boxes, (-1, 4)).T


def bus_door() -> list[Photo]:
    return [
        Photo(path, heads_in(np.column_stack([x, y, x + width, y + height])) * (1, 1, 0.8))
        for path, (x, y, width, height) in coco_boxes(FIELD / "APC/train")
    ]


def classroom() -> list[Photo]:
    folder, photos = FIELD / "BAV_classroom_monitoring_CV/Dataset for Detection/train", []
    for path, (x, y, width, height) in coco_boxes(folder):
        size = 0.42 * np.sqrt(width * height)
        heads = np.column_stack([x + width / 2, y + 0.55 * size, size])
        photos.append(Photo(path, heads).widened(1.55))
    return photos


def thermal() -> list[Photo]:
    folder, photos = FIELD / "HIT-UAV-Infrared-Thermal-Dataset/normal_xml", []
    for index, labels in enumerate(sorted((folder / "Annotations").glob("*.xml"))):
        heads = heads_in(voc_boxes(labels, "Person")) * (1, 1, 0.3)
        if not len(voc_boxes(labels, "DontCare")) and (len(heads) >= 5 or index % 8 == 0):
            photos.append(Photo(folder / f"JPEGImages/{labels.stem}.jpg", heads))
    return photos


def main() -> None:
    for name, photos in [
        ("dense", shanghaitech("A", "train")),
        ("street", shanghaitech("B", "train")),
        ("empty", empty_scenes("train")),
    ]:
        trained, held_out = divide(photos)
        write_table(name, trained)
        write_table(f"held_out_{name}", held_out)
    outlined, unlabelled = everyday()
    write_table("everyday", outlined)
    write_table("classroom", classroom())
    write_table("bus_door", bus_door())
    write_table("thermal", thermal())

    from recipes.detector import Detector  # Slow to import, and only this step needs it.

    detector = Detector(SCREENING_EDGE)
    flowers = sorted(FIELD.glob("Final_RICEproject_*_flowers/flower_photos/*/*.jpg"))
    groceries = sorted((FIELD / "GroceryStoreDataset/dataset/train").rglob("*.jpg"))
    orchards = sorted((FIELD / "AppleBBCH81/data/images").glob("*.jpg"))
    produce = []
    for path in flowers[::12] + groceries[::18] + orchards[::30]:
        is_empty = detector.scores(Photo(path).open()).max() < 0.4
        (produce if is_empty else unlabelled).append(Photo(path))
    write_table("produce", produce)

    # Both sets leave some people out, which would teach a model to miss them.
    for name, photos in [("hard_hats", hard_hats()), ("faces", face_masks())]:
        complete = []
        for photo in photos:
            found = int((detector.scores(photo.open()) > 0.9).sum())
            (complete if found <= 1.15 * len(photo.heads) else unlabelled).append(photo)
        write_table(name, complete)
    for_the_teacher(unlabelled, flowers[6::24] + groceries[9::36] + orchards[15::60])


def for_the_teacher(unlabelled: list[Photo], others: list[Path]) -> None:
    """Labelled photos are among them, since a teacher's features say more than any label."""
    for name, step in [
        ("everyday", 1),
        ("empty", 1),
        ("dense", 3),
        ("street", 3),
        ("hard_hats", 8),
    ]:
        unlabelled = unlabelled + read_table(name)[::step]
    (WORK / "unlabelled").mkdir(exist_ok=True)
    for number, path in enumerate([each.path for each in unlabelled] + others):
        shutil.copy(path, WORK / "unlabelled" / f"{number}{path.suffix}")


if __name__ == "__main__":
    main()
