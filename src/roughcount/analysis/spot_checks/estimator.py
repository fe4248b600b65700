"""The ratio estimator: the rest of the map, times what a person found over what the model did."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.spot_checks.cutting import EMPTY
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.analysis.spot_checks.sampling import Draw, weights
from roughcount.core.labels import Label

# Answers that all agree with the model do not show that every other one would. So the variance
# is as if one more had been off by one, which for a sample of zeros gives about the rule of three.
_UNSEEN = 1.0
_NORMAL_95 = 1.645

Floats = NDArray[np.float64]


def baseline(patch: Patch) -> float:
    """What the model adds to the count there. Never 0, or the ratio would have no meaning."""
    return patch.share * max(patch.expected, EMPTY)


def corrected(
    draws: Sequence[Draw], answers: Sequence[Label], whole_baseline: float
) -> tuple[float, float, float]:
    """The count, and its 90% range."""
    patches, stands_for = [each.patch for each in draws], weights(draws)
    shares = np.array([patch.share for patch in patches])
    lows, highs = shares * np.array([(each.low, each.high) for each in answers]).T
    found, model = (lows + highs) / 2, np.array([baseline(patch) for patch in patches])

    # How much each answer weighs in the count. A patch that was sure to be drawn is only itself.
    influence, others, sampling = np.ones(len(draws)), stands_for - 1, 0.0
    if others.any():
        influence += others * (whole_baseline - model.sum()) / (others @ model)
        residuals = found - model * (others @ found) / (others @ model)
        sampling = _sampling_error(draws, residuals, stands_for * others)
    # A person who is unsure tends to err the same way in every patch.
    unsure = influence @ (highs - lows) / 2
    # In a total, a person's share depends on where in the patch they stand.
    variances = np.array([patch.share_variance for patch in patches])
    seams = stands_for @ (found / shares * variances)

    count = float(influence @ found)
    doubt = math.hypot(unsure, _NORMAL_95 * math.sqrt(seams))
    below, above = (math.hypot(side, doubt) for side in _sides(count - found.sum(), sampling))
    seen = float(lows[variances == 0].sum())
    return count, max(count - below, seen), count + above


def _sides(rest: float, half_width: float) -> tuple[float, float]:
    """The interval for the `rest`, which was not counted, made symmetric in square roots.

    A sample that misses the densest places is too low and also looks too even, so the truth lies
    above it more often than below.
    """
    if half_width >= 2 * rest:
        return rest, 1.5 * half_width
    skew = half_width**2 / (4 * rest)
    return half_width - skew, half_width + skew


def _sampling_error(draws: Sequence[Draw], residuals: Floats, leverage: Floats) -> float:
    """Half the width of Student's interval. `leverage` turns a squared residual into variance."""
    from scipy.special import stdtrit

    expected = np.array([each.patch.expected for each in draws])
    errors = np.sqrt(leverage) * residuals
    # A run has one draw, so its variance is read from the difference to the next run's. What
    # changes slowly across one picture, as perspective does, then adds nothing.
    in_order = np.argsort([each.place for each in draws])
    chain = in_order[((leverage > 0) & (expected >= EMPTY))[in_order]]
    # Patches that weigh unequally say less than as many equal ones (Kish).
    spread = leverage * (expected + 1)
    effective = max(2.0, spread.sum() ** 2 / (spread**2).sum())
    if len(chain) > 2 and len({each.patch.index for each in draws}) == 1:
        variance = np.mean(np.diff(errors[chain]) ** 2) / 2 * len(chain)
        variance += np.sum(np.delete(errors, chain) ** 2)
    else:
        variance = np.sum(errors**2) * effective / (effective - 1)
    variance += _UNSEEN * leverage[leverage > 0].mean()
    return float(stdtrit(effective - 1, 0.95) * math.sqrt(variance))
