"""Cross-validating the ways in which one base could be taught one class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from roughcount.analysis.scores import Errors
from roughcount.core.count_map import region_shares
from roughcount.counting.prediction import Floats
from roughcount.learning.bias_correction import level
from roughcount.learning.heads.base import Base
from roughcount.learning.heads.head import Head, fit_heads, head_maps
from roughcount.learning.held_out import HeldOut
from roughcount.learning.loss import Doubles
from roughcount.learning.split import Example, Split

_LEAST_SEEN_SHARE = 0.1


class Kind(StrEnum):
    """What teaching does to the base's map, from the least change to the most."""

    NONE = "none"
    LEVEL = "level"
    MULTIPLIER = "multiplier"
    NEW = "new"


Strengths = Mapping[Kind, tuple[float, ...]]
STRENGTHS: Strengths = {Kind.MULTIPLIER: (1.0, 3.0, 8.0), Kind.NEW: (2.0, 4.0, 9.0)}


@dataclass(frozen=True, eq=False)
class Trial:
    base: Base
    split: Split
    kind: Kind
    strength: float | None
    head: Head | None
    level: float
    """Multiplies the head's map, or without a head the base's."""
    held_out: HeldOut
    exact_counts: Doubles
    """Its counts of the photos that were set aside."""
    one_pass: bool = True
    """False if it was validated with all the base's policies."""

    def count(self, example: Example) -> float:
        """What a model of this trial counts in the whole photo."""
        if self.kind is Kind.NONE or not self.one_pass:
            return self.level * float(self.base.count(example).sum())
        encoded = self.base.encode(example, upright=self.kind is not Kind.NEW)
        cells = head_maps([self.head], encoded) if self.head else encoded.prediction.map.cells
        return self.level * float(cells.sum())


def try_base(base: Base, split: Split, upright: bool = True, one_pass: bool = True) -> list[Trial]:
    """The base as it is, and the base times one number."""
    maps = [
        base.encode(x, upright).prediction.map.cells if one_pass else base.count(x)
        for x in split.everything
    ]
    counts = np.array([_labelled(x[None], y) for x, y in zip(maps, split.everything, strict=True)])
    counts = counts.repeat(split.trains.shape[1], axis=1)
    trials = (_trial(base, split, kind, counts, upright) for kind in (Kind.NONE, Kind.LEVEL))
    return [replace(each, one_pass=one_pass) for each in trials]


def knows_them(untaught: HeldOut, levelled: HeldOut) -> bool:
    """Whether a base counts these things at all.

    It must find a tenth of them and, at the right level, beat a constant or be within a third.
    """
    labels = levelled.labels
    bar = max(Errors.between(float(np.median(labels)), labels).mae, float(labels.mean()) / 3)
    finds_some = untaught.counts.sum() > _LEAST_SEEN_SHARE * labels.sum()
    return bool(finds_some and min(untaught.mae, levelled.mae) < bar)


def try_heads(
    base: Base, split: Split, kind: Kind, strengths: tuple[float, ...], steps: int
) -> list[Trial]:
    # Only people show which way is up, so a new head reads photos as they lie.
    multiplies, fits = kind is Kind.MULTIPLIER, split.trains.shape[1]
    photos = [base.encode(each, upright=multiplies) for each in split.everything]
    heads = fit_heads(
        split.training,
        photos[: len(split.training)],
        multiplies,
        np.repeat(strengths, fits).tolist(),
        np.tile(split.trains, len(strengths)),
        steps,
    )
    counts = np.array(
        [_labelled(head_maps(heads, x), y) for x, y in zip(photos, split.everything, strict=True)]
    )
    ways = zip(np.hsplit(counts, len(strengths)), strengths, heads[fits - 1 :: fits], strict=True)
    return [_trial(base, split, kind, own, multiplies, x, head) for own, x, head in ways]


def _trial(
    base: Base,
    split: Split,
    kind: Kind,
    counts: Doubles,
    upright: bool,
    strength: float | None = None,
    head: Head | None = None,
) -> Trial:
    """`counts` is (all photos, fits), before any level."""
    gains = np.full(counts.shape[1], base.model.card.gain)
    levels = gains if kind is Kind.NONE else _levels(split, counts)
    counts, trained = counts * levels, len(split.training)
    exact, validated = np.split(counts[trained:, -1], [len(split.exact)])
    examples = split.validation or split.training
    held_out = HeldOut(
        examples,
        validated if split.validation else counts[np.arange(trained), split.folds],
        np.array([each.total.count for each in examples]),
        np.stack([base.encode(each, upright).prediction.features for each in examples]),
    )
    return Trial(base, split, kind, strength, head, float(levels[-1]), held_out, exact)


def _levels(split: Split, counts: Doubles) -> Doubles:
    """Set on every cell, since a cluster's mean counts less than its members do."""
    labels = np.array([each.total.count for each in split.training])
    pairs = zip(counts[: len(labels)].T, split.trains.T, strict=True)
    return np.array([level(own[trains], labels[trains]) for own, trains in pairs])


def _labelled(maps: Floats, example: Example) -> Doubles:
    """What each of `maps` counts in the part of the photo that has labels."""
    rows, columns = region_shares(example.total.regions, example.photo.size, maps.shape[1:])
    return np.tensordot(maps, (rows.T @ columns).astype(np.float32)).astype(np.float64)
