"""The 90% range: conformal on held-out photos, with a width that depends on the picture."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from roughcount.core.spread import Spread
from roughcount.counting.clues import Sight

COVERAGE = 0.9
# The conformal quantile of n errors is the ceil((n + 1) * 0.9)-th, which exists from n = 9.
FEWEST_PHOTOS = 9
# Errors are measured in log(count + offset): relative for crowds, absolute for a handful.
# With a smaller offset, a range set on crowds is too narrow for 10 to 30 people.
_OFFSET = 15.0
_UNCALIBRATED_FACTOR = 4.0
_MOST_WIDENING = 4.0
_LEAVING_A_SCENE = 4
# As the shipped models' zones call for. One scene's labels seldom hold tile counts to fit it to.
_PART_POWER = 0.7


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


class Margins(BaseModel):
    """Each side of the range, as a weight for each of a picture's `Sight.clues`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fewer: dict[str, NonNegativeFloat]
    more: dict[str, NonNegativeFloat]

    def spread(self, clues: Mapping[str, float]) -> Spread:
        fewer, more = (
            sum(side.get(name, 0.0) * clue for name, clue in clues.items()) / (clues["count"] + 1)
            for side in (self.fewer, self.more)
        )
        return Spread(1.0, fewer, more)


class Scene(BaseModel):
    """In a card of format 2, a kind of photo with a narrower range of its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity


class Calibration(BaseModel):
    """Part of a model's card: log(truth + offset) is within `half_width` of the count's.

    A model for many kinds of scene has `margins` instead.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    offset: PositiveFloat
    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity | None = None
    margins: Margins | None = None
    part_power: float = Field(default=1.0, ge=0, le=1)
    easier: tuple[Scene, ...] = ()
    gain: PositiveFloat = 1.0
    """Multiplies the graph's map, where exact counts showed the guesses to be low or high."""
    turn_weights: tuple[tuple[float, ...], ...] = ()
    """Tell from a picture's features which way up it is."""

    @property
    def supported(self) -> bool:
        """Whether enough photos were held out for the range to be a 90% range."""
        return self.photos >= FEWEST_PHOTOS

    def unfamiliarity(self, features: NDArray[np.float32]) -> float:
        return min(distance for _, distance in self._widths(features))

    def spread(self, sight: Sight) -> Spread:
        if self.margins:
            spread = self.margins.spread(sight.clues(self.unfamiliarity(sight.features)))
        else:
            spread = Spread.in_logs(self.offset, min(self._widths(sight.features))[0])
        return replace(spread, whole=float(sight.map.sum()), part_power=self.part_power)

    def widened(self, widen: Callable[[float], float]) -> "Calibration":
        return self.model_copy(update={"half_width": widen(self.half_width)})

    def _widths(self, features: NDArray[np.float32]) -> list[tuple[float, float]]:
        """The half-width by each kind of photo that the card knows, and the distance from it."""
        distance = self.familiarity.unfamiliarity(features) if self.familiarity else 0.0
        widths = [(self.half_width * min(max(distance, 1.0), _MOST_WIDENING), distance)]
        for scene in self.easier:
            distance = scene.familiarity.unfamiliarity(features)
            widths.append((scene.half_width * max(distance, 1.0) ** _LEAVING_A_SCENE, distance))
        return widths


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
    return Calibration(
        offset=_OFFSET,
        half_width=conformal(errors[kept]),
        photos=int(kept.sum()),
        familiarity=Familiarity.fit(features[kept]),
        part_power=_PART_POWER,
    )


def conformal(errors: NDArray[np.float64], coverage: float = COVERAGE) -> float:
    """The error that a new one like these stays within, with the chance `coverage`."""
    return float(np.sort(errors)[math.ceil(round((len(errors) + 1) * coverage, 6)) - 1])


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
