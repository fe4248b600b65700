"""Scoring a model against a label table."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from roughcount.analysis.scores import Evaluation, Scored
from roughcount.core.count_map import region_sums
from roughcount.core.estimate import Estimate
from roughcount.core.labels import LabelledPhoto, Region
from roughcount.counting.card import fingerprint
from roughcount.counting.folder import ModelSource
from roughcount.counting.scale import Scale
from roughcount.errors import InputError
from roughcount.inputs.label_table import Tables, read_labels, table_paths
from roughcount.pipeline.counter import Counter, load
from roughcount.progress import Progress

_WORST_KEPT = 12


def evaluate(
    labels: Tables,
    model: ModelSource | Counter = None,
    *,
    where: Mapping[str, str] | None = None,
    scale: Scale | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Count each photo of the label tables, and score the counts against the labels' midpoints."""
    counter = model if isinstance(model, Counter) else load(model)
    return evaluate_photos(read_labels(table_paths(labels), where), counter, progress, scale)


def evaluate_photos(
    photos: Sequence[LabelledPhoto],
    counter: Counter,
    progress: Progress | None = None,
    scale: Scale | None = None,
) -> Evaluation:
    """A photo with only rectangles is scored on the sum of those that do not overlap."""
    seen = counter.card.fingerprints()
    predictions: list[Scored] = []
    failures: dict[Path, str] = {}
    worst: list[tuple[Scored, Estimate]] = []
    for photo in (progress or Progress()).track("Counting", photos):
        try:
            estimate = counter.count(photo.path, scale=scale)
        except InputError as error:
            failures[photo.path] = str(error)
            continue
        if not estimate.counted:
            failures[photo.path] = f"{photo.path}: it shows nothing, so it has no count to score"
            continue
        total = photo.total()
        count, low, high = estimate.part(partial(_sum_over, total.regions, photo.size))
        prediction = Scored(
            photo.path, total.count, count, low, high, fingerprint(photo.path) in seen
        )
        predictions.append(prediction)
        worst.append((prediction, estimate))
        worst = sorted(worst, key=lambda pair: -abs(pair[0].error))[:_WORST_KEPT]
    if not predictions:
        raise InputError("\n".join(["No photo could be counted.", *failures.values()]))
    return Evaluation(predictions, failures, worst)


def _sum_over(regions: Sequence[Region], size: tuple[int, int], grid: NDArray[Any]) -> float:
    return float(region_sums(grid, regions, size).sum())
