"""Plain `train` on labels that hold points."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.scores import Errors
from roughcount.core.labels import class_names
from roughcount.counting.card import Validation
from roughcount.counting.folder import ModelFolder
from roughcount.counting.intervals import FEWEST_PHOTOS
from roughcount.counting.model import Model
from roughcount.learning.conformal import calibrate
from roughcount.learning.gathering import FEWEST_TO_TEACH
from roughcount.learning.heads.run import teach
from roughcount.learning.held_out import Verdict
from roughcount.learning.request import Request, TrainingResult
from roughcount.learning.split import Example, by_class, related_groups
from roughcount.learning.things.marked import MarkedPhoto, marked_photos
from roughcount.learning.things.model import METHOD, FittedModel, write_graph
from roughcount.learning.things.pairing import paired
from roughcount.learning.things.points import PointFit, fit_points
from roughcount.learning.things.predictor import RANGE
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

_PROBED_PHOTOS = 3
_LARGEST_PROBED = 50e6
# By the F1 of the untaught model's marks: they are people, or they may be.
_PEOPLE, _PERHAPS_PEOPLE = 0.7, 0.3
_MOST_COMPARED = 40
# Thresholds were set on the held-out counts, which flatters them a little.
_CLEARLY_LESS = 0.9


def teach_from_points(request: Request, progress: Progress) -> TrainingResult:
    """A head that finds these things, unless teaching from the counts alone does better.

    That starts from a map of people, which a head on other features can seldom match.
    """
    base, photos = Model.open(), marked_photos(request.examples)
    names = class_names(each.photo for each in request.examples)
    can_teach = _can_teach(request)
    untaught = _untaught_f1(base, photos, progress)
    if can_teach and untaught >= _PEOPLE and len(names) < 2:
        return teach(request, progress)

    fit = fit_points(base, photos, max(1, len(names)), request, progress)
    card = base.card.derive(preprocessing=fit.preprocessing, orientation=(), scale=None, gain=1.0)
    card = card.derive(classes=dict.fromkeys(names if len(names) > 1 else (), card.range))
    model = FittedModel.of(base, fit.dense.head, card)
    marked = {each.path for each in photos}
    unmarked = [each for each in request.examples if each.photo.path not in marked]
    verdict = _judge(fit, model, request, progress)
    if untaught > fit.dense.f1:
        remark = f"Untaught, {base.name} marks these better. Give more photos, or use it as it is."
        verdict = replace(verdict, remarks=(*verdict.remarks, remark))

    if can_teach and (unmarked or untaught >= _PERHAPS_PEOPLE):
        others = [] if request.validation else unmarked[:_MOST_COMPARED]
        counts = verdict.counts | {
            each.photo.path: float(_counted(model, each)[0].sum())
            for each in progress.track("Counting the photos without points", others)
        }
        rival = teach(request, progress)
        if not _errs_less(counts, rival.held_out, request.examples + request.validation):
            return rival
    return _write(request, fit, model, verdict)


def _can_teach(request: Request) -> bool:
    return all(
        len(own) >= FEWEST_TO_TEACH and (bool(request.validation) or related_groups(own).any())
        for own in by_class(request.examples).values()
    )


def _untaught_f1(base: Model, photos: Sequence[MarkedPhoto], progress: Progress) -> float:
    """How well the marks of `base` already lie on the points."""
    usable = [
        x for x in photos if len(x.points) and np.prod(x.example.photo.size) < _LARGEST_PROBED
    ]
    right = everything = 0
    for photo in progress.track("Looking for people", usable[:: len(usable) // _PROBED_PHOTOS + 1]):
        marks = base.count(base.read(photo.path, "whole")).points
        marks = marks[photo.covers(marks)]
        reach = 0.6 * float(np.median(np.fmax(photo.points[:, 2], photo.gaps)))
        right += int(paired(marks, photo.points[:, :2], reach)[0].sum())
        everything += len(marks) + len(photo.points)
    return 2 * right / max(everything, 1)


def _judge(fit: PointFit, model: FittedModel, request: Request, progress: Progress) -> Verdict:
    """By cross-validation, or on the validation photos. These need no points."""
    dense, names = fit.dense, tuple(model.card.classes)
    counts, truth, features, paths = dense.counts, dense.truth, dense.features, fit.paths
    constant = float(np.median(truth.sum(axis=1)))
    remarks = [
        f"It finds the things from their {truth.sum():,.0f} points. Held out, its marks have an F1 "
        f"of {dense.f1:.2f}."
    ]
    remarks += [
        f"  {name}: {own.sum():,.0f} points, mean error {Errors.between(got, own).mae:,.1f}"
        for name, got, own in zip(names, counts.T, truth.T, strict=False)
    ]
    if left_out := len(request.examples) - len(set(paths)):
        remarks.append(
            f"{left_out:,} photos were not used: they lack points for some class, or were more "
            "than it needed or had time for."
        )
    ranges = [calibrate(x, y, features) for x, y in zip(counts.T, truth.T, strict=True)]
    total, labels = counts.sum(axis=1), truth.sum(axis=1)
    calibration = calibrate(total.tolist(), labels.tolist(), features)
    if len(set(paths)) < len(paths):
        remarks.append("With so few photos, the error is that of blocks of them.")
        # Blocks of one photo say little about the next, so it is no surer than a few examples.
        calibration, *ranges = (each.derive(at_least=RANGE) for each in (calibration, *ranges))
    if validation := request.validation:
        counted = [_counted(model, x) for x in progress.track("Validating", validation)]
        total = np.array([own.sum() for own, _ in counted])
        labels = np.array([each.total.count for each in validation])
        paths = [each.photo.path for each in validation]
        if len(validation) >= FEWEST_PHOTOS:
            features = np.array([own for _, own in counted])
            calibration = calibrate(total.tolist(), labels.tolist(), features)
    scores = Validation(
        **vars(Errors.between(total, labels)), constant_mae=Errors.between(constant, labels).mae
    )
    by_path = {path: float(total[[x == path for x in paths]].sum()) for path in set(paths)}
    classes = dict(zip(names, ranges, strict=False))
    return Verdict(scores, calibration, 1.0, by_path, tuple(remarks), classes)


def _counted(model: FittedModel, example: Example) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The count in each of a photo's labelled regions, and the photo's features."""
    if prediction := model.predict(model.read(example.photo.path, "keep")):
        return prediction.map.region_counts(example.total.regions), prediction.features
    return np.zeros(1), np.zeros(1 + len(model.head.weights["mean"]))


def _errs_less(
    counts: Mapping[Path, float], rival: Mapping[Path, float], examples: Sequence[Example]
) -> bool:
    both = [each for each in examples if each.photo.path in counts and each.photo.path in rival]
    own, other = (
        sum(abs(x[each.photo.path] - each.total.count) for each in both) for x in (counts, rival)
    )
    return own < _CLEARLY_LESS * other


def _write(request: Request, fit: PointFit, model: FittedModel, verdict: Verdict) -> TrainingResult:
    request = replace(request, method=METHOD)
    trained_on = [each for each in request.examples if each.photo.path in fit.paths]
    history = (request.describe(trained_on, 0, "cpu", verdict.scores),)
    settings = {"base": model.base.name, "f1": round(fit.dense.f1, 3)}
    workspace = Workspace(request.output)
    with workspace.claimed(METHOD, request.overwrite):
        write_graph(model.base, model.head, workspace.staged)
        request.write_card(
            workspace.staged, fit.preprocessing, verdict, settings, history, keeps_scale=False
        )
        workspace.publish(request.output)
    card = ModelFolder.open(request.output).card
    return TrainingResult(request.output, card, verdict.remarks, verdict.counts)
