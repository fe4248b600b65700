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
from dataclasses import replace
from pathlib import Path

import numpy as np
import teaching_sets as sets
from measuring import COMMAND, hardware, run_measured
from PIL import Image

import roughcount
from roughcount.analysis.scores import Errors
from roughcount.inputs.label_table import read_labels
from roughcount.learning.heads.fitter import HeadFitter
from roughcount.learning.heads.trials import Kind
from roughcount.learning.split import Example, survey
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


def refit(fitter: HeadFitter, examples: list[Example]) -> dict:
    """The time that one more label takes, once its photo is encoded."""
    fit = fitter.fit(examples[:-1])
    started, cpu_started = time.monotonic(), time.process_time()
    fitter.refit(fit, examples)
    row = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu_started}
    return row | {"base": fit.trial.base.model.name, "hardware": hardware()}


def low_guesses(fitter: HeadFitter, truth: sets.Truth, test: sets.Truth) -> dict[str, dict]:
    """Guesses 30% low, two of them slipped by a digit, and five exact counts."""
    wanted = np.array(list(test.values()))
    unseen = survey([sets.labelled(*each) for each in test.items()], Progress())
    errors = []
    for draw in range(DRAWS):
        random = np.random.default_rng(draw)
        photos, order = sets.guessed(truth, random, 0.7), random.permutation(len(truth))
        for index in order[:2]:
            photos[index] = sets.labelled(photos[index].path, 10 * photos[index].total().count)
        for index in order[2:7]:
            photos[index] = sets.labelled(photos[index].path, truth[photos[index].path], True)
        trial = fitter.fit(survey(photos, Progress())).trial
        errors.append(Errors.between([trial.count(each) for each in unseen], wanted))
    biases = np.array([each.bias for each in errors])
    shared = {"photos": len(test), "mean_count": wanted.mean()}
    low = {"mae": np.mean([each.mae for each in errors]), "bias": biases.mean()}
    low["within_10"] = np.mean(np.abs(biases) <= 0.1 * wanted.mean())
    return {f"low guesses, mean of {DRAWS} draws": shared | low}


def ranges(
    fitter: HeadFitter, pool: list[Example], test: list[Example], name: str = "", most: int = 40
) -> dict:
    """Draws from `pool`, with new guesses at its exact photos. Scored on the rest of `test`."""
    rows = {}
    for number in sorted({20, min(most, len(pool))}):
        draws = []
        for draw in range(DRAWS):
            random = np.random.default_rng(draw)
            drawn = [pool[index] for index in random.permutation(len(pool))[:number]]
            fit = fitter.fit([replace(x, photo=sets.as_guess(x.photo, random)) for x in drawn])
            trial, found = fit.trial, []
            for each in (x for x in test if x not in drawn):
                seen = trial.base.encode(each, upright=trial.kind is not Kind.NEW).prediction
                count, truth = trial.count(each), each.total.count
                low, high = fit.verdict.calibration.interval(seen).range(count)
                width = (high - low) / 2 / max(count, 1)
                found.append(
                    (truth, abs(count - truth), count - truth, low <= truth <= high, width)
                )
            *means, _ = np.mean(found, axis=0)
            draws.append([*means, np.median([each[-1] for each in found]), len(found)])
        columns = ("mean_count", "mae", "bias", "coverage", "half_width", "photos")
        row = dict(zip(columns, np.mean(draws, axis=0), strict=True)) | {"guesses": number}
        rows[f"{name}mean of {DRAWS} draws of {number}"] = row
    return rows


def examples(table: Path, exact: bool = False) -> list[Example]:
    photos = read_labels([table])
    exactly = [sets.labelled(each.path, each.total().count, exact=True) for each in photos]
    return survey(exactly if exact else photos, Progress())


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
    fitter, test = HeadFitter(work), examples(folder / "test.csv", exact=True)
    pool = examples(folder / "guesses.csv")
    if halves:
        # With ten more frames, the classroom has forty to draw from too.
        truth = dict(list((halves[0] | getattr(sets, data)(40)[0]).items())[:40])
        pool = survey([sets.labelled(*each, exact=True) for each in truth.items()], Progress())
    if data == "bus_station":
        counter, cost = taught(folder, work / "fast", "--set", "base=fast")
        rows["train --set base=fast"] = cost | scores(folder, counter)[0]
        rows["refit"] = refit(fitter, pool)
        test = test[::2]
        pool += test
        own = [[x for x in each if x.photo.path.name.startswith("1-")] for each in (pool, test)]
        rows |= ranges(fitter, *own, "one camera, ", most=20)
    elif data == "classroom":
        rows["untaught"] = {"base": "bundled"} | scores(folder, roughcount.load())[0]
        rows |= low_guesses(fitter, *halves)
    elif data == "seal_pups":
        rows |= rescaled(counter, list(halves[1]), counts)
    return rows | ranges(fitter, pool, test)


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
