"""Fits a shipped model's range on the field benchmark's choice halves, or checks the method.

    python -m benchmarks.ranges fit FOLDER    # writes the range into the folder's card
    python -m benchmarks.ranges check MODEL   # writes ranges.csv

The check leaves one whole set out of the fit at a time, and scores that set's final half.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.field import by_set, range_scores, record, rounded, sights, zones
from benchmarks.field_sets import cases
from benchmarks.margins import Trial, fit_range
from roughcount.analysis.scores import Errors
from roughcount.core.estimate import Estimate
from roughcount.counting.card import Validation
from roughcount.counting.folder import CARD
from roughcount.counting.model import Model
from roughcount.counting.ranges import COVERAGE, Calibration

RESULTS = Path(__file__).with_name("ranges.csv")
_PART_POWERS = np.linspace(1, 0.3, 15).round(2)


def least_coverage(model: Model) -> float:
    """Of any one set. Holding 90% of its worst sets would widen all `fast`'s ranges by half."""
    return 0.84 if model.name == "fast" else COVERAGE


def trials(model: Model, half: str) -> list[Trial]:
    seen = zip(sights(model, cases(half)), cases(half), strict=True)
    return [Trial(sight, case.count, case.set, case.origin) for sight, case in seen]


def with_zones(model: Model, calibration: Calibration) -> Calibration:
    """The narrowest ranges for zones that hold nine in ten of every set's tile counts."""
    tiled = [
        [
            (sight, zones(case, sight.map))
            for sight, case in zip(sights(model, chosen), chosen, strict=True)
        ]
        for chosen in by_set("choice").values()
        if any(case.heads for case in chosen)
    ]

    def coverage(candidate: Calibration, photos: list[tuple]) -> float:
        estimates = [(Estimate(s.map, candidate.spread(s)), pairs) for s, pairs in photos]
        ranges = [(*each.part_range(n), true) for each, pairs in estimates for n, true in pairs]
        return np.mean([low <= true <= high for low, high, true in ranges])

    for power in _PART_POWERS:
        candidate = calibration.model_copy(update={"part_power": float(power)})
        if min(coverage(candidate, photos) for photos in tiled) >= COVERAGE:
            break
    return candidate


def fit(model: Model) -> None:
    chosen = trials(model, "choice")
    calibration = with_zones(model, fit_range(chosen, least_coverage(model)))
    calibration = calibration.model_copy(
        update={"turn_weights": model.card.calibration.turn_weights}
    )
    truth = np.array([each.truth for each in chosen])
    errors = Errors.between([each.sight.map.sum() for each in chosen], truth)
    constant = float(np.abs(truth - np.median(truth)).mean())
    *earlier, last = model.card.history
    last = last.model_copy(update={"validation": Validation(**vars(errors), constant_mae=constant)})
    card = model.card.model_copy(update={"calibration": calibration, "history": (*earlier, last)})
    (model.folder.path / CARD).write_text(card.model_dump_json(indent=1) + "\n")
    print(calibration.margins, calibration.part_power)


def check(model: Model) -> None:
    chosen, final = trials(model, "choice"), trials(model, "final")
    left_out = {
        origin: fit_range([each for each in chosen if each.origin != origin], least_coverage(model))
        for origin in dict.fromkeys(each.origin for each in final)
    }
    rows = []
    for name in (*by_set("final"), "all"):
        inside = [each for each in final if name in (each.set, "all")]
        estimates = [Estimate(t.sight.map, left_out[t.origin].spread(t.sight)) for t in inside]
        scores = range_scores(estimates, np.array([each.truth for each in inside]))
        rows.append(
            rounded({"model": model.name, "left_out": name, "photos": len(inside)} | scores)
        )
        print(*rows[-1].values(), sep="\t")
    record(RESULTS, list(rows[0]), rows)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("fit", "check"):
        sys.exit(__doc__)
    {"fit": fit, "check": check}[sys.argv[1]](Model.open(sys.argv[2]))
