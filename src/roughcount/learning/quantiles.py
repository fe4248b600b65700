"""Calibrating a range over many kinds of scene, so that it also holds on the next kind.

This is conformalised quantile regression (Romano, Patterson and Candès, 2019), cross-fitted by
scene: the quantiles are scaled by what they lack on scenes that they were not fitted to.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from roughcount.counting.familiarity import Familiarity
from roughcount.counting.intervals import COVERAGE, Quantiles
from roughcount.counting.prediction import Prediction
from roughcount.counting.predictors import predictors

Doubles: TypeAlias = NDArray[np.float64]

_EACH_SIDE = (1 + COVERAGE) / 2
# A new camera may be a little off however clear its people look.
_LEAST = {"always": 0.3, "count": 0.06}
# As the zones of the field benchmark's validation split call for.
_PART_POWER = 0.75


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo that the model did not train on."""

    prediction: Prediction
    truth: float
    scene: str


def fit_quantiles(samples: Sequence[Sample]) -> Quantiles:
    """From two or more scenes, each of which counts the same however many photos it has."""
    familiarity = Familiarity.fit(np.array([each.prediction.features for each in samples]))
    rows = [
        predictors(each.prediction, familiarity.unfamiliarity(each.prediction.features))
        for each in samples
    ]
    names = list(rows[0])
    table = np.array([[row[name].value() for name in names] for row in rows])
    counts = table[:, names.index("count")]
    errors = np.array([each.truth for each in samples]) - counts
    _, scenes, photos = np.unique([x.scene for x in samples], False, True, True)
    least = np.array([_LEAST.get(name, 0.0) for name in names])
    fewer, more = (
        dict(zip(names, _side(table, side, counts, scenes, 1 / photos[scenes], least), strict=True))
        for side in (-errors, errors)
    )
    return Quantiles(
        photos=len(samples), familiarity=familiarity, part_power=_PART_POWER, fewer=fewer, more=more
    )


def _side(
    table: Doubles,
    errors: Doubles,
    counts: Doubles,
    scenes: NDArray[np.intp],
    weights: Doubles,
    least: Doubles,
) -> list[float]:
    """The weight of each predictor, such that `errors` seldom pass their sum."""
    # An error counts against the size of its crowd.
    costs = weights / (counts + 3) ** 0.8
    needed = np.empty(len(table))
    for scene in np.unique(scenes):
        own = scenes == scene
        others = ~own if scenes.any() else own
        fitted = _quantile(table[others], errors[others], costs[others], least)
        needed[own] = errors[own] / (table[own] @ fitted)
    factor = np.quantile(needed, _EACH_SIDE, method="inverted_cdf", weights=weights)
    return [round(float(x), 4) for x in max(factor, 1) * _quantile(table, errors, costs, least)]


def _quantile(table: Doubles, errors: Doubles, costs: Doubles, least: Doubles) -> Doubles:
    """The weights of the columns that minimise the pinball loss, as a linear programme."""
    slack = sparse.eye(len(table))
    solution = linprog(
        np.r_[np.zeros(len(least)), _EACH_SIDE * costs, (1 - _EACH_SIDE) * costs],
        A_eq=sparse.hstack([table, slack, -slack]),
        b_eq=errors,
        bounds=[(each, None) for each in (*least, *[0] * 2 * len(table))],
    )
    return np.asarray(solution.x[: len(least)])
