"""Plain `train` from the boxes of 40 photos, in several classes: elephant seals and blood cells.

    python benchmarks/things_points.py [seals] [blood] [--split valid] [--dots] [--models DIR]

Needs pancakereport/seal-computer-vision and draaslan/blood-cell-detection-dataset under
$ROUGHCOUNT_FIELD. The seals have their own splits, of which only tiles with a box are used. Of
every five smears by name, two are trained on, one is for validation and two are the test split.
"""

import argparse
import csv
import math
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import roughcount
from roughcount.core.labels import Label, LabelledPhoto, Point
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.photos import photo_size
from roughcount.learning.things.pairing import paired

SEAL_TILES = {"train": 40, "valid": 80, "test": 136}
"""Evenly through each split, by name. The test split has 408 with a box."""


def seals(split):
    folder = Path(os.environ["ROUGHCOUNT_FIELD"], "seal-computer-vision/Data/elephant-seals", split)
    boxes = defaultdict(list)
    for name, *box, kind, _ in csv.reader(lines(folder / "annotations_final.csv")):
        boxes[folder / name].append((kind, point_of(*map(float, box))))
    paths = sorted(boxes)
    chosen = np.linspace(0, len(paths) - 1, SEAL_TILES[split], dtype=int)
    return {paths[index]: boxes[paths[index]] for index in chosen}


def blood(split):
    folder = Path(os.environ["ROUGHCOUNT_FIELD"], "blood-cell-detection-dataset")
    boxes = defaultdict(list)
    for _, name, *box, kind in csv.reader(lines(folder / "annotations.csv")[1:]):
        boxes[folder / "images" / name].append((kind, point_of(*(256 * float(x) for x in box))))
    fifths = {"train": (0, 2), "valid": (4,), "test": (1, 3)}[split]
    return {path: boxes[path] for n, path in enumerate(sorted(boxes)) if n % 5 in fifths}


def lines(path):
    return path.read_text().splitlines()


def point_of(left, top, right, bottom):
    return Point((left + right) / 2, (top + bottom) / 2, math.sqrt((right - left) * (bottom - top)))


def train(photos, folder, dots):
    names = sorted({kind for things in photos.values() for kind, _ in things})
    labelled = []
    for path, things in photos.items():
        things = [(kind, Point(*point[:2]) if dots else point) for kind, point in things]
        labels = [Label.of_points((x for kind, x in things if kind == n), None, n) for n in names]
        labelled.append(LabelledPhoto(path, photo_size(path), tuple(labels)))
    folder.mkdir(parents=True, exist_ok=True)
    write_labels(labelled, folder / "train.csv")
    started = time.process_time()
    result = roughcount.train(folder / "train.csv", folder / "model", overwrite=True)
    print(*result.remarks, f"{time.process_time() - started:.0f} CPU seconds", sep="\n")
    return roughcount.load(result)


def scores(counter, photos):
    reach = 0.6 * np.median([point.size for things in photos.values() for _, point in things])
    found = defaultdict(list)
    for path, things in photos.items():
        estimate = counter.count(path)
        for name, own in {"all": estimate, **estimate.classes}.items():
            truth = np.reshape([x[:2] for kind, x in things if name in ("all", kind)], (-1, 2))
            right = paired(own.points, truth, reach)[0]
            inside = own.low <= len(truth) <= own.high
            found[name].append((len(truth), own.count, right.sum(), len(right), inside))
    for name, rows in found.items():
        truth, counts, right, marks, inside = np.transpose(rows)
        yield {
            "class": name,
            "photos": len(rows),
            "mean": round(truth.mean(), 2),
            "mae": round(np.abs(counts - truth).mean(), 2),
            "total_error": round(counts.sum() / truth.sum() - 1, 3),
            "f1": round(2 * right.sum() / (marks.sum() + truth.sum()), 3),
            "in_range": round(inside.mean(), 2),
        }


def main():
    sets = {"seals": seals, "blood": blood}
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=[*sets])
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--dots", action="store_true", help="without the sizes of the boxes")
    parser.add_argument("--models", type=Path, help="keep the tables and models here")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            counter = train(
                sets[name]("train"), Path(options.models or scratch, name), options.dots
            )
            for row in scores(counter, sets[name](options.split)):
                rows.append({"set": name} | row)
                print(*rows[-1].values(), sep="\t", flush=True)
    if options.split == "test" and not options.dots and len(options.sets) == len(sets):
        with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
