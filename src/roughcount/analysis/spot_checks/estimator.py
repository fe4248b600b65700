"""The ratio estimator: the model's total, times what a person found over what the model found."""

import math
from collections.abc import Sequence

import numpy as np

from roughcount.analysis.spot_checks.sampling import Draw, weights
from roughcount.core.labels import Label

# Keeps the ratio steady where the model sees next to nothing.
LEAST_EXPECTED = 0.5
_UNSEEN = 2.0


def corrected(
    draws: Sequence[Draw], answers: Sequence[Label], expected: float
) -> tuple[float, float, float]:
    """The count and its 90% range. `expected` is the sum of `baseline` over all patches."""
    from scipy.special import stdtrit

    stands_for = weights(draws)
    shares = np.array([each.patch.share for each in draws])
    lows, highs = shares * np.array([(each.low, each.high) for each in answers]).T
    found = (lows + highs) / 2
    model = np.array([baseline(each.patch.expected, each.patch.share) for each in draws])
    ratio = (stands_for @ found) / (stands_for @ model)
    count = ratio * expected

    # A patch that was sure to be drawn adds no doubt.
    leverage = stands_for * (stands_for - 1)
    half_width = 0.0
    if leverage.any():
        spread = leverage * (model + 1)
        patches = max(2.0, spread.sum() ** 2 / (spread**2).sum())
        variance = leverage @ (found - ratio * model) ** 2 * patches / (patches - 1)
        # Patches that all agree with the model do not show that every other one would.
        variance += _UNSEEN * leverage[leverage > 0].mean()
        half_width = stdtrit(patches - 1, 0.95) * math.sqrt(variance)
    # A person who is unsure tends to err the same way in every patch.
    unsure = stands_for @ (highs - lows) / 2 * expected / (stands_for @ model)
    seams = sum(
        weight * answer.midpoint * each.patch.share_variance
        for weight, answer, each in zip(stands_for, answers, draws, strict=True)
    )
    half_width = math.hypot(half_width, unsure, 1.645 * math.sqrt(seams))
    count = max(count, found.sum())
    return float(count), float(max(count - half_width, lows.sum())), float(count + half_width)


def baseline(expected: float, share: float) -> float:
    return share * max(expected, LEAST_EXPECTED)
