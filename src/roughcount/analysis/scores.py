"""How far counts lie from their labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from roughcount.core.estimate import Estimate

# The crowd sizes of ProgRoCC's Table 5.
_BAND_EDGES = (0, 100, 200, 300, 500, 800, math.inf)


@dataclass(frozen=True)
class Scored:
    path: Path
    label: float
    count: float
    low: float
    high: float
    trained_on: bool

    @property
    def error(self) -> float:
        return self.count - self.label


@dataclass(frozen=True)
class Errors:
    photos: int
    mae: float
    rmse: float
    bias: float
    """The mean of count minus label: negative when the model counts low."""

    @staticmethod
    def between(counts: ArrayLike, labels: ArrayLike) -> "Errors":
        errors = np.subtract(counts, labels, dtype=np.float64)
        rmse = float(np.sqrt((errors**2).mean()))
        return Errors(len(errors), float(np.abs(errors).mean()), rmse, float(errors.mean()))


@dataclass(frozen=True)
class Scores(Errors):
    coverage: float
    """The share of labels inside the range."""

    @classmethod
    def of(cls, predictions: Sequence[Scored]) -> "Scores":
        errors = cls.between(*zip(*((each.count, each.label) for each in predictions), strict=True))
        inside = [each.low <= each.label <= each.high for each in predictions]
        return cls(**vars(errors), coverage=float(np.mean(inside)))


@dataclass(frozen=True)
class Band:
    """Photos whose label is at least `low` and below `high`. An empty band has no scores."""

    low: float
    high: float
    scores: Scores | None


@dataclass(frozen=True)
class Evaluation:
    predictions: list[Scored]
    failures: dict[Path, str]
    """Photos that could not be read, with the reason. They are in no score."""
    worst: list[tuple[Scored, Estimate]]
    """The largest errors, largest first, with their estimates."""
    classes: dict[str, list[Scored]] = field(default_factory=dict)
    """Each class by itself, where the model and the labels tell them apart."""
    merged: tuple[str, ...] = ()
    """The classes whose labels were added up, because the model does not tell them apart."""

    @property
    def class_scores(self) -> dict[str, Scores]:
        return {name: Scores.of(scored) for name, scored in self.classes.items()}

    @property
    def scores(self) -> Scores:
        return Scores.of(self.predictions)

    @property
    def trained_on(self) -> int:
        """How many of the photos the model or an ancestor trained on."""
        return sum(each.trained_on for each in self.predictions)

    @property
    def bands(self) -> list[Band]:
        bands = []
        for low, high in pairwise(_BAND_EDGES):
            inside = [each for each in self.predictions if low <= each.label < high]
            bands.append(Band(low, high, Scores.of(inside) if inside else None))
        return bands
