"""Fitting the head to a few exemplars. Nothing is known of the rest of their photo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.prediction import Floats
from roughcount.learning.things import head
from roughcount.learning.things.regression import (
    NOTHING,
    Cells,
    Described,
    Mark,
    bells,
    colour_tolerance,
    distances,
    regress,
)
from roughcount.learning.things.stage import Stage

SAME_THING = 0.4
"""A peak within this share of a thing's size is that thing's."""

_CENTRES = 256
_MOST_CELLS = 4000
# How far a mark's word holds, as a share of its size and in cells at least.
_RIM, _LEAST_RIM = 0.7, 1.6
_UNLIKE_RIM, _LEAST_UNLIKE_RIM = 0.3, 0.8
# So many of the surer finds become exemplars too, with this weight.
_ADOPTED, _SURER, _ADOPTED_WEIGHT = 24, 0.3, 0.1
_FIRST_THRESHOLD, _LOWEST_THRESHOLD = 0.25, 0.08


def fit_few(sheets: Sequence[Described], extents: NDArray[np.float64]) -> Stage:
    """The head from `compare` on. `extents` is each class's width and height, in cells."""
    tolerance = colour_tolerance([each for sheet in sheets for each in sheet.marks_colours()])
    peaks = head.find_peaks(extents)

    def fitted(cells: Cells, seen: Sequence[Described]) -> tuple[Stage, list[Floats], list[float]]:
        compare, (coefficients,) = regress([cells], tolerance, _CENTRES)
        stage = compare + head.score(coefficients) + peaks
        heights = [_unseen(stage(x.looks[None], x.colours[None])[0][0], x.marks) for x in seen]
        by_class = (np.concatenate([x[x > 0] for x in own]) for own in zip(*heights, strict=True))
        return stage, heights, [*map(_threshold, by_class)]

    shown = Cells.joined([_cells(each, extents) for each in sheets])
    shown = shown.only(np.random.default_rng(0).permutation(len(shown.weights))[:_MOST_CELLS])
    _, heights, thresholds = fitted(shown, sheets)
    # A few exemplars show few of the ways in which things vary. What they find shows more.
    found = [
        replace(sheet, marks=_surer(own, thresholds, extents, _ADOPTED // len(sheets) + 1))
        for sheet, own in zip(sheets, heights, strict=True)
    ]
    adopted = Cells.joined([_cells(each, extents) for each in found])
    adopted = replace(adopted, weights=_ADOPTED_WEIGHT * adopted.weights)
    both = [replace(x, marks=[*x.marks, *y.marks]) for x, y in zip(sheets, found, strict=True)]
    stage, _, thresholds = fitted(Cells.joined([shown, adopted]), both)
    return stage + head.count(thresholds)


def _cells(sheet: Described, extents: NDArray[np.float64]) -> Cells:
    """A thing gives its bell, and zeros out to its rim. Anything else gives zeros."""
    shape, usual = sheet.looks.shape[:2], extents.min(axis=0)
    known = np.zeros(shape, dtype=bool)
    for mark in sheet.marks:
        extent = np.array([mark.width, mark.height])
        rim = np.maximum(_RIM * extent, _LEAST_RIM)
        if mark.layer == NOTHING:
            # A false mark may be right beside a true one. A large box means all that it holds.
            rim = np.maximum(_UNLIKE_RIM * extent, (extent - usual) / 2).clip(_LEAST_UNLIKE_RIM)
        block, far = distances(shape, mark._replace(width=rim[0], height=rim[1]), reach=1)
        known[block] |= far <= 1
    targets = bells(shape, len(extents), [x for x in sheet.marks if x.layer != NOTHING])[known]
    weights = np.ones(len(targets), np.float32)
    return Cells(sheet.looks[known], sheet.colours[known], targets.clip(max=1), weights)


def _unseen(heights: Floats, marks: Sequence[Mark]) -> Floats:
    """Without the peaks that were fitted, which are higher than those of new things will be."""
    for mark in marks:
        finer = Mark._make([*(head.FINER * each for each in mark[:4]), mark.layer])
        block, far = distances(heights.shape[1:], finer, SAME_THING)
        heights[:, *block] *= far > SAME_THING
    return heights


def _threshold(heights: Floats) -> float:
    """Half the median height of the peaks that pass it: halfway between a thing and nothing."""
    threshold, before = _FIRST_THRESHOLD, 0.0
    while threshold != before and (passed := heights[heights > threshold]).size:
        threshold, before = max(float(np.median(passed)) / 2, _LOWEST_THRESHOLD), threshold
    return threshold


def _surer(
    heights: Floats, thresholds: Sequence[float], extents: NDArray[np.float64], most: int
) -> list[Mark]:
    """Evenly through the higher peaks of each class. At least as many are left to judge by."""
    marks = []
    for layer, (own, threshold) in enumerate(zip(heights, thresholds, strict=True)):
        places = np.argwhere(own > threshold)
        places = places[np.argsort(own[*places.T])][int(_SURER * len(places)) :]
        for y, x in (places[1 :: max(2, len(places) // most + 1)] + 0.5) / head.FINER:
            marks.append(Mark(x, y, extents[layer, 0], extents[layer, 1], layer))
    return marks
