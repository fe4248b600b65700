"""Teaching a model which way up a picture is, by logistic regression on its features."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from roughcount.learning.loss import Doubles

Weights = tuple[tuple[float, ...], ...]

_RIDGE = 0.004
_FEWEST_PICTURES = 30
# Chance is a quarter. Seen from above, every way is up.
_LEAST_RIGHT = 0.5


def fit_orientation(features: Doubles, turns: NDArray[np.intp], earlier: Weights = ()) -> Weights:
    """From pictures that were given so many anticlockwise quarter `turns`.

    The last third decides between a new fit, the `earlier` weights and none at all.
    """
    learned = 2 * len(turns) // 3
    if len(turns) < _FEWEST_PICTURES:
        return earlier

    def right(weights: Weights) -> float:
        if not weights:
            return _LEAST_RIGHT
        scores = _with_ones(features[learned:]) @ np.array(weights).T
        return float(np.mean(scores.argmax(axis=1) == turns[learned:]))

    return max((earlier, (), _regression(features[:learned], turns[:learned])), key=right)


def _regression(features: Doubles, turns: NDArray[np.intp]) -> Weights:
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    inputs, wanted = _with_ones((features - mean) / deviation), np.eye(4)[turns]

    def objective(flat: Doubles) -> tuple[float, Doubles]:
        logs = log_softmax(inputs @ flat.reshape(4, -1).T, axis=1)
        slopes = (np.exp(logs) - wanted).T @ inputs / len(turns)
        loss = _RIDGE * flat @ flat - (wanted * logs).sum() / len(turns)
        return loss, 2 * _RIDGE * flat + slopes.ravel()

    best = minimize(objective, np.zeros(4 * inputs.shape[1]), jac=True, method="L-BFGS-B")
    rows = best.x.reshape(4, -1)
    weights = rows[:, :-1] / deviation
    rows = np.column_stack([weights, rows[:, -1] - weights @ mean])
    return tuple(tuple(float(f"{each:.5g}") for each in row) for row in rows)


def _with_ones(features: Doubles) -> Doubles:
    return np.column_stack([features, np.ones(len(features))])
