"""Scoring a model against a label table."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from roughcount.counting.card import fingerprint
from roughcount.counting.count_map import CountMap
from roughcount.counting.counter import Counter, load
from roughcount.counting.folder import ModelSource
from roughcount.errors import InputError
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.labels import LabelledPhoto
from roughcount.progress import Progress

# The crowd sizes of ProgRoCC's Table 5.
_BAND_EDGES = (0, 100, 200, 300, 500, 800, math.inf)
_WORST_KEPT = 12

Tables = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Prediction:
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
class Scores:
    photos: int
    mae: float
    rmse: float
    bias: float
    """The mean of count minus label: negative when the model counts low."""
    coverage: float
    """The share of labels inside the range."""

    @classmethod
    def of(cls, predictions: Sequence[Prediction]) -> "Scores":
        errors = np.array([each.error for each in predictions])
        return cls(
            photos=len(predictions),
            mae=float(np.abs(errors).mean()),
            rmse=float(np.sqrt((errors**2).mean())),
            bias=float(errors.mean()),
            coverage=float(np.mean([each.low <= each.label <= each.high for each in predictions])),
        )


@dataclass(frozen=True)
class Band:
    """Photos whose label is at least `low` and below `high`. An empty band has no scores."""

    low: float
    high: float
    scores: Scores | None


@dataclass(frozen=True)
class Evaluation:
    predictions: list[Prediction]
    failures: dict[Path, str]
    """Photos that could not be read, with the reason. They are in no score."""
    worst: list[tuple[Prediction, CountMap]]
    """The largest errors, largest first, with their maps."""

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


def table_paths(tables: Tables) -> list[Path]:
    one_or_more = [tables] if isinstance(tables, str | os.PathLike) else tables
    return [Path(table) for table in one_or_more]


def evaluate(
    labels: Tables,
    model: ModelSource | Counter = None,
    *,
    where: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Count each photo of the label tables, and score the counts against the labels' midpoints."""
    counter = model if isinstance(model, Counter) else load(model)
    return evaluate_photos(read_labels(table_paths(labels), where), counter, progress)


def evaluate_photos(
    photos: Sequence[LabelledPhoto], counter: Counter, progress: Progress | None = None
) -> Evaluation:
    """A photo with only rectangles is scored on the sum of those that do not overlap."""
    seen = counter.card.fingerprints()
    predictions: list[Prediction] = []
    failures: dict[Path, str] = {}
    worst: list[tuple[Prediction, CountMap]] = []
    for photo in (progress or Progress()).track("Counting", photos):
        try:
            estimate = counter.count(photo.path)
        except InputError as error:
            failures[photo.path] = str(error)
            continue
        total = photo.total()
        count = float(estimate.map.region_counts(total.regions).sum())
        low, high = counter.part_range(estimate, count)
        prediction = Prediction(
            photo.path, total.count, count, low, high, fingerprint(photo.path) in seen
        )
        predictions.append(prediction)
        worst.append((prediction, estimate.map))
        worst = sorted(worst, key=lambda pair: -abs(pair[0].error))[:_WORST_KEPT]
    if not predictions:
        raise InputError("\n".join(["No photo could be counted.", *failures.values()]))
    return Evaluation(predictions, failures, worst)
