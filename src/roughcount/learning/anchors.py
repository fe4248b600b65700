"""A few exact counts among many guesses show whether the guesses run low or high.

Trained on beside the guesses, they would be outvoted or learned by heart. So the model learns the
guesses' own level, and is then multiplied by what it lacks on the exactly counted photos.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from roughcount.learning.split import Example

_MOST_FOR_EACH_GUESS = 0.5


@dataclass(frozen=True)
class Correction:
    gain: float = 1.0
    error: float = 0.0
    """The standard error of the gain's logarithm."""


def set_aside(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The photos to train on, and the anchors. An anchor that also has guesses trains on those."""
    occupied = [each for each in examples if each.total.count > 0]
    anchors = {each: without_exact(each) for each in occupied if each.total.exact}
    guessed = len(occupied) - sum(rest is None for rest in anchors.values())
    if len(anchors) > _MOST_FOR_EACH_GUESS * guessed:
        return list(examples), []
    kept = (anchors.get(each, each) for each in examples)
    return [each for each in kept if each], list(anchors)


def without_exact(example: Example) -> Example | None:
    guesses = tuple(label for label in example.photo.labels if not label.exact)
    return replace(example, photo=replace(example.photo, labels=guesses)) if guesses else None


def correction(
    counts: NDArray[np.float64], exact: NDArray[np.float64], spread: float
) -> Correction:
    """From the model's `counts` of the anchors. `spread` is its usual error, in logarithms."""
    gap = math.log(exact.sum() / max(counts.sum(), 1e-3 * exact.sum()))
    error = spread * float(np.linalg.norm(exact) / exact.sum())
    # A gap that chance explains is left alone, or good guesses would be made worse.
    trust = max(0.0, 1 - error**2 / gap**2) if gap else 0.0
    return Correction(math.exp(trust * gap), error)
