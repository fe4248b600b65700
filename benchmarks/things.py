"""Counting from examples, on the sixteen kinds of thing in $ROUGHCOUNT_DATA/things.

    python benchmarks/things.py            # accuracy and ranges, into things.csv
    python benchmarks/things.py --sizes    # things whose size changes across the photo
    python benchmarks/things.py --speed

The constants of learning/things were chosen on every other kind in alphabetical order, from the
first. A correction is simulated: one missed thing or false mark, drawn at random, is tapped. A mark
is right if it is paired with a true point that is within 0.6 of a box's width.
"""

import argparse
import csv
import math
import os
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from roughcount.counting.model import Model
from roughcount.learning.things.exemplars import Exemplar
from roughcount.learning.things.pairing import paired
from roughcount.learning.things.predictor import RANGE, ExemplarPredictor

REACH = 0.6
DRAWS = 4
"""The given boxes, and then boxes of that size on other things drawn at random."""
CORRECTED_DRAWS = 2
TILTED = ("Beer", "CellSml", "Logs", "Parasol", "Pills", "Wall")


def kinds():
    folder = Path(os.environ["ROUGHCOUNT_DATA"]) / "things"
    points, boxes = defaultdict(list), defaultdict(list)
    for name, rows in (("points", points), ("examples", boxes)):
        with (folder / f"{name}.csv").open() as file:
            for image, *numbers in list(csv.reader(file))[1:]:
                rows[image].append([*map(float, numbers)])
    for image in sorted(points):
        yield folder / image, np.array(points[image]), [Exemplar(*box) for box in boxes[image]]


def trials(model, photo, truth, given):
    predictor, width = ExemplarPredictor(model, photo), given[0].width
    random = np.random.default_rng(0)

    def scored(name, exemplars):
        estimate = predictor.predict(exemplars)
        right, found = paired(estimate.points, truth, REACH * width)
        row = {
            "kind": photo.stem,
            "trial": name,
            "truth": len(truth),
            "count": round(estimate.count),
            "f1": round(2 * right.sum() / (len(right) + len(found)), 3),
            "doubt": round(estimate.unfamiliarity, 4),
        }
        wrong = [Exemplar(*each, like=False) for each in estimate.points[~right]]
        return row, wrong + [Exemplar(*each) for each in truth[~found]]

    for draw in range(DRAWS):
        drawn = [Exemplar(*(x - width / 2), width, width) for x in random.choice(truth, 3, False)]
        exemplars = drawn if draw else list(given)
        yield scored("one example", exemplars[:1])[0] | {"draw": draw}
        row, wrong = scored("three examples", exemplars)
        yield row | {"draw": draw}
        for corrections in range(1, 11 if draw < CORRECTED_DRAWS else 0):
            if wrong:
                exemplars.append(wrong[random.integers(len(wrong))])
                row, wrong = scored("", exemplars)
            if corrections in (5, 10):
                yield row | {"trial": f"{corrections} corrections", "draw": draw}


def tilted(photo, truth):
    """As if seen at a slant, so that things at the left are over twice as large as at the right.

    Returns the picture, and the points with the enlargement at each.
    """
    pixels = np.array(Image.open(photo).convert("RGB"))
    height, width, _ = pixels.shape
    corners = np.float32([(0, 0), (0, height), (width, 0), (width, height)])
    slanted = corners + np.float32([(0, 0), (0, 0), (0, 0.22 * height), (0, -0.22 * height)])
    matrix = cv2.getPerspectiveTransform(corners, slanted)
    places = np.column_stack([truth, np.ones(len(truth))]) @ matrix.T
    enlargement = np.sqrt(np.linalg.det(matrix) / places[:, 2] ** 3)
    picture = cv2.warpPerspective(pixels, matrix, (width, height), borderValue=(128, 128, 128))
    return picture, places[:, :2] / places[:, 2:], enlargement


def sizes(model):
    print("| Kind | Largest to smallest | Error | F1 |")
    for photo, truth, given in kinds():
        if photo.stem in TILTED:
            picture, truth, enlargement = tilted(photo, truth)
            widths = given[0].width * enlargement
            chosen = np.argsort(widths)[np.array([1, 3, 5]) * len(widths) // 6]
            boxes = [Exemplar(*truth[x] - widths[x] / 2, widths[x], widths[x]) for x in chosen]
            marks = ExemplarPredictor(model, picture).predict(boxes).points
            f1 = (
                2 * paired(marks, truth, REACH * widths.mean())[0].sum() / (len(marks) + len(truth))
            )
            error, ratio = len(marks) / len(truth) - 1, widths.max() / widths.min()
            print(f"| {photo.stem} | {ratio:.1f} | {error:+.0%} | {f1:.2f} |")


def width_for(rows):
    """The conformal quantile. Rows of one kind err together, so the kinds are what is counted."""
    level = 0.9 * (1 + 1 / len({row["kind"] for row in rows}))
    return float(np.quantile([needed_width(row) for row in rows], level, method="higher"))


def needed_width(row):
    error = math.log((row["count"] + RANGE.offset) / (row["truth"] + RANGE.offset))
    return abs(error) / (row["doubt"] + RANGE.least_doubt)


def report(rows):
    names = sorted({row["kind"] for row in rows})
    widths = {name: width_for([row for row in rows if row["kind"] != name]) for name in names}
    groups = {
        "given boxes": lambda row: row["draw"] == 0,
        "all draws": lambda row: True,
        "chosen on": lambda row: row["kind"] in names[::2],
        "other half": lambda row: row["kind"] in names[1::2],
    }
    print("| Trial | Cases | Median error | Mean error | F1 | In range | Median half-width |")
    for trial in dict.fromkeys(row["trial"] for row in rows):
        for group, holds in groups.items():
            own = [row for row in rows if row["trial"] == trial and holds(row)]
            errors = [abs(row["count"] / row["truth"] - 1) for row in own]
            inside = [needed_width(row) <= widths[row["kind"]] for row in own]
            halves = [math.sinh(widths[x["kind"]] * (x["doubt"] + RANGE.least_doubt)) for x in own]
            print(
                f"| {trial} | {group} | {np.median(errors):.1%} | {np.mean(errors):.1%} "
                f"| {np.mean([row['f1'] for row in own]):.3f} | {np.mean(inside):.0%} "
                f"| {np.median(halves):.0%} |"
            )
    print(f"The width from all kinds is {width_for(rows):.2f}, and {RANGE.width} is shipped.")


def speed(model):
    times = []
    for photo, truth, given in kinds():
        clocks = [(time.perf_counter(), time.process_time())]
        predictor = ExemplarPredictor(model, photo)
        for exemplars in (given, [*given, Exemplar(*truth[0])]):
            predictor.predict(exemplars).to_dict(points=True)
            clocks.append((time.perf_counter(), time.process_time()))
        times.append(np.diff(clocks, axis=0))
    for step, own in zip(("First answer", "Correction"), np.swapaxes(times, 0, 1), strict=True):
        print(
            step,
            "(wall, CPU seconds): median",
            np.median(own, 0).round(2),
            "most",
            own.max(0).round(2),
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--sizes", action="store_true")
    options, model = parser.parse_args(), Model.open()
    if options.speed:
        return speed(model)
    if options.sizes:
        return sizes(model)
    rows = [row for kind in kinds() for row in trials(model, *kind)]
    with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return report(rows)


if __name__ == "__main__":
    main()
