"""Scores a model on photos of many kinds, and records it in field.csv.

    python -m benchmarks.field bundled
    python -m benchmarks.field my-model --split validation   # prints, and records nothing
    python -m benchmarks.field detr

ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD name the data. What a model saw is kept under runs/, so an
interrupted run resumes.
"""

import argparse
import csv
import hashlib
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from benchmarks.field_sets import SPLITS, WORK, Case, cases
from roughcount.analysis.scores import Errors
from roughcount.core.count_map import sum_over
from roughcount.core.estimate import Estimate
from roughcount.counting.folder import BRANCH, GRAPH
from roughcount.counting.model import Model
from roughcount.counting.prediction import Prediction
from roughcount.files import atomic_file

RESULTS = Path(__file__).with_name("field.csv")
COLUMNS = [
    "model",
    "set",
    "photos",
    "mean_count",
    "mae",
    "rmse",
    "bias",
    "median_error",
    "mean_answer",
    "highest_answer",
    "inside",
    "half_width",
    "zones_inside",
    "marks_f1",
]
_ZONES_ACROSS = (2, 4)
_DETR_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95)
_DETR_CHOICES, _DETR_CROWDS = 25, 11


def predictions(model: Model, chosen: list[Case]) -> Iterator[Prediction]:
    card = model.card
    looking = card.preprocessing.model_dump(exclude_defaults=True)
    graphs = card.checksums[GRAPH] + card.checksums.get(BRANCH, "")
    key = f"{graphs}{looking}{card.gain}{card.orientation}"
    folder = WORK / "seen" / hashlib.sha256(key.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    for case in chosen:
        if not (file := folder / f"{case.name}.pickle").exists():
            with atomic_file(file) as scratch:
                scratch.write_bytes(pickle.dumps(model.predict(case.photo())))
        yield pickle.loads(file.read_bytes())


def zones_inside(estimate: Estimate, heads: list) -> list[bool]:
    """For each quarter and each sixteenth that holds someone, whether its range holds the truth."""
    x, y = (np.reshape(heads, (-1, 2)) / estimate.map.size).T
    inside = []
    for across in _ZONES_ACROSS:
        truth = np.histogram2d(y, x, across, [(0, 1), (0, 1)])[0]
        for (row, column), true in np.ndenumerate(truth):
            count, low, high = estimate.part(
                partial(sum_over, (column, row, 1, 1), (across, across))
            )
            inside += [low <= true <= high] if max(count, true) >= 0.5 else []
    return inside


def matched(points: np.ndarray, boxes: np.ndarray) -> int:
    """How many marks can each be given a box of their own that they lie in."""
    inside = ((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:])).all(axis=2)
    return int((maximum_bipartite_matching(csr_array(inside)) >= 0).sum())


def count_scores(counts: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    errors = counts - truth
    return {
        **vars(Errors.between(counts, truth)),
        "mean_count": truth.mean(),
        "median_error": np.median(np.abs(errors) / np.maximum(truth, 1)),
        "mean_answer": counts.mean(),
        "highest_answer": counts.max(),
    }


def range_scores(estimates: list[Estimate], truth: np.ndarray) -> dict[str, float]:
    counts, low, high = np.array([(each.count, each.low, each.high) for each in estimates]).T
    return {
        "inside": np.mean((low <= truth) & (truth <= high)),
        "half_width": np.median((high - low) / 2 / np.maximum(counts, 1)),
    }


def place_scores(estimates: list[Estimate], chosen: list[Case]) -> dict[str, float]:
    pairs, scores = list(zip(estimates, chosen, strict=True)), {}
    if all(case.heads is not None for case in chosen) and any(case.heads for case in chosen):
        scores["zones_inside"] = np.mean(
            [x for e, case in pairs for x in zones_inside(e, case.heads)]
        )
    if all(case.boxes is not None for case in chosen):
        hits = sum(matched(e.points, np.reshape(case.boxes, (-1, 4))) for e, case in pairs)
        scores["marks_f1"] = 2 * hits / sum(len(e.points) + case.count for e, case in pairs)
    return scores


def by_set(split: str) -> dict[str, list[Case]]:
    names = dict.fromkeys(case.set for case in cases(split))
    return {name: [case for case in cases(split) if case.set == name] for name in names}


def model_rows(source: str, split: str, wanted: list[str]) -> Iterator[dict]:
    model = Model.open(source)
    for name, chosen in by_set(split).items():
        if wanted and name not in wanted:
            continue
        estimates = [model.estimate(each) for each in predictions(model, chosen)]
        truth = np.array([case.count for case in chosen])
        scores = count_scores(np.array([each.count for each in estimates]), truth)
        scores |= range_scores(estimates, truth) | place_scores(estimates, chosen)
        yield {"model": model.name, "set": name, **scores}


def detr_rows(split: str) -> Iterator[dict]:
    """It has 100 queries, so a sample of the dense sets shows enough."""
    from recipes.detector import Detector

    detector, folder = Detector(), WORK / "seen/detr"
    folder.mkdir(parents=True, exist_ok=True)

    def scores(chosen: list[Case]) -> np.ndarray:
        for case in chosen:
            if not (file := folder / f"{case.name}.npy").exists():
                np.save(file, detector.scores(Image.open(case.path).convert("RGB")).numpy())
        return np.array([np.load(folder / f"{case.name}.npy") for case in chosen])

    for name, chosen in by_set(split).items():
        if name in ("turned", "web_480", "bus_station", "beaches", "campus"):
            continue
        # It gets the best threshold for everyday photos, or for groups in the other sets.
        trial = by_set("validation")["everyday" if name in ("everyday", "empty") else "groups"]
        trial = trial[:: len(trial) // _DETR_CHOICES]
        found, truth = scores(trial), [case.count for case in trial]
        bar = min(_DETR_THRESHOLDS, key=lambda t: np.abs((found > t).sum(axis=1) - truth).mean())
        if name in ("web", "part_a", "part_b"):
            chosen = chosen[:: len(chosen) // _DETR_CROWDS]
        counts = (scores(chosen) > bar).sum(axis=1)
        yield {"model": "detr", "set": name} | count_scores(
            counts, np.array([case.count for case in chosen])
        )


def record(path: Path, columns: list[str], new_rows: list[dict]) -> None:
    """Replace the rows that have the same first two columns."""
    old = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
    rows = {(row[columns[0]], row[columns[1]]): row for row in old + new_rows}
    with atomic_file(path) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


def rounded(row: dict) -> dict:
    return {k: v if isinstance(v, str | int) else round(float(v), 3) for k, v in row.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="bundled, fast, a model folder, or detr")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--sets", nargs="*", default=[], help="only these")
    options = parser.parse_args()
    if options.model == "detr":
        rows = detr_rows(options.split)
    else:
        rows = model_rows(options.model, options.split, options.sets)
    for row in map(rounded, rows):
        print(*(f"{name}={value}" for name, value in row.items()), flush=True)
        if options.split == "test":
            record(RESULTS, COLUMNS, [row])


if __name__ == "__main__":
    main()
