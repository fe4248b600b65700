"""Fitting the head to regions in which every thing is marked, so that the rest is known ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.prediction import Floats
from roughcount.learning.things import head
from roughcount.learning.things.marked import UNKNOWN, MarkedSheet
from roughcount.learning.things.pairing import paired
from roughcount.learning.things.regression import (
    Cells,
    Described,
    bells,
    colour_tolerance,
    normal_equations,
    regress,
    solve,
)
from roughcount.learning.things.sheets import STRIDE
from roughcount.learning.things.stage import Stage

_CENTRES = 1000
_MOST_CELLS = 60_000
# Of the cells on bare ground, which are many and much alike, this share is fitted.
_GROUND_SHARE, _BARE = 0.2, 0.05
# A second, wider bell follows each thing's own box, and so tells large things from small.
_BODY = 0.4
_MIXING_RIDGE = 0.1
_THRESHOLDS = np.linspace(0.12, 0.5, 77)
_MOST_BOOST = 3.0
_NOISE = 0.1
_CLEARLY_BETTER = 0.85
_SAME_THING = 0.6


@dataclass(frozen=True, eq=False)
class DenseFit:
    """The head, and for each part of the labels what a head that had not seen it counts."""

    head: Stage
    counts: NDArray[np.float64]
    truth: NDArray[np.float64]
    """Both are (parts, classes)."""
    features: Floats
    f1: float
    """Of the peaks, whatever their class."""


def fit_dense(
    sheets: Sequence[MarkedSheet], folds: NDArray[np.intp], sizes: NDArray[np.float64], seed: int
) -> DenseFit:
    """`folds` has one for each part, and `sizes` one for each class, in cells."""
    means = np.array([x.sheet.joined.mean(axis=(0, 1), dtype=np.float32) for x in sheets])
    usual = float(np.median([sizes[mark.layer] for each in sheets for mark in each.marks]))
    describe = head.describe(means.mean(axis=0), usual, STRIDE)
    cell_folds = [np.append(folds, UNKNOWN)[each.parts] for each in sheets]
    targets = [_targets(each, sizes) for each in sheets]

    compare, coefficients = _fit_scores(describe, sheets, cell_folds, targets, seed)
    # The second step learns from held-out scores, which err as those of new photos will.
    surround, contexts = head.surround(2 * len(sizes), usual), []
    scoring = describe + compare + head.score(np.hstack(coefficients), "scores")
    for each, own in zip(sheets, cell_folds, strict=True):
        scores = scoring(*each.sheet.inputs())[0].reshape(len(coefficients), -1, *own.shape)
        contexts.append(surround(_held_out(scores, own)[None])[0][0])
    mixtures = _fit_mixtures(contexts, cell_folds, [x[..., : len(sizes)] for x in targets])

    mixing = head.mix(np.hstack(mixtures))
    heats = [
        _held_out(mixing(context[None])[0].reshape(len(mixtures), -1, *own.shape), own)
        for context, own in zip(contexts, cell_folds, strict=True)
    ]
    boosts = _boosts(sheets, heats)
    peaks = head.find_peaks(np.column_stack([sizes, sizes]))
    found = [[x[0] for x in peaks(each[None] * boosts[:, None, None])] for each in heats]
    truth = _truth(sheets, len(folds), len(sizes))
    parts = [each.parts.repeat(head.FINER, 0).repeat(head.FINER, 1) for each in sheets]
    thresholds, gains, counts = zip(
        *(_readout(found, parts, layer, truth[:, layer]) for layer in range(len(sizes))),
        strict=True,
    )

    counting = head.count(thresholds, gains)
    features = np.zeros((len(folds), 1 + means.shape[1]), np.float32)
    for each, maps, mean in zip(sheets, found, means, strict=True):
        own_parts = np.unique(each.parts[each.parts != UNKNOWN])
        features[own_parts] = counting(*(x[None] for x in maps), mean[None, None, None])[1]
    whole = describe + compare + head.score(coefficients[-1], "scores") + surround
    whole += head.mix(mixtures[-1] * boosts) + peaks + counting
    f1 = _f1(sheets, [heights for heights, _ in found], parts, _SAME_THING * usual)
    return DenseFit(whole, np.transpose(counts), truth, features, f1)


def _targets(each: MarkedSheet, sizes: NDArray[np.float64]) -> Floats:
    usual = [x._replace(width=sizes[x.layer], height=sizes[x.layer]) for x in each.marks]
    shape = each.parts.shape
    bodies = bells(shape, len(sizes), each.marks, _BODY).clip(max=1)
    return np.dstack([bells(shape, len(sizes), usual), bodies])


def _fit_scores(
    describe: Stage,
    sheets: Sequence[MarkedSheet],
    cell_folds: Sequence[NDArray[np.intp]],
    targets: Sequence[Floats],
    seed: int,
) -> tuple[Stage, list[Floats]]:
    random = np.random.default_rng(seed)
    shares = [
        np.where(own.max(axis=2) > _BARE, 1, _GROUND_SHARE) * (folds != UNKNOWN)
        for own, folds in zip(targets, cell_folds, strict=True)
    ]
    thinning = min(1.0, _MOST_CELLS / sum(each.sum() for each in shares))
    cells, dealt, colours = [], [], []
    for each, folds, own, share in zip(sheets, cell_folds, targets, shares, strict=True):
        looks, tints = describe(*each.sheet.inputs())
        sheet = Described(looks[0], tints[0], each.marks)
        kept = random.random(share.shape) < thinning * share
        weights = (1 / share[kept]).astype(np.float32)
        cells.append(Cells(sheet.looks[kept], sheet.colours[kept], own[kept], weights))
        dealt.append(folds[kept])
        colours += sheet.marks_colours()
    everything, fold = Cells.joined(cells), np.concatenate(dealt)
    by_fold = [everything.only(np.flatnonzero(fold == x)) for x in range(_number(cell_folds))]
    return regress(by_fold, colour_tolerance(colours), _CENTRES, seed)


def _fit_mixtures(
    contexts: Sequence[Floats], cell_folds: Sequence[NDArray[np.intp]], targets: Sequence[Floats]
) -> list[Floats]:
    """With little to go by, each class keeps its own score."""
    plain = np.eye(len(contexts[0]), targets[0].shape[2], dtype=np.float32)
    sums = np.zeros((_number(cell_folds), len(plain), sum(plain.shape)))
    for context, folds, own in zip(contexts, cell_folds, targets, strict=True):
        for fold in np.unique(folds[folds != UNKNOWN]):
            inputs = context[:, folds == fold].T
            weights = np.ones(len(inputs), np.float32)
            sums[fold] += normal_equations(inputs, own[folds == fold] - inputs @ plain, weights)
    return [plain + each for each in solve(sums, _MIXING_RIDGE * np.eye(len(plain)))]


def _number(cell_folds: Sequence[NDArray[np.intp]]) -> int:
    return int(max(each.max() for each in cell_folds)) + 1


def _held_out(maps: Floats, folds: NDArray[np.intp]) -> Floats:
    """Of each fit's `maps`, for each cell that of the fit without it. The last fit has seen all."""
    return np.asarray(np.take_along_axis(maps, folds[None, None], axis=0)[0])


