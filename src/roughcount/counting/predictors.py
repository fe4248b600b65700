"""What a picture's own map says about how wrong its count may be, and where."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roughcount.counting.prediction import Floats, Prediction

# Heads of this many pixels count half as small, or as far.
_SMALL_HEAD = 6.0
_FAR_HEAD = 14.0
_INVISIBLE_HEAD = 5.0
# One person's share of the map lies within this many cells.
_PERSON = 7

RETIRED = ("distant",)
"""Stored cards have a weight for it, and new fits do not."""


class Predictor(NamedTuple):
    """A number of people that the error grows with: the sum of `cells`, to a power."""

    cells: Floats
    power: float = 1.0

    def value(self, pictures: float = 1.0) -> float:
        """The `pictures` of one mosaic err alike, so their errors add up and do not cancel."""
        return pictures * float((self.cells.sum(dtype=np.float64) / pictures) ** self.power)


def small_people(prediction: Prediction, head: float = _SMALL_HEAD) -> Floats:
    """The part of the map whose people are hardly large enough to see."""
    return prediction.map.cells * _smallness(prediction, head)


def _smallness(prediction: Prediction, head: float = _SMALL_HEAD, steepness: int = 4) -> Floats:
    """For each cell, from 0 to 1: whether a head there would be under `head` pixels."""
    if prediction.sizes is None or prediction.seen_sizes is None:
        return np.zeros_like(prediction.map.cells)
    # Enlarging a photo adds no detail.
    sizes = np.minimum(prediction.sizes, prediction.seen_sizes)
    return np.asarray(1 / (1 + (sizes / head) ** steepness), np.float32)


def predictors(prediction: Prediction, unfamiliarity: float) -> dict[str, Predictor]:
    cells = prediction.map.cells
    nearby = sliding_window_view(np.pad(cells, _PERSON // 2), _PERSON, axis=0).sum(axis=-1)
    nearby = sliding_window_view(nearby, _PERSON, axis=1).sum(axis=-1)
    lower = np.minimum(cells[1:], cells[:-1])
    # Far traces that add up to no whole person.
    faint = small_people(prediction, _FAR_HEAD) * (1 - nearby.clip(max=1))
    far = np.median(_smallness(prediction, _INVISIBLE_HEAD, steepness=8))
    return {
        "always": Predictor(np.zeros_like(cells), 0),
        "count": Predictor(cells),
        "root": Predictor(cells, 0.5),
        "small": Predictor(small_people(prediction)),
        "faint": Predictor(faint, 0.5),
        # Heat with no gap between two people.
        "merged": Predictor(np.pad(np.minimum(lower[:, 1:], lower[:, :-1]), (0, 1))),
        # Traces, in a picture of which most is so far away that a person would hardly show.
        "far": Predictor(faint * far**2, 0.5),
        "unfamiliar": Predictor(cells * max(unfamiliarity - 1, 0.0)),
        "distant": Predictor(small_people(prediction) * _smallness(prediction).mean() ** 2, 0.5),
    }
