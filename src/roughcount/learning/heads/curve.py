"""The held-out error as guesses come in, and whether more of them would help."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from roughcount.learning.heads.fit import Fit

Advice = Literal["early", "helping", "enough", "lost"]

_FEWEST_TO_JUDGE = 24
_POINTS_AVERAGED = 3
_SMALL_GAIN = 0.15
_INFORMED = 0.8


@dataclass(frozen=True)
class CurvePoint:
    """After so many `photos`. The dictionaries go by the fingerprint of each held-out photo."""

    photos: int
    error: float
    constant: float
    """The error of answering the same number every time."""
    counts: dict[str, float]
    misses: dict[str, float]

    @classmethod
    def of(cls, fit: Fit, photos: int) -> "CurvePoint":
        held_out, scores = fit.held_out, fit.verdict.scores
        names = [each.fingerprint for each in held_out.examples]
        counts, misses = (
            dict(zip(names, each.round(2).tolist(), strict=True))
            for each in (held_out.counts, abs(held_out.counts - held_out.labels))
        )
        return cls(photos, scores.mae, scores.constant_mae, counts, misses)


def advice(curve: Sequence[CurvePoint]) -> Advice:
    """Whether the later half of the guesses helped, judged on the photos of the earlier half.

    The curve itself would not say: it also moves when the later photos are easier or harder.
    """
    if not curve or curve[-1].photos < _FEWEST_TO_JUDGE:
        return "early"
    earlier = [each for each in curve if 2 * each.photos <= curve[-1].photos][-_POINTS_AVERAGED:]
    later = curve[-len(earlier) :]
    names = [x for x in curve[-1].misses if all(x in each.misses for each in [*earlier, *later])]
    if not earlier or not names:
        return "early"
    before, after = (
        np.mean([[each.misses[name] for name in names] for each in points], axis=0)
        for points in (earlier, later)
    )
    # Stopping too soon costs more than a few guesses too many, so doubt counts as a gain.
    gains = before - after
    if gains.mean() + gains.std() / math.sqrt(len(names)) > _SMALL_GAIN * before.mean():
        return "helping"
    return "enough" if curve[-1].error < _INFORMED * curve[-1].constant else "lost"
