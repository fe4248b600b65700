"""Cross-validating the ways in which one base could be taught, and choosing among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import region_shares
from roughcount.learning.bias_correction import level, set_aside
from roughcount.learning.heads.encoding import Base, Floats
from roughcount.learning.heads.head import Doubles, Head, fit_heads, head_maps
from roughcount.learning.held_out import HeldOut
from roughcount.learning.split import Example, deal_folds

_FOLDS = 5
_USUAL_ERROR = 0.15


class Kind(StrEnum):
    """What teaching does to the base's map."""

    NONE = "none"
    LEVEL = "level"
    MULTIPLIER = "multiplier"
    NEW = "new"


Strengths = Mapping[Kind, tuple[float, ...]]
STRENGTHS: Strengths = {Kind.MULTIPLIER: (1.0, 3.0, 8.0), Kind.NEW: (2.0, 4.0, 9.0)}


@dataclass(frozen=True, eq=False)
class Split:
    training: list[Example]
    exact: list[Example]
    """Set aside to correct the guesses' bias."""
    validation: list[Example]
    folds: NDArray[np.intp]
    """The training photos' folds. With validation photos they are all -1."""

    @classmethod
    def of(cls, examples: Sequence[Example], validation: Sequence[Example], seed: int) -> "Split":
        training, exact = set_aside(examples)
        folds = np.full(len(training), -1) if validation else deal_folds(training, _FOLDS, seed)
        return cls(training, exact, list(validation), folds)

    @cached_property
    def everything(self) -> list[Example]:
        return self.training + self.exact + self.validation

    @cached_property
    def trains(self) -> NDArray[np.bool_]:
        """(training photos, fits). Each fit is denied one fold, and the last is denied none."""
        return np.asarray(self.folds[:, None] != np.arange(self.folds.max() + 2))


@dataclass(frozen=True, eq=False)
class Trial:
    encoder: Base
    fit: Kind
    strength: float | None
    head: Head | None
    level: float
    held_out: HeldOut
    exact_counts: list[float]
    """Its counts of the photos that were set aside."""
    zoomed: bool = False


def try_base(encoder: Base, split: Split, zoom: bool) -> list[Trial]:
    """The base as it is, and the base times one number."""
    maps = [
        encoder.zoomed(x) if zoom else encoder.encode(x).reading.map.cells for x in split.everything
    ]
    counts = np.array([_labelled(x[None], y) for x, y in zip(maps, split.everything, strict=True)])
    counts = counts.repeat(split.trains.shape[1], axis=1)
    gains = np.full(counts.shape[1], encoder.base.card.gain)
    ways = (Kind.NONE, gains), (Kind.LEVEL, _levels(split, counts))
    return [replace(_trial(encoder, split, fit, counts, by), zoomed=zoom) for fit, by in ways]


def try_heads(encoder: Base, split: Split, strengths: Strengths, steps: int) -> list[Trial]:
    photos, fits = [encoder.encode(each) for each in split.everything], split.trains.shape[1]
    heads: list[Head] = []
    for fit, values in strengths.items():
        heads += fit_heads(
            split.training,
            photos[: len(split.training)],
            fit is Kind.MULTIPLIER,
            [value for value in values for _ in range(fits)],
            np.tile(split.trains, len(values)),
            steps,
        )
    counts = np.array(
        [_labelled(head_maps(heads, x), y) for x, y in zip(photos, split.everything, strict=True)]
    )
    ways = [pair for fit, values in strengths.items() for pair in product([fit], values)]
    return [
        _trial(encoder, split, fit, own, _levels(split, own), strength, head)
        for (fit, strength), own, head in zip(
            ways, np.hsplit(counts, len(ways)), heads[fits - 1 :: fits], strict=True
        )
    ]


def losses(held_out: HeldOut) -> Doubles:
    """Relative errors for crowds and absolute ones below, squared until they are wild."""
    offset = max(3.0, float(np.median(held_out.labels)) / 2)
    gaps = np.log((held_out.counts + offset) / (held_out.labels + offset))
    return np.asarray(np.hypot(gaps, _USUAL_ERROR))


def as_good(one: HeldOut, other: HeldOut, standard_errors: float) -> bool:
    """Whether `one` is better than `other`, or worse by no more than chance explains."""
    excess = losses(one) - losses(other)
    return bool(excess.mean() <= standard_errors * excess.std() / math.sqrt(len(excess)))


def _trial(
    encoder: Base,
    split: Split,
    fit: Kind,
    counts: Doubles,
    levels: Doubles,
    strength: float | None = None,
    head: Head | None = None,
) -> Trial:
    """`counts` is (all photos, fits), and `levels` has one for each fit."""
    counts, trained = counts * levels, len(split.training)
    exact, validated = np.split(counts[trained:, -1], [len(split.exact)])
    examples = split.validation or split.training
    held_out = HeldOut(
        examples,
        validated if split.validation else counts[np.arange(trained), split.folds],
        np.array([each.total.count for each in examples]),
        np.stack([encoder.encode(each).reading.features for each in examples]),
    )
    return Trial(encoder, fit, strength, head, float(levels[-1]), held_out, exact.tolist())


def _levels(split: Split, counts: Doubles) -> Doubles:
    """Set on every cell, since a cluster's mean counts less than its members do."""
    labels = np.array([each.total.count for each in split.training])
    pairs = zip(counts[: len(labels)].T, split.trains.T, strict=True)
    return np.array([level(own[trains], labels[trains]) for own, trains in pairs])


def _labelled(maps: Floats, example: Example) -> Doubles:
    """What each of `maps` counts in the part of the photo that has labels."""
    rows, columns = region_shares(example.total.regions, example.photo.size, maps.shape[1:])
    return np.tensordot(maps, (rows.T @ columns).astype(np.float32)).astype(np.float64)
