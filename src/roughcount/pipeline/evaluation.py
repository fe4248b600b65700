"""Scoring a model against a label table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from roughcount.analysis.scores import Evaluation, Scored
from roughcount.core.count_map import sum_over
from roughcount.core.estimate import Estimate
from roughcount.core.labels import LabelledPhoto, class_names
from roughcount.counting.card import fingerprint
from roughcount.counting.folder import ModelSource
from roughcount.counting.scale import Scale
from roughcount.errors import InputError
from roughcount.inputs.annotations.tabulating import MERGED
from roughcount.inputs.label_table import Tables, read_labels, table_paths
from roughcount.inputs.tables.cells import comparable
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
    known = counter.card.classes
    photos = read_labels(table_paths(labels), where, by_class=bool(known))
    if known:
        photos = _in_classes(photos, list(known), where or {})
    return evaluate_photos(photos, counter, progress, scale)


def evaluate_photos(
    photos: Sequence[LabelledPhoto],
    counter: Counter,
    progress: Progress | None = None,
    scale: Scale | None = None,
) -> Evaluation:
    """A photo with only rectangles is scored on the sum of those that do not overlap."""
    seen = counter.card.fingerprints()
    names = class_names(photos)
    predictions: list[Scored] = []
    classes: dict[str, list[Scored]] = {name: [] for name in names if name in counter.card.classes}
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
        trained_on = fingerprint(photo.path) in seen
        for name, scored in classes.items():
            if one := _scored(photo.of_class(name), [estimate.classes[name]], trained_on):
                scored.append(one)
        parts, summed = [estimate], tuple(estimate.classes) or names
        # A photo that is labelled for some of the model's classes is scored on those.
        if classes and {label.class_name for label in photo.labels} < set(summed):
            parts, summed = [estimate.classes[name] for name in photo.classes], photo.classes
        if not (prediction := _scored(photo.merged(summed), parts, trained_on)):
            failures[photo.path] = f"{photo.path}: no part of it has a label for every class"
            continue
        predictions.append(prediction)
        worst.append((prediction, estimate if parts[1:] else parts[0]))
        worst = sorted(worst, key=lambda pair: -abs(pair[0].error))[:_WORST_KEPT]
    if not predictions:
        raise InputError("\n".join(["No photo could be counted.", *failures.values()]))
    return Evaluation(predictions, failures, worst, classes, () if classes else names)


def _in_classes(
    photos: list[LabelledPhoto], known: list[str], where: Mapping[str, str]
) -> list[LabelledPhoto]:
    """With the classes spelled as the model has them. `--where species=gull` names one too."""
    spelled: dict[str, str | None] = {MERGED: None} | {comparable(name): name for name in known}
    if unknown := [name for name in class_names(photos) if comparable(name) not in spelled]:
        raise InputError(
            f"the labels have the class {unknown[0]!r}, but the model counts {', '.join(known)}; "
            "choose one of those with --where class=NAME"
        )
    chosen = [spelled[key] for key in map(comparable, where.values()) if key in spelled]
    spelled[""] = chosen[0] if chosen else None
    return [
        replace(
            photo,
            labels=tuple(
                replace(label, class_name=spelled[comparable(label.class_name or "")])
                for label in photo.labels
            ),
        )
        for photo in photos
    ]


def _scored(photo: LabelledPhoto, parts: Sequence[Estimate], trained_on: bool) -> Scored | None:
    """The sum of `parts` against the labels, if there are any."""
    total = photo.total()
    if not total.regions:
        return None
    measure = partial(sum_over, total.regions, photo.size)
    count, low, high = map(sum, zip(*(each.part(measure) for each in parts), strict=True))
    return Scored(photo.path, total.count, count, low, high, trained_on)
