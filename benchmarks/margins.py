"""Fitting a range to errors from many kinds of scene, so that it also holds on the next kind."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from roughcount.counting.clues import Sight
from roughcount.counting.ranges import Calibration, Familiarity, Margins, calibrate, conformal

# What a miss costs against the same amount of needless width, at first, and how that rises.
_MISS_COST, _RAISE, _MOST_ROUNDS = 12.0, 1.25, 8
# A new camera may be a little off however clear its people look.
_LEAST = {"always": 0.3, "count": 0.06}


@dataclass(frozen=True, eq=False)
class Trial:
    sight: Sight
    truth: float
    set: str
    origin: str
    """Altered copies are left out together with the set that they come from."""


def fit_range(trials: list[Trial]) -> Calibration:
    """Quantile regression for each side. A set's misses cost more until it is covered.

    A set is covered when the conformal quantile of its errors lies inside their ranges.
    """
    features = np.array([each.sight.features for each in trials])
    familiarity = Familiarity.fit(features)
    clues = [each.sight.clues(familiarity.unfamiliarity(each.sight.features)) for each in trials]
    table, names = np.array([list(each.values()) for each in clues]), list(clues[0])
    counts, truth = table[:, names.index("count")], np.array([each.truth for each in trials])
    errors, least = truth - counts, [_LEAST.get(name, 0) for name in names]
    _, sets, sizes = np.unique([t.set for t in trials], return_inverse=True, return_counts=True)
    # Each set counts the same, and an error counts against the size of its crowd.
    weights, costs = 1 / sizes[sets] / (counts + 3) ** 0.8, np.full(len(sizes), _MISS_COST)
    for _ in range(_MOST_ROUNDS):
        sides = [_quantile(table, s * errors, weights, costs[sets], least) for s in (-1, 1)]
        outside = np.maximum(-errors - table @ sides[0], errors - table @ sides[1])
        uncovered = np.array([conformal(outside[sets == i]) > 1e-6 for i in range(len(sizes))])
        if not uncovered.any():
            break
        costs[uncovered] *= _RAISE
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
