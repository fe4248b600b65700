"""Calibrating the range of one scene's model on held-out photos, by conformal prediction."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.familiarity import Familiarity
from roughcount.counting.intervals import COVERAGE, FEWEST_PHOTOS, Conformal

# Errors are measured in log(count + offset): relative for crowds, absolute for a handful.
# With a smaller offset, a range set on crowds is too narrow for 10 to 30 people.
_OFFSET = 15.0
_UNCALIBRATED_FACTOR = 4.0
# As the shipped models' zones call for. One scene's labels seldom hold tile counts to fit it to.
_PART_POWER = 0.7


def calibrate(
    counts: Sequence[float], labels: Sequence[float], features: NDArray[np.float32]
) -> Conformal:
    """Fit the range to counts of photos that the model did not train on, and their labels."""
    truth = np.array(labels)
    errors = np.abs(np.log((np.array(counts) + _OFFSET) / (truth + _OFFSET)))
    if len(errors) < FEWEST_PHOTOS:
        widest = max(math.log(_UNCALIBRATED_FACTOR), 2 * float(errors.max(initial=0.0)))
        return Conformal(offset=_OFFSET, half_width=widest, photos=len(errors))
    # Empty photos are easy and look like anything. They would narrow the range of a crowd and
    # make every stranger seem familiar.
    kept = truth > 0 if (truth > 0).sum() >= FEWEST_PHOTOS else np.ones(len(truth), dtype=bool)
    return Conformal(
        offset=_OFFSET,
        half_width=conformal(errors[kept]),
        photos=int(kept.sum()),
        familiarity=Familiarity.fit(features[kept]),
        part_power=_PART_POWER,
    )


def conformal(errors: NDArray[np.float64], coverage: float = COVERAGE) -> float:
    """The error that a new one like these stays within, with the chance `coverage`."""
    return float(np.sort(errors)[math.ceil(round((len(errors) + 1) * coverage, 6)) - 1])
