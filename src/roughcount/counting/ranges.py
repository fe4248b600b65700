"""The 90% range: conformal on held-out photos, and wider on photos unlike them."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat

COVERAGE = 0.9
# The conformal quantile of n errors is the ceil((n + 1) * 0.9)-th, which exists from n = 9.
FEWEST_PHOTOS = 9
# Errors are measured in log(count + offset): relative for crowds, absolute for a handful.
# With a smaller offset, a range set on crowds is too narrow for 10 to 30 people.
_OFFSET = 15.0
_UNCALIBRATED_FACTOR = 4.0
_MOST_WIDENING = 4.0
# A model of several scenes is meant for others too, and its hardest scene stands for them all.
_HARDEST_COVERAGE = 0.95
_FEWEST_IN_SCENE = 19
_MOST_SCENES = 16
# An easy scene's narrow range is lost quickly, as this power of the distance from it.
_LEAVING_A_SCENE = 4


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


class Scene(BaseModel):
    """A kind of photo on which the model errs less than on the rest."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity


class Calibration(BaseModel):
    """Part of a model's card: log(truth + offset) is within `half_width` of the count's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    offset: PositiveFloat
    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity | None = None
    easier: tuple[Scene, ...] = ()
    gain: PositiveFloat = 1.0
    """Multiplies the graph's map, where exact counts showed the guesses to be low or high."""

    @property
    def supported(self) -> bool:
        """Whether enough photos were held out for the range to be a 90% range."""
        return self.photos >= FEWEST_PHOTOS

    def doubt(self, features: NDArray[np.float32]) -> tuple[float, float]:
        """The half-width for a photo with these `features`, and its unfamiliarity."""
        distances = [self.familiarity.unfamiliarity(features) if self.familiarity else 0.0]
        widths = [self.half_width * min(max(distances[0], 1.0), _MOST_WIDENING)]
        for scene in self.easier:
            distances.append(scene.familiarity.unfamiliarity(features))
            widths.append(scene.half_width * max(distances[-1], 1.0) ** _LEAVING_A_SCENE)
        return min(widths), min(distances)

    def range(self, count: float, half_width: float) -> tuple[float, float]:
        factor, shifted = math.exp(half_width), count + self.offset
        low, high = shifted / factor - self.offset, shifted * factor - self.offset
        return min(max(low, 0.0), count), max(high, count)

    def widened(self, widen: Callable[[float], float]) -> "Calibration":
        """The same, with `widen` applied to every half-width."""
        easier = tuple(
            each.model_copy(update={"half_width": widen(each.half_width)}) for each in self.easier
        )
        return self.model_copy(update={"half_width": widen(self.half_width), "easier": easier})


def calibrate(
    counts: Sequence[float],
    labels: Sequence[float],
    features: NDArray[np.float32],
    scenes: Sequence[str] = (),
) -> Calibration:
    """Fit the range to counts of photos that the model did not train on, and their labels.

    `scenes` names where each photo comes from. One width for an easy scene and a hard one would
    be too wide for the first, and too narrow for the second and for every stranger.
    """
    truth = np.array(labels)
    errors = np.abs(np.log((np.array(counts) + _OFFSET) / (truth + _OFFSET)))
    if len(errors) < FEWEST_PHOTOS:
        widest = max(math.log(_UNCALIBRATED_FACTOR), 2 * float(errors.max(initial=0.0)))
        return Calibration(offset=_OFFSET, half_width=widest, photos=len(errors))
    # Empty photos are easy and look like anything. They would narrow the range of a crowd and
    # make every stranger seem familiar.
    rest = truth > 0 if (truth > 0).sum() >= FEWEST_PHOTOS else np.ones(len(truth), dtype=bool)
    easier = []
    for inside in _easier_scenes(errors, rest, scenes):
        familiarity = Familiarity.fit(features[inside])
        width, photos = _conformal(errors[inside]), int(inside.sum())
        easier.append(Scene(half_width=width, photos=photos, familiarity=familiarity))
        rest = rest & ~inside
    return Calibration(
        offset=_OFFSET,
        half_width=_for_strangers(errors[rest]) if easier else _conformal(errors[rest]),
        photos=int(rest.sum()),
        familiarity=Familiarity.fit(features[rest]),
        easier=tuple(easier),
    )


def _easier_scenes(
    errors: NDArray[np.float64], kept: NDArray[np.bool_], scenes: Sequence[str]
) -> list[NDArray[np.bool_]]:
    """The photos of each large scene but the hardest."""
    names = np.array(scenes)
    members = [kept & (names == name) for name, _ in Counter(scenes).most_common(_MOST_SCENES)]
    large = [inside for inside in members if inside.sum() >= _FEWEST_IN_SCENE]
    return sorted(large, key=lambda inside: _conformal(errors[inside]))[:-1]


def _for_strangers(errors: NDArray[np.float64]) -> float:
    """So high a quantile of a few dozen errors is their largest, which luck can make small.

    Their mean is steadier, so the same quantile of an exponential tail is the least width.
    """
    by_mean = -math.log(1 - _HARDEST_COVERAGE) * float(errors.mean())
    return max(_conformal(errors, _HARDEST_COVERAGE), by_mean)


def _conformal(errors: NDArray[np.float64], coverage: float = COVERAGE) -> float:
    return float(np.sort(errors)[math.ceil(round((len(errors) + 1) * coverage, 6)) - 1])


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)
