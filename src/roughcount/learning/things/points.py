"""Fitting a model to the points of many photos, at the scale that suits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.card import Card
from roughcount.counting.intervals import FEWEST_PHOTOS
from roughcount.counting.model import Model
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.view import read_view
from roughcount.errors import TrainingError
from roughcount.learning.request import Request
from roughcount.learning.split import deal_folds, related_groups
from roughcount.learning.things.dense import DenseFit, fit_dense
from roughcount.learning.things.marked import (
    UNKNOWN,
    MarkedPhoto,
    MarkedSheet,
    in_parts,
    marked_sheets,
    sizes_by_class,
)
from roughcount.learning.things.model import encoder_of
from roughcount.learning.things.sheets import preprocessing_for
from roughcount.progress import Progress

_FOLDS = 5
_FEWEST_PARTS = FEWEST_PHOTOS + 1
_MOST_TILES = 1200
# Dots do not say how large their things are, so smaller sizes are tried until the marks are good.
_SMALLER, _MOST_TRIES, _GOOD_F1, _BETTER_F1 = 1.6, 3, 0.9, 0.02


@dataclass(frozen=True, eq=False)
class PointFit:
    dense: DenseFit
    preprocessing: Preprocessing
    paths: list[Path]
    """The photo of each of the fit's parts."""


def fit_points(
    base: Model, photos: Sequence[MarkedPhoto], layers: int, request: Request, progress: Progress
) -> PointFit:
    sizes, started = sizes_by_class(photos, layers), request.budget.elapsed()
    best = _fit_at(base, photos, sizes, request, progress)
    only_dots = all(np.isnan(each.points[:, 2]).all() for each in photos)
    for tries in range(1, _MOST_TRIES if only_dots else 0):
        if best.dense.f1 >= _GOOD_F1 or not request.budget.allows(3, 1, started):
            break
        finer = _fit_at(base, photos, sizes / _SMALLER**tries, request, progress)
        if finer.dense.f1 < best.dense.f1 + _BETTER_F1:
            break
        best = finer
    return best


def _fit_at(
    base: Model,
    photos: Sequence[MarkedPhoto],
    sizes: NDArray[np.float64],
    request: Request,
    progress: Progress,
) -> PointFit:
    layers = np.concatenate([each.points[:, 3] for each in photos]).astype(int)
    usual = sorted((each.example.photo.size for each in photos), key=math.prod)[len(photos) // 2]
    thing = float(np.quantile(sizes[layers], 0.25))
    preprocessing = preprocessing_for(thing, usual, encoder_of(base).side)
    card = base.card.derive(preprocessing=preprocessing, scale=None)
    sheets = in_parts(_read(base, card, photos, sizes, request, progress), _FEWEST_PARTS)
    if not any(each.known_marks for each in sheets):
        raise TrainingError("The photos show nothing where their points are.")
    owners = {x: each.path for each in sheets for x in np.unique(each.parts) if x != UNKNOWN}
    paths = [owners[part] for part in range(len(owners))]
    progress.update("Fitting", 0)
    in_cells = sizes / np.median([math.sqrt(each.sheet.cell.prod()) for each in sheets])
    dense = fit_dense(sheets, _folds(photos, paths, request.seed), in_cells, request.seed)
    progress.update("Fitting", 1)
    return PointFit(dense, preprocessing, paths)


def _read(
    base: Model,
    card: Card,
    photos: Sequence[MarkedPhoto],
    sizes: NDArray[np.float64],
    request: Request,
    progress: Progress,
) -> list[MarkedSheet]:
    """In random order, until the tiles or the time run out."""
    graph, sheets, tiles = encoder_of(base), list[MarkedSheet](), 0
    order = np.random.default_rng(request.seed).permutation(len(photos)).tolist()
    for index in progress.track("Encoding photos", order):
        view = read_view(card, photos[index].path, "keep")
        for each in marked_sheets(graph, card.preprocessing, view, photos[index], sizes):
            sheets.append(each)
            tiles += math.prod(each.sheet.pixels.shape[:2]) // graph.side**2
            enough = tiles >= _MOST_TILES or request.budget.has_spent(0.7)
            if enough and any(x.known_marks for x in sheets):
                return sheets
    return sheets


def _folds(photos: Sequence[MarkedPhoto], paths: Sequence[Path], seed: int) -> NDArray[np.intp]:
    """Related photos share a fold, if there are groups enough. Else the parts are dealt out."""
    examples = [each.example for each in photos if each.path in paths]
    if related_groups(examples).max() + 1 < 3:
        return np.random.default_rng(seed).permutation(len(paths)) % _FOLDS
    dealt = deal_folds(examples, _FOLDS, seed).tolist()
    fold_of = {each.photo.path: fold for each, fold in zip(examples, dealt, strict=True)}
    return np.array([fold_of[path] for path in paths])
