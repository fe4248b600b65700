"""Measures the order in which the page asks for guesses, and its advice to stop.

    python benchmarks/asking.py

ROUGHCOUNT_DATA holds bus_station/, cells/ and shanghaitech/. It writes asking.csv, whose errors
are against exact counts of other photos, and are means over draws of four fifths of the pool.
"""

import csv
import os
from pathlib import Path

import numpy as np

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.counting.model import Model
from roughcount.inputs.datasets.samples import load_matlab
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.photos import photo_size
from roughcount.learning.heads.choosing import look_at, most_instructive
from roughcount.learning.heads.curve import CurvePoint, advice
from roughcount.learning.heads.fitter import HeadFitter
from roughcount.learning.split import survey
from roughcount.progress import Progress

DATA = Path(os.environ["ROUGHCOUNT_DATA"])
RESULTS = Path(__file__).with_suffix(".csv")
WORK = RESULTS.resolve().parent.parent / "runs/asking"
DRAWS = 6


def tables(name):
    return [read_labels([DATA / name / table]) for table in ("guesses.csv", "test.csv")]


def streets():
    """100 of Part B's training photos with guesses off by up to a fifth, and 60 more."""
    folder, random, photos = DATA / "shanghaitech/part_B/train_data", np.random.default_rng(0), []
    for number in range(1, 161):
        truth = load_matlab(folder / f"ground_truth/GT_IMG_{number}.mat", "image_info")
        count = len(truth[0, 0][0, 0][0])
        count = round(count * random.uniform(0.8, 1.2)) if number <= 100 else count
        path = folder / f"images/IMG_{number}.jpg"
        photos.append(LabelledPhoto(path, photo_size(path), (Label(count, count),)))
    return photos[:100], photos[100:]


def error(fit, test):
    return np.mean([abs(fit.trial.count(each) - each.total.count) for each in test])


def measure(name, pool, test):
    pool, test = survey(pool, Progress()), survey(test, Progress())
    fitter, base = HeadFitter(WORK, ["fast"]), Model.open("fast")
    looks, whole = [look_at(base, each.photo.path) for each in pool], fitter.fit(pool)
    most = min(len(pool) * 4 // 5, 60)
    found = {}
    for draw in range(DRAWS):
        drawn = np.random.default_rng(draw).permutation(len(pool))[: len(pool) * 4 // 5]
        asked = drawn[most_instructive([], [looks[index] for index in drawn], most)]
        for order, indices in (("random", drawn), ("page", asked)):
            curve, errors, stop = [], {}, None
            for number in [*range(8, most, 4), most] if order == "page" else (8, 16, 24):
                fit = fitter.refit(whole, [pool[index] for index in indices[:number]])
                curve.append(CurvePoint.of(fit, number))
                errors[number] = error(fit, test)
                stop = stop or (advice(curve) in ("enough", "lost") and number)
            row = {f"mae_{number}": errors[number] for number in (8, 16, 24)}
            if order == "page":
                row |= {"told_to_stop": bool(stop), "stop": stop or most}
                row |= {"mae_stop": errors[stop or most], "most": most, "mae_most": errors[most]}
            found.setdefault(order, []).append(row)
    for order, rows in found.items():
        means = {key: round(float(np.mean([row[key] for row in rows])), 2) for key in rows[0]}
        yield {"data": name, "order": order, **means}


def main():
    sets = {"bus_station": tables("bus_station"), "cells": tables("cells"), "part_b": streets()}
    rows = [row for name, (pool, test) in sets.items() for row in measure(name, pool, test)]
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
