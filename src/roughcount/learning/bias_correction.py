"""A few exact counts among many guesses show whether the guesses run low or high.

Trained on beside the guesses, they would be outvoted or learned by heart. So the model learns the
guesses' own level, and is then multiplied by what it lacks on the exactly counted photos.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.intervals import Conformal
from roughcount.learning.split import Example

OFFSET = 15.0
"""A model errs about equally on all photos in log(count + offset)."""
_MOST_FOR_EACH_GUESS = 0.5
# In standard errors. Nearer than this, a correction would more often spoil good guesses.
_CHANCE = 1.5
_WILD_FACTOR = 2.5
_Z_90 = 1.645


@dataclass(frozen=True)
class Correction:
    gain: float = 1.0
    error: float = 0.0
    """The standard error of the gain's logarithm."""
    photos: int = 0

    def allowed_for(self, calibration: Conformal) -> Conformal:
        """With a range that also holds this correction's own uncertainty."""
        return calibration.widened(lambda width: math.hypot(width, _Z_90 * self.error))

    def __str__(self) -> str:
        evidence = f"Against the exact counts of {self.photos:,} of the photos, the guesses"
        if self.gain == 1:
            return f"{evidence} show no bias."
        return (
            f"{evidence} are about {abs(1 - 1 / self.gain):.0%} "
            f"{'low' if self.gain > 1 else 'high'}. "
            "The model and the errors above are corrected for that."
        )


def set_aside(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The photos to train on, and the exact ones. One that also has guesses trains on those."""
    occupied = [each for each in examples if each.total.count > 0]
    exact = {each: _without_exact(each) for each in occupied if each.total.exact}
    guessed = len(occupied) - sum(rest is None for rest in exact.values())
    if len(exact) > _MOST_FOR_EACH_GUESS * guessed:
        return list(examples), []
    kept = (exact.get(each, each) for each in examples)
    return [each for each in kept if each], list(exact)


def correct_bias(exact: Sequence[Example], counts: Sequence[float], spread: float) -> Correction:
    """From the model's `counts` of the `exact` photos, and from any guesses at the same photos."""
    if not exact:
        return Correction()
    rough = []
    for example, count in zip(exact, counts, strict=True):
        guessed = _without_exact(example)
        same = guessed and guessed.total.regions == example.total.regions
        guess = guessed.total.count if guessed and same else count
        rough.append(count if _far(np.array(guess), np.array(count)) else (count + guess) / 2)
    return correction(np.array(rough), np.array([each.total.count for each in exact]), spread)


def correction(
    counts: NDArray[np.float64], exact: NDArray[np.float64], spread: float
) -> Correction:
    """`spread` is the usual error of one of the `counts`, in log(count + OFFSET)."""
    # By inverse variance: a photo of a handful says little, and the fullest is not all.
    gap = math.log(level(counts, exact, (counts + 1) / (counts + OFFSET) ** 2))
    middle = (counts + exact) / 2
    error = spread / float(np.linalg.norm(middle / (middle + OFFSET)))
    trust = max(0.0, 1 - (_CHANCE * error / gap) ** 4) if gap else 0.0
    return Correction(math.exp(trust * gap), error, len(exact))


def level(
    counts: NDArray[np.float64],
    labels: NDArray[np.float64],
    weights: NDArray[np.float64] | float = 1.0,
) -> float:
    """The factor that makes `counts` sum to `labels`, leaving out slipped digits and the like."""
    counts, occupied = counts + 1e-6, labels > 0
    if not occupied.any():
        return 1.0
    middle = np.quantile(labels[occupied] / counts[occupied], 0.5, method="lower")
    sound = weights * ~_far(middle * counts, labels)
    return float((sound * labels).sum() / (sound * counts).sum())


def _far(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.log((one + 3) / (other + 3))) > math.log(_WILD_FACTOR))


def _without_exact(example: Example) -> Example | None:
    guesses = tuple(label for label in example.photo.labels if not label.exact)
    return replace(example, photo=replace(example.photo, labels=guesses)) if guesses else None
