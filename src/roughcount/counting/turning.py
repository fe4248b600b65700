"""Counting a picture that lies on its side, or upside down, as if it were upright."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.preprocessing import Pixels
from roughcount.counting.views import Network, Reading

Weights = Sequence[Sequence[float]]
"""A row for each number of anticlockwise quarter turns: weights of the features, then a bias."""

# Most pictures are upright, so another way must win by this much, in log odds.
_SURE = 1.0
# Upside down can look a little upright, so the search ends early only beyond these log odds.
_CLEARLY = 3.0
# It is the people who show which way is up.
_FEWEST_PEOPLE = 2


def set_upright(
    network: Network, weights: Weights, view: Pixels, first: Reading
) -> tuple[Network, Reading]:
    """The network to count with, and its reading of `view`, given the `first` as it lies.

    A picture that does not look upright is turned the likeliest ways until it clearly does, or
    else the most upright way wins.
    """
    best, most = (network, first), -_SURE
    if weights and first.cells.sum() >= _FEWEST_PEOPLE and _uprightness(weights, first) < most:
        for turns in 1 + np.argsort(-_scores(weights, first)[1:]):
            turned = turning_back(network, int(turns))
            if (odds := _uprightness(weights, reading := turned(view))) > most:
                best, most = (turned, reading), odds
            if most > _CLEARLY:
                break
    return best


def _scores(weights: Weights, reading: Reading) -> NDArray[np.float64]:
    """How likely each number of turns is, in logarithms."""
    return np.asarray(np.array(weights) @ np.append(reading.features, [1.0]))


def _uprightness(weights: Weights, reading: Reading) -> float:
    """The log odds of upright against the likeliest other way."""
    upright, *others = _scores(weights, reading)
    return float(upright - max(others))


def turning_back(network: Network, turns: int) -> Network:
    """`network` for pictures that were turned. Its maps lie as the pictures do."""

    def read(pixels: Pixels) -> Reading:
        cells, features, sizes = network(np.rot90(pixels, -turns))
        sizes = None if sizes is None else np.rot90(sizes, turns).copy()
        return Reading(np.rot90(cells, turns).copy(), features, sizes)

    return read
