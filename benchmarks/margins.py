"""Fitting a range to errors from many kinds of scene, so that it also holds on the next kind."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from roughcount.counting.clues import Sight
from roughcount.counting.ranges import Calibration, Familiarity, Margins, calibrate, conformal

# What a miss costs against the same amount of needless width, at first, and how that rises.
_MISS_COST, _RAISE, _MOST_ROUNDS = 12.0, 1.25, 12
# A new camera may be a little off however clear its people look.
_LEAST = {"always": 0.3, "count": 0.06}


@dataclass(frozen=True, eq=False)
class Trial:
    sight: Sight
    truth: float
    set: str
    origin: str
    """Altered copies are left out together with the set that they come from."""


def fit_range(trials: list[Trial], least_coverage: float) -> Calibration:
    """Quantile regression for each side. A set's misses cost more until it is covered.

    A set is covered when its errors' conformal quantile at `least_coverage` is inside their ranges.
    The cost rises only on the side where the set has more misses.
    """
    features = np.array([each.sight.features for each in trials])
    familiarity = Familiarity.fit(features)
    clues = [each.sight.clues(familiarity.unfamiliarity(each.sight.features)) for each in trials]
    table, names = np.array([list(each.values()) for each in clues]), list(clues[0])
    counts, truth = table[:, names.index("count")], np.array([each.truth for each in trials])
    errors, least = truth - counts, [_LEAST.get(name, 0) for name in names]
    _, sets, sizes = np.unique([t.set for t in trials], return_inverse=True, return_counts=True)
    # Each set counts the same, and an error counts against the size of its crowd.
    weights, costs = 1 / sizes[sets] / (counts + 3) ** 0.8, np.full((2, len(sizes)), _MISS_COST)
    for _ in range(_MOST_ROUNDS):
        sides = [
            _quantile(table, sign * errors, weights, cost[sets], least)
            for sign, cost in zip((-1, 1), costs, strict=True)
        ]
        outside = np.array([-errors - table @ sides[0], errors - table @ sides[1]]) > 1e-6
        uncovered = [
            each
            for each in range(len(sizes))
            if conformal(outside[:, sets == each].any(axis=0).astype(float), least_coverage)
        ]
        if not uncovered:
            break
        for each in uncovered:
            below, above = outside[:, sets == each].sum(axis=1)
            costs[int(above >= below), each] *= _RAISE
    fewer, more = (dict(zip(names, side.round(4), strict=True)) for side in sides)
    fitted = {"margins": Margins(fewer=fewer, more=more), "familiarity": familiarity}
    return calibrate(counts, truth, features).model_copy(update=fitted)


def _quantile(
    table: np.ndarray, errors: np.ndarray, weights: np.ndarray, costs: np.ndarray, least: list
) -> np.ndarray:
    """The weights of the columns that minimise the pinball loss."""
    slack = sparse.eye(len(table))
    return linprog(
        np.r_[np.zeros(len(least)), costs * weights, weights],
        A_eq=sparse.hstack([table, slack, -slack]),
        b_eq=errors,
        bounds=[(each, None) for each in (*least, *[0] * 2 * len(table))],
    ).x[: len(least)]
