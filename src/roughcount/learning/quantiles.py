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
from roughcount.counting.predictors import RETIRED, predictors

Doubles: TypeAlias = NDArray[np.float64]

_EACH_SIDE = (1 + COVERAGE) / 2
# A new camera may be a little off however clear its people look. Most scenes are counted low, so
# the data say little of the other side, where labels leave out people who are half hidden,
# and where a crowd that is judged by its texture is taken to be denser than it is.
_LEAST_FEWER = {"always": 0.3, "count": 0.03, "root": 0.4, "small": 0.35, "merged": 0.3}
# Beside a barely visible person stand some who are not visible at all. Few labels tell of those,
# so `small` and `far` are what the field benchmark's web photos and beaches call for.
_LEAST_MORE = {"always": 0.3, "count": 0.06, "small": 2.5, "far": 400.0}
# As the zones of the field benchmark's validation split call for.
_PART_POWER = 0.75


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo that the model did not train on."""

    prediction: Prediction
    truth: float
    scene: str


def fit_quantiles(samples: Sequence[Sample]) -> Quantiles:
    """Each scene counts the same, however many photos it has."""
    familiarity = Familiarity.fit(np.array([each.prediction.features for each in samples]))
    rows = [
        predictors(each.prediction, familiarity.unfamiliarity(each.prediction.features))
        for each in samples
    ]
    names = [name for name in rows[0] if name not in RETIRED]
    table = np.array([[row[name].value() for name in names] for row in rows])
    counts = table[:, names.index("count")]
    errors = np.array([each.truth for each in samples]) - counts
    _, scenes, photos = np.unique([x.scene for x in samples], False, True, True)
    weights = 1 / photos[scenes]
    # An error counts against the size of its crowd.
    costs = weights / (counts + 3) ** 0.8
    misses = np.array([-errors, errors])
    least = np.array([[side.get(x, 0.0) for x in names] for side in (_LEAST_FEWER, _LEAST_MORE)])

    def sides(rows: NDArray[np.bool_]) -> Doubles:
        pairs = zip(misses, least, strict=True)
        return np.array([_quantile(table[rows], x[rows], costs[rows], y) for x, y in pairs])

    # By what factor the range would have had to grow, had the photo's scene been left out.
    needed = np.empty(len(table))
    for own in (scenes == scene for scene in np.unique(scenes)):
        fitted = sides(own if own.all() else ~own)
        needed[own] = (misses[:, own] / (fitted @ table[own].T)).max(axis=0)
    factor = np.quantile(needed, COVERAGE, method="inverted_cdf", weights=weights)
    fitted = (max(factor, 1) * sides(np.ones(len(table), bool))).round(4)
    fewer, more = (dict(zip(names, side, strict=True)) for side in fitted.tolist())
    return Quantiles(
        photos=len(samples), familiarity=familiarity, part_power=_PART_POWER, fewer=fewer, more=more
    )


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
