"""The policy for a picture that lies on its side, or upside down: count it as if upright."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.prediction import Network, Prediction
from roughcount.counting.preprocessing import Pixels

Orientation: TypeAlias = Sequence[Sequence[float]]
"""A row for each number of anticlockwise quarter turns: weights of the features, then a bias."""

# Most pictures are upright, so another way must win by this much, in log odds.
_SURE = 1.0
# Upside down can look a little upright, so the search ends early only beyond these log odds.
_CLEARLY = 3.0
# It is the people who show which way is up.
_FEWEST_PEOPLE = 2


def find_upright(
    network: Network, weights: Orientation, view: Pixels, first: Prediction
) -> tuple[int, Prediction]:
    """By how many quarters `view` was turned, and its prediction once upright.

    If the `first`, of the picture as it lies, does not look upright, it is turned the likeliest
    ways until it clearly does, or else the most upright way wins.
    """
    best, most = (0, first), -_SURE
    if looks_turned(weights, first):
        for turns in (1 + np.argsort(-_scores(weights, first)[1:])).tolist():
            prediction = network(np.rot90(view, -turns))
            if (odds := _uprightness(weights, prediction)) > most:
                best, most = (turns, prediction), odds
            if most > _CLEARLY:
                break
    return best


def looks_turned(weights: Orientation, first: Prediction) -> bool:
    """Whether other ways up are worth a try."""
    enough = bool(weights) and first.map.sum() >= _FEWEST_PEOPLE
    return bool(enough and _uprightness(weights, first) < -_SURE)


def turning_back(network: Callable[..., Prediction], turns: int) -> Callable[..., Prediction]:
    """`network` for pictures that were turned. Its maps, and any mask, lie as the pictures do."""
    return lambda *grids: network(*(np.rot90(each, -turns) for each in grids)).turned(turns)


def _scores(weights: Orientation, prediction: Prediction) -> NDArray[np.float64]:
    """How likely each number of turns is, in logarithms."""
    return np.asarray(np.array(weights) @ np.append(prediction.features, [1.0]))


def _uprightness(weights: Orientation, prediction: Prediction) -> float:
    """The log odds of upright against the likeliest other way."""
    upright, *others = _scores(weights, prediction)
    return float(upright - max(others))
