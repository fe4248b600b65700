"""Teaches from rough guesses with plain `train`, and writes teaching.csv. Needs Linux.

    python benchmarks/teaching.py [bus_station] [cells] [classroom] [seal_pups]

ROUGHCOUNT_DATA holds bus_station/ and cells/. ROUGHCOUNT_FIELD holds checkouts of
alexanderbaranof/test-for-image (SCUT-HEAD) and pancakereport/seal-computer-vision.
"""

import csv
import os
import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import teaching_sets as sets
from measuring import COMMAND, hardware, run_measured
from PIL import Image

import roughcount
from roughcount.analysis.scores import Errors
from roughcount.inputs.label_table import read_labels
from roughcount.learning.heads.fitter import HeadFitter
from roughcount.learning.heads.head import head_maps
from roughcount.learning.split import survey
from roughcount.progress import Progress

RESULTS = Path(__file__).with_suffix(".csv")
WORK = RESULTS.resolve().parent.parent / "runs/teaching"
COLUMNS = ["data", "run", "base", "fit", "guesses", "seconds", "cpu_seconds", "hardware"]
COLUMNS += ["photos", "mean_count", "mae", "bias", "coverage", "half_width", "within_10"]
DRAWS = 20


def taught(folder: Path, work: Path, *options: str) -> tuple[roughcount.Counter, dict]:
    """With nothing encoded yet. What the run encodes is left in `work`."""
    os.environ["ROUGHCOUNT_CACHE"] = str(work)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [*COMMAND, "train", folder / "guesses.csv", "--output", work / "model", *options]
    seconds, _ = run_measured(command)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    counter = roughcount.load(work / "model")
    row = {name: counter.card.settings[name] for name in ("base", "fit")}
    row |= {"guesses": counter.card.history[-1].photos, "hardware": hardware()}
    return counter, row | {"seconds": seconds, "cpu_seconds": cpu_seconds}


def scores(folder: Path, counter: roughcount.Counter) -> tuple[dict, list[float]]:
    result = roughcount.evaluate(folder / "test.csv", counter)
    if result.failures:
        sys.exit("\n".join(result.failures.values()))
    found = result.predictions
    widths = [(each.high - each.low) / 2 / max(each.count, 1) for each in found]
    row = {"mean_count": np.mean([x.label for x in found]), "half_width": np.median(widths)}
    return vars(result.scores) | row, [each.count for each in found]


def refit(folder: Path, work: Path) -> dict:
    """The time that one more label takes, once its photo is encoded."""
    fitter, examples = HeadFitter(work), survey(read_labels([folder / "guesses.csv"]), Progress())
    lesson = fitter.fit(examples[:-1])
    started, cpu_started = time.monotonic(), time.process_time()
    fitter.refit(lesson, examples)
    row = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu_started}
    return row | {"base": lesson.trial.encoder.base.name, "hardware": hardware()}


def low_guesses(truth: sets.Truth, test: sets.Truth, work: Path) -> dict[str, dict]:
    """Guesses 30% low, two of them slipped by a digit, and five exact counts. And no teaching."""
    fitter, wanted = HeadFitter(work, ["bundled"]), np.array(list(test.values()))
    unseen = survey([sets.labelled(*each) for each in test.items()], Progress())
    errors = []
    for draw in range(DRAWS):
        random = np.random.default_rng(draw)
        photos, order = sets.guessed(truth, random, 0.7), random.permutation(len(truth))
        for index in order[:2]:
            photos[index] = sets.labelled(photos[index].path, 10 * photos[index].total().count)
        for index in order[2:7]:
            photos[index] = sets.labelled(photos[index].path, truth[photos[index].path], True)
        lesson = fitter.fit(survey(photos, Progress()))
        trial = lesson.trial
        encoded = [trial.encoder.encode(each) for each in unseen]
        counts = untaught = np.array([each.reading.map.cells.sum() for each in encoded])
        if trial.head:
            counts = trial.level * np.array([head_maps([trial.head], x).sum() for x in encoded])
        errors.append(Errors.between(lesson.verdict.gain * counts, wanted))
    biases = np.array([each.bias for each in errors])
    shared = {"base": "bundled", "photos": len(test), "mean_count": wanted.mean()}
    low = {"mae": np.mean([each.mae for each in errors]), "bias": biases.mean()}
    low["within_10"] = np.mean(np.abs(biases) <= 0.1 * wanted.mean())
    gain = trial.encoder.base.card.gain
    return {
        "untaught": shared | vars(Errors.between(gain * untaught, wanted)),
        f"low guesses, mean of {DRAWS} draws": shared | low,
    }


def rescaled(counter: roughcount.Counter, tiles: list[Path], parts: list[float]) -> dict[str, dict]:
    """Here the truth is what the same model counts tile by tile."""
    side = int(len(tiles) ** 0.5)
    pixels = np.array([Image.open(each) for each in tiles])
    joined = np.vstack([np.hstack(row) for row in np.split(pixels, side)])
    copies = [Image.open(each).resize((1000, 1000)) for each in tiles[:side]]
    pairs = {
        "tiles joined": ([counter.count(joined).count], [sum(parts)]),
        "copies at twice the size": ([counter.count(x).count for x in copies], parts[:side]),
    }
    return {
        name: vars(Errors.between(counts, wanted)) | {"mean_count": np.mean(wanted)}
        for name, (counts, wanted) in pairs.items()
    }


def measure(data: str, work: Path) -> dict[str, dict]:
    folder, halves = Path(os.environ["ROUGHCOUNT_DATA"]) / data, None
    if data in ("classroom", "seal_pups"):
        halves = getattr(sets, data)()
        folder = sets.write_tables(halves, work / "tables")
    counter, cost = taught(folder, work)
    row, counts = scores(folder, counter)
    rows = {"train": cost | row}
    if data == "bus_station":
        counter, cost = taught(folder, work / "fast", "--set", "base=fast")
        rows["train --set base=fast"] = cost | scores(folder, counter)[0]
        rows["refit"] = refit(folder, work)
    elif data == "classroom":
        rows |= low_guesses(*halves, work)
    elif data == "seal_pups":
        rows |= rescaled(counter, list(halves[1]), counts)
    return rows


def main(names: list[str]) -> None:
    rows = list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []
    for data in names:
        shutil.rmtree(WORK / data, ignore_errors=True)
        measured = measure(data, WORK / data)
        rows = [row for row in rows if row["data"] != data]
        for run, row in measured.items():
            rounded = {k: f"{v:.2f}" for k, v in row.items() if isinstance(v, float | np.floating)}
            rows.append({"data": data, "run": run} | row | rounded)
        with RESULTS.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(sorted(rows, key=lambda row: row["data"]))


if __name__ == "__main__":
    main(sys.argv[1:] or ["bus_station", "cells", "classroom", "seal_pups"])