def _boosts(sheets: Sequence[MarkedSheet], heats: Sequence[Floats]) -> Floats:
    """A rare class has low bells, and without a boost would lose every place to a common one."""
    sums = np.zeros((2, len(heats[0])))
    for each, heat in zip(sheets, heats, strict=True):
        for mark in each.known_marks:
            sums[:, mark.layer] += heat[mark.layer][mark.cell(heat.shape[1:])], 1
    usual = (sums[0] / sums[1].clip(min=1)).clip(min=1e-3)
    return np.asarray((usual.max() / usual).clip(max=_MOST_BOOST**2) ** 0.5, np.float32)


def _truth(sheets: Sequence[MarkedSheet], parts: int, layers: int) -> NDArray[np.float64]:
    truth = np.zeros((parts, layers))
    for each in sheets:
        for mark in each.known_marks:
            truth[each.part_of(mark), mark.layer] += 1
    return truth


def _readout(
    found: Sequence[Sequence[Floats]],
    parts: Sequence[NDArray[np.intp]],
    layer: int,
    truth: NDArray[np.float64],
) -> tuple[float, float, NDArray[np.float64]]:
    """A class's threshold and gain for `head.count`, which count without bias, and its counts."""
    part = np.concatenate([each[each != UNKNOWN] for each in parts])
    heights, heat = (
        np.concatenate([x[layer][own != UNKNOWN] for x, own in zip(maps, parts, strict=True)])
        for maps in zip(*found, strict=True)
    )
    wanted = int(truth.sum())
    peak = heights > _THRESHOLDS[0]
    tried = np.array([np.bincount(part[peak], heights[peak] > x, len(truth)) for x in _THRESHOLDS])
    # In Poisson deviations, so that one crowded photo does not set the threshold for all.
    biases = np.abs((tried - truth) @ (truth + 2) ** -0.5)
    unbiased = np.flatnonzero(biases <= biases.min() + 1e-9)
    threshold, by_peaks = (each[unbiased[len(unbiased) // 2]] for each in (_THRESHOLDS, tried))
    mass = np.bincount(part, (heat - _NOISE).clip(min=0), len(truth))
    gain = wanted / mass.sum() if mass.any() else 0.0
    errors = [math.fsum(np.abs(each - truth)) for each in (by_peaks, gain * mass)]
    if gain and wanted >= len(truth) and errors[1] < _CLEARLY_BETTER * errors[0]:
        return _NOISE, gain, np.asarray(gain * mass, np.float64)
    return float(threshold), 0.0, by_peaks.astype(np.float64)


def _f1(
    sheets: Sequence[MarkedSheet],
    heights: Sequence[Floats],
    parts: Sequence[NDArray[np.intp]],
    reach: float,
) -> float:
    """Of as many of the highest peaks as there are things."""
    highest = [x.max(axis=0) * (own != UNKNOWN) for x, own in zip(heights, parts, strict=True)]
    things = sum(len(each.known_marks) for each in sheets)
    least = max(np.sort(np.concatenate(highest, axis=None))[-things:][0], _THRESHOLDS[0])
    right = marks = 0
    for each, own in zip(sheets, highest, strict=True):
        peaks = (np.argwhere(own >= least)[:, ::-1] + 0.5) / head.FINER
        truth = np.reshape([mark[:2] for mark in each.known_marks], (-1, 2))
        right, marks = right + int(paired(peaks, truth, reach)[0].sum()), marks + len(peaks)
    return 2 * right / (marks + things)
