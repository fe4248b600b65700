"""Training again at a larger size, if the things may have been too small to see."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.inputs.photos import Size
from roughcount.learning.held_out import Verdict
from roughcount.learning.split import Example
from roughcount.progress import Progress

LOOKS = 2
_AREA_STEP = 4
_WORTH_A_LOOK = 2.5
# A fixed camera's counts vary little, so a good model may hardly beat a constant. A model is poor
# only if its error is also this share of the mean count. Far larger photos get the stricter bar.
_POOR_SHARE_OF_CONSTANT = 0.4
_POOR_ERROR, _POOR_ERROR_IF_FAR_LARGER = 0.25, 0.15
_FAR_LARGER = 16
# Each look costs several times the one before, and is kept only if it is clearly better.
_CLEARLY_BETTER = 0.95
_INFORMED = 0.8
# Counting never zooms in on larger heads, on fewer people, or for a smaller gain.
_SMALL_HEAD, _FEWEST_PEOPLE, _LEAST_GAIN = 10.0, 0.3, 1.2


class _Attempt(Protocol):
    @property
    def verdict(self) -> Verdict: ...

    @property
    def preprocessing(self) -> Preprocessing: ...


Attempt = TypeVar("Attempt", bound=_Attempt)


def look_closer(
    first: Attempt,
    train_at: Callable[[float], Attempt | None],
    examples: Sequence[Example],
    progress: Progress,
    looks: int = LOOKS,
) -> Attempt:
    """The best of `first` and its successors. `train_at` takes megapixels, and may lack time."""
    best = latest = first
    for _ in range(looks):
        if not (megapixels := _next_size(latest, examples)):
            break
        scores = best.verdict.scores
        progress.note(
            f"The held-out error is {scores.mae:,.1f}. The things may be too small to see, so "
            f"the photos are read again at {megapixels:.2g} megapixels."
        )
        if not (closer := train_at(megapixels)):
            progress.note("There is no time for that within --minutes.")
            break
        latest = closer
        if latest.verdict.scores.mae < _CLEARLY_BETTER * scores.mae:
            best = latest
        elif scores.mae < _INFORMED * scores.constant_mae:
            break
    return best


def has_small_heads(prediction: Prediction) -> bool:
    """Whether zoom might count otherwise, as it also may without sizes or where nobody is seen."""
    cells, sizes = prediction.map.cells, prediction.seen_sizes
    small = cells if sizes is None else cells[sizes < _SMALL_HEAD]
    return bool(small.sum() >= _FEWEST_PEOPLE or cells.sum() < 1)


def is_reduced(preprocessing: Preprocessing, size: Size) -> bool:
    """Whether a photo has enough pixels beyond the working size to zoom into."""
    return math.prod(size) >= _LEAST_GAIN**2 * math.prod(preprocessing.input_size(size))


def _next_size(attempt: _Attempt, examples: Sequence[Example]) -> float | None:
    """In megapixels, if the model is poor and the photos hold more."""
    scores, area = attempt.verdict.scores, attempt.preprocessing.max_pixels
    own = float(np.median([np.prod(each.photo.size) for each in examples]))
    tolerated = _POOR_ERROR_IF_FAR_LARGER if own >= _FAR_LARGER * area else _POOR_ERROR
    mean_count = float(np.mean([each.total.count for each in examples]))
    poor = scores.mae > max(tolerated * mean_count, _POOR_SHARE_OF_CONSTANT * scores.constant_mae)
    return min(own, _AREA_STEP * area) / 1e6 if poor and own >= _WORTH_A_LOOK * area else None
