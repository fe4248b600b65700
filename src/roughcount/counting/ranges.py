"""The 90% range: conformal on held-out photos, and wider on photos unlike them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat

COVERAGE = 0.9
# The conformal quantile of n errors is the ceil((n + 1) * 0.9)-th, which exists from n = 9.
FEWEST_PHOTOS = 9
# Errors are measured in log(count + offset): relative for crowds, absolute for a handful.
_OFFSET = 5.0
_UNCALIBRATED_FACTOR = 4.0
_MOST_WIDENING = 4.0


class Familiarity(BaseModel):
    """Where the feature vectors of the held-out photos lie."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    usual_distance: PositiveFloat

    @classmethod
    def fit(cls, features: NDArray[np.float32]) -> "Familiarity":
        """`features` has shape (photos, length), with at least three photos."""
        values = features.astype(np.float64)
        photos = len(values)
        centre, variance = values.mean(axis=0), values.var(axis=0)
        # Keeps a feature that hardly varies among few photos from dominating the distance.
        floor = 0.1 * variance.mean() + 1e-12
        # Each photo is measured against the others alone, as a new photo will be.
        squares = (values - centre) ** 2
        others = (photos * variance - squares * photos / (photos - 1)).clip(min=0) / (photos - 1)
        distances = np.sqrt((squares / (others + floor)).mean(axis=1)) * photos / (photos - 1)
        return cls(
            centre=_rounded(centre),
            scale=_rounded(np.sqrt(variance + floor)),
            usual_distance=max(float(np.quantile(distances, COVERAGE)), 1.0),
        )

    def unfamiliarity(self, features: NDArray[np.float32]) -> float:
        """At most 1 for nine in ten photos like the held-out ones, and more for strangers."""
        scores = (features - np.array(self.centre)) / np.array(self.scale)
        return float(np.sqrt(np.mean(scores**2))) / self.usual_distance


class Calibration(BaseModel):
    """Part of a model's card: log(truth + offset) is within `half_width` of the count's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    offset: PositiveFloat
    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity | None = None

    @property
    def supported(self) -> bool:
        """Whether enough photos were held out for the range to be a 90% range."""
        return self.photos >= FEWEST_PHOTOS

    def range(self, count: float, unfamiliarity: float = 1.0) -> tuple[float, float]:
        factor = math.exp(self.half_width * min(max(unfamiliarity, 1.0), _MOST_WIDENING))
        shifted = count + self.offset
        low, high = shifted / factor - self.offset, shifted * factor - self.offset
        return min(max(low, 0.0), count), max(high, count)


def calibrate(
    counts: Sequence[float], labels: Sequence[float], features: NDArray[np.float32]
) -> Calibration:
    """Fit the range to counts of photos that the model did not train on, and their labels."""
    truth = np.array(labels)
    errors = np.abs(np.log((np.array(counts) + _OFFSET) / (truth + _OFFSET)))
    if len(errors) < FEWEST_PHOTOS:
        widest = max(math.log(_UNCALIBRATED_FACTOR), 2 * float(errors.max(initial=0.0)))
        return Calibration(offset=_OFFSET, half_width=widest, photos=len(errors))
    # Empty photos are easy and look like anything. They would narrow the range of a crowd and
    # make every stranger seem familiar.
    kept = truth > 0 if (truth > 0).sum() >= FEWEST_PHOTOS else np.ones(len(truth), dtype=bool)
    rank = math.ceil(round((int(kept.sum()) + 1) * COVERAGE, 6))
    return Calibration(
        offset=_OFFSET,
        half_width=float(np.sort(errors[kept])[rank - 1]),
        photos=int(kept.sum()),
        familiarity=Familiarity.fit(features[kept]),
    )


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
