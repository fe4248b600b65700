"""How unlike a picture is to those on which a model's range was calibrated."""

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from roughcount.counting.part import Part

_FAMILIAR_SHARE = 0.9


class Familiarity(Part):
    """Where the feature vectors of the held-out photos lie."""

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
            usual_distance=max(float(np.quantile(distances, _FAMILIAR_SHARE)), 1.0),
        )

    def unfamiliarity(self, features: NDArray[np.float32]) -> float:
        """At most 1 for nine in ten photos like the held-out ones, and more for strangers."""
        scores = (features - np.array(self.centre)) / np.array(self.scale)
        return float(np.sqrt(np.mean(scores**2))) / self.usual_distance


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
