"""Scores spot checks of twelve patches, answered from the head points, in spot_checks.csv.

    python -m benchmarks.spot_checks
    python -m benchmarks.spot_checks --split validation   # prints, and records nothing

The maps are those of benchmarks.field, and need its data. Each photo is checked with several seeds.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.field import by_set, predictions, record, rounded
from benchmarks.field_sets import SPLITS
from roughcount.analysis.spot_checks.check import spot_check
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.core.estimate import Estimate
from roughcount.counting.model import Model

RESULTS = Path(__file__).with_name("spot_checks.csv")
COLUMNS = [
    "map",
    "set",
    "photos",
    "mean_count",
    "model_mae",
    "mae",
    "bias",
    "inside",
    "half_width",
    "heads_counted",
    "all_counted",
]
# With how many seeds each photo is checked.
SETS = {"part_a": 10, "part_b": 3, "classrooms": 10, "beaches": 10}


def densest_people_erased(cells: np.ndarray) -> np.ndarray:
    """Without the densest cells that together hold a third of the count."""
    ordered = np.sort(cells.ravel())
    return cells < ordered[np.searchsorted(ordered.cumsum(), cells.sum() * 2 / 3) - 1]


def densest_band_erased(cells: np.ndarray) -> np.ndarray:
    """Without the upper, middle or lower third of the picture, whichever holds most."""
    bands = np.arange(len(cells)) * 3 // len(cells)
    return (bands != np.bincount(bands, cells.sum(axis=1)).argmax())[:, None]


MAPS: dict[str, tuple[str, Callable]] = {
    "bundled": ("bundled", lambda _: 1),
    "fast": ("fast", lambda _: 1),
    "halved": ("bundled", lambda _: 0.5),
    "densest cells erased": ("bundled", densest_people_erased),
    "densest band erased": ("bundled", densest_band_erased),
}


def heads_in(patch: Patch, heads: np.ndarray) -> int:
    corner, sides = np.reshape(patch.box, (2, 2))
    return int(((heads >= corner) & (heads < corner + sides)).all(axis=1).sum())


def scores(surveys: list[list[tuple[Estimate, list]]], seeds: int) -> dict[str, float]:
    """Each survey is checked as a whole. It has an estimate and the heads for each picture."""
    rows = []
    for number, survey in enumerate(surveys):
        estimates = [estimate for estimate, _ in survey]
        heads = [np.reshape(xy, (-1, 2)).clip(0, np.subtract(x.map.size, 1)) for x, xy in survey]
        known = sum(map(len, heads)), sum(each.count for each in estimates)
        check = None
        for seed in range(seeds):
            # Where twelve patches cover the photo, every seed gives the same.
            if check is None or check.has_more:
                check = spot_check(estimates, seed=number * seeds + seed)
                answers = [heads_in(each, heads[each.index]) for each in check.patches]
                result = check.result(answers)
            rows.append((*known, result.count, result.low, result.high, sum(answers)))
    truth, model, count, low, high, counted = np.array(rows).T
    return {
        "photos": sum(map(len, surveys)),
        "mean_count": truth.mean(),
        "model_mae": np.abs(model - truth).mean(),
        "mae": np.abs(count - truth).mean(),
        "bias": (count - truth).mean(),
        "inside": np.mean((low <= truth) & (truth <= high)),
        "half_width": np.median((high - low) / 2 / np.maximum(count, 1)),
        "heads_counted": counted.mean(),
        "all_counted": np.mean(low == high),
    }


def rows(split: str, maps: list[str], sets: list[str]) -> Iterator[dict]:
    for name in maps:
        source, kept = MAPS[name]
        model = Model.open(source)
        for set_name in sets:
            cases, seeds = by_set(split)[set_name], SETS[set_name]
            estimates = [model.estimate(each) for each in predictions(model, cases)]
            spoilt = [replace(x, map=x.map.weighted(kept(x.map.cells))) for x in estimates]
            photos = list(zip(spoilt, [case.heads for case in cases], strict=True))
            yield {"map": name, "set": set_name} | scores([[each] for each in photos], seeds)
            if name == "bundled":
                yield {"map": "bundled, as one list", "set": set_name} | scores([photos], 60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--maps", nargs="+", choices=MAPS, default=list(MAPS))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    options = parser.parse_args()
    for row in map(rounded, rows(options.split, options.maps, options.sets)):
        print(*(f"{name}={value}" for name, value in row.items()), flush=True)
        if options.split == "test":
            record(RESULTS, COLUMNS, [row])


if __name__ == "__main__":
    main()
