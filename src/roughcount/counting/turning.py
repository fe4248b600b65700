"""Counting a picture that lies on its side, or upside down, as if it were upright."""

from collections.abc import Sequence

import numpy as np

from roughcount.counting.preprocessing import Pixels
from roughcount.counting.views import Network, Reading

Weights = Sequence[Sequence[float]]
"""A row for each number of anticlockwise quarter turns: weights of the features, then a bias."""

# Most pictures are upright, so another way must win by this much, in log odds.
_SURE = 1.0
# It is the people who show which way is up.
_FEWEST_PEOPLE = 2


def set_upright(
    network: Network, weights: Weights, view: Pixels, first: Reading
) -> tuple[Network, Reading]:
    """The network to count with, and its reading of `view`, given the `first` as it lies.

    A picture that does not look upright is turned the likeliest ways until it does.
    """
    if weights and first.cells.sum() >= _FEWEST_PEOPLE and (ways := _ways(weights, first))[0]:
        for turns in filter(None, ways):
            turned = turning_back(network, turns)
            if _ways(weights, reading := turned(view))[0] == 0:
                return turned, reading
    return network, first


def _ways(weights: Weights, reading: Reading) -> list[int]:
    """The numbers of turns that the picture may have had, the likeliest first."""
    scores = np.array(weights) @ np.append(reading.features, [1.0])
    scores[0] += _SURE
    return [int(turns) for turns in np.argsort(-scores)]


def turning_back(network: Network, turns: int) -> Network:
    """`network` for pictures that were turned. Its maps lie as the pictures do."""

    def read(pixels: Pixels) -> Reading:
        cells, features, sizes = network(np.rot90(pixels, -turns))
        sizes = None if sizes is None else np.rot90(sizes, turns).copy()
        return Reading(np.rot90(cells, turns).copy(), features, sizes)

    return read
