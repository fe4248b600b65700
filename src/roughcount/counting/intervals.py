"""The part of a card that gives a prediction its 90% range."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from roughcount.core.interval import Interval
from roughcount.counting.familiarity import Familiarity
from roughcount.counting.part import Part
from roughcount.counting.prediction import Floats, Prediction
from roughcount.counting.predictors import predictors

COVERAGE = 0.9
# The conformal quantile of n errors is the ceil((n + 1) * 0.9)-th, which exists from n = 9.
FEWEST_PHOTOS = 9
_MOST_WIDENING = 4.0
_MOST_DOUBT = 2.5
_LEAVING_A_SCENE = 4


class _Calibrated(Part):
    photos: NonNegativeInt
    """How many held-out photos the range rests on."""
    familiarity: Familiarity | None = None
    part_power: float = Field(default=1.0, ge=0, le=1)

    @property
    def supported(self) -> bool:
        """Whether enough photos were held out for the range to be a 90% range."""
        return self.photos >= FEWEST_PHOTOS

    def unfamiliarity(self, features: Floats) -> float:
        return self.familiarity.unfamiliarity(features) if self.familiarity else 0.0


class Quantiles(_Calibrated):
    """For many kinds of scene: each side is a weighted sum of the picture's `predictors`."""

    method: Literal["quantiles"] = "quantiles"
    fewer: dict[str, NonNegativeFloat]
    more: dict[str, NonNegativeFloat]

    def interval(self, prediction: Prediction) -> Interval:
        count, sides = float(prediction.map.sum()), np.zeros(2)
        doubt = np.zeros((2, *prediction.map.shape), np.float32)
        for name, each in predictors(prediction, self.unfamiliarity(prediction.features)).items():
            weights = np.array([self.fewer.get(name, 0), self.more.get(name, 0)])
            people = each.value(prediction.pictures) * weights
            sides += people
            doubt += people[:, None, None] * (each.cells / (each.cells.sum() + 1e-12))
        fewer, more = (sides / (count + 1)).tolist()
        return Interval(1.0, fewer, more, count, self.part_power, doubt)


class EasierScene(Part):
    """A kind of photo with a narrower range of its own."""

    half_width: NonNegativeFloat
    photos: NonNegativeInt
    familiarity: Familiarity


class Conformal(_Calibrated):
    """For one scene: log(truth + offset) is within `half_width` of the count's."""

    method: Literal["conformal"] = "conformal"
    offset: PositiveFloat
    half_width: NonNegativeFloat
    easier: tuple[EasierScene, ...] = ()
    at_least: "Calibration | None" = None
    """Neither side is narrower than by this."""

    def unfamiliarity(self, features: Floats) -> float:
        return min(distance for _, distance in self._widths(features))

    def interval(self, prediction: Prediction) -> Interval:
        count = float(prediction.map.sum())
        own = Interval.in_logs(self.offset, min(self._widths(prediction.features))[0])
        if self.at_least:
            low, high = self.at_least.interval(prediction).range(count)
            fewer, more = (side / (count + self.offset) for side in (count - low, high - count))
            own = replace(own, fewer=max(own.fewer, fewer), more=max(own.more, more))
        return replace(own, whole=count, part_power=self.part_power)

    def widened(self, widen: Callable[[float], float]) -> "Conformal":
        return self.derive(half_width=widen(self.half_width))

    def _widths(self, features: Floats) -> list[tuple[float, float]]:
        """The half-width by each kind of photo that the card knows, and the distance from it."""
        distance = super().unfamiliarity(features)
        widths = [(self.half_width * min(max(distance, 1.0), _MOST_WIDENING), distance)]
        for scene in self.easier:
            distance = scene.familiarity.unfamiliarity(features)
            widths.append((scene.half_width * max(distance, 1.0) ** _LEAVING_A_SCENE, distance))
        return widths


class ByDoubt(_Calibrated):
    """For any kind of thing, from a model whose first feature is its share of borderline marks."""

    method: Literal["doubt"] = "doubt"
    offset: PositiveFloat
    least_doubt: NonNegativeFloat
    width: NonNegativeFloat
    """The half-width in log(count + offset), for each unit of doubt."""

    def unfamiliarity(self, features: Floats) -> float:
        return float(features[0])

    def interval(self, prediction: Prediction) -> Interval:
        doubt = min(self.unfamiliarity(prediction.features), _MOST_DOUBT) + self.least_doubt
        own = Interval.in_logs(self.offset, self.width * doubt)
        return replace(own, whole=float(prediction.map.sum()), part_power=self.part_power)


Calibration: TypeAlias = Annotated[Conformal | Quantiles | ByDoubt, Field(discriminator="method")]
Conformal.model_rebuild()
