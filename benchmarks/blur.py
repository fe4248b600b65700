"""Counts the faces that a detector finds in group photos before and after blur. Writes blur.csv.

    python benchmarks/blur.py SCUT_HEAD [--model MODEL] [--pictures DIR]

SCUT_HEAD holds JPEGImages and Annotations. The detector is the cascade that OpenCV 4 ships:
pip install "opencv-python-headless<5". A detection counts if it lies on a labelled head.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

import roughcount

HERE = Path(__file__).resolve().parent
PHOTOS = 16
FEWEST_FACES = 5
SIDE = 800


def heads(annotation: Path) -> np.ndarray:
    boxes = ElementTree.parse(annotation).iter("bndbox")
    corners = [[float(box.findtext(x)) for x in ("xmin", "ymin", "xmax", "ymax")] for box in boxes]
    return np.reshape(corners, (-1, 4))


def faces(image: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """Which of the heads have a detection."""
    scale = SIDE / max(image.size)
    grey = np.array(image.convert("L").resize([round(each * scale) for each in image.size]))
    found = np.reshape(DETECTOR.detectMultiScale(grey, 1.2, 3), (-1, 1, 4)) / scale
    middles, widths = found[..., :2] + found[..., 2:] / 2, boxes[:, 2] - boxes[:, 0]
    inside = ((middles > boxes[:, :2]) & (middles < boxes[:, 2:])).all(axis=2)
    return np.flatnonzero((inside & (found[..., 2] < 2 * widths)).any(axis=0))


def missing_the_largest(estimate: roughcount.Estimate, boxes: np.ndarray) -> roughcount.Estimate:
    """As if the model had seen neither the largest third of the heads, nor their size."""
    kept = np.ones(estimate.map.shape, np.float32)
    cells = np.tile(np.divide(estimate.map.shape[::-1], estimate.map.size), 2)
    for box in boxes[np.argsort(boxes[:, 0] - boxes[:, 2])[: len(boxes) // 3 + 1]] * cells:
        left, top, right, bottom = np.add(box, (0, 0, 1, 1)).astype(int)
        kept[top:bottom, left:right] = 0
    return replace(estimate.masked(kept), sizes=estimate.sizes * kept)


def sample(data: Path) -> Iterator[tuple[Image.Image, np.ndarray]]:
    """Photos in a random order, if they face the camera."""
    paths = sorted((data / "JPEGImages").glob("PartB_*.jpg"))
    for index in np.random.default_rng(0).permutation(len(paths)):
        image = Image.open(paths[index]).convert("RGB")
        boxes = heads(data / "Annotations" / f"{paths[index].stem}.xml")
        if len(found := faces(image, boxes)) >= FEWEST_FACES:
            yield image, boxes[np.argsort(~np.isin(range(len(boxes)), found), kind="stable")]


def close_up(image: Image.Image, boxes: np.ndarray) -> tuple[Image.Image, np.ndarray]:
    """The first head fills half of the picture's height."""
    middle, side = boxes[0].reshape(2, 2).mean(axis=0), boxes[0, 3] - boxes[0, 1]
    corners = (middle + side * np.array([(-1.33, -1), (1.33, 1)])).round()
    scale = 480 / (corners[1, 1] - corners[0, 1])
    crop = image.crop(corners.ravel().tolist()).resize((640, 480), Image.Resampling.BICUBIC)
    return crop, (boxes[:1] - np.tile(corners[0], 2)) * scale


def measure(photos: list, counter: roughcount.Counter, pictures: Path | None) -> list[dict]:
    found: dict[str, list] = {}
    for number, (image, boxes) in enumerate(photos):
        estimate, (crop, box) = counter.count(image), close_up(image, boxes)
        cases = {
            "group photos": (image, boxes, estimate),
            "the largest third missed": (image, boxes, missing_the_largest(estimate, boxes)),
            "a model without sizes": (image, boxes, replace(estimate, sizes=None)),
            "close-ups": (crop, box, counter.count(crop)),
        }
        for name, (sharp, labelled, each) in cases.items():
            blurred = each.blurred(sharp)
            counts = [len(faces(picture, labelled)) for picture in (sharp, blurred)]
            found.setdefault(name, []).append([len(labelled), *counts])
            if pictures:
                blurred.save(pictures / f"{counter.model.name}-{name[-5:]}-{number}.png")
    return [
        {"model": counter.model.name, "case": name, "photos": len(each)}
        | dict(zip(("heads", "sharp", "blurred"), np.sum(each, axis=0).tolist(), strict=True))
        for name, each in found.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="Both shipped ones by default.")
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    DETECTOR = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    chosen = list(islice(sample(given.data), PHOTOS))
    rows = [
        row
        for model in given.model or roughcount.available_models()
        for row in measure(chosen, roughcount.load(model), given.pictures)
    ]
    print(*(list(row.values()) for row in rows), sep="\n")
    if not given.model:
        with (HERE / "blur.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
