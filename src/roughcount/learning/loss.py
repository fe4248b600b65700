"""How far counts are from their labels. It gives its own slopes, so it needs no PyTorch."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

OFFSET = 3.0
"""Added before a logarithm, so that an empty photo is a label like any other."""
FEWEST_TILES = 4
"""So many labelled regions in a photo are tiles."""
# Anywhere in a range is nearly as good as its middle.
_PULL_TO_MIDDLE = 0.25
_TINY = 1e-4


def aims(counts: Doubles, low: Doubles, high: Doubles) -> list[tuple[float, Doubles]]:
    """What `counts` are compared with, and the weight of each: a range's nearest end and middle."""
    return [(1 - _PULL_TO_MIDDLE, counts.clip(low, high)), (_PULL_TO_MIDDLE, (low + high) / 2)]


def guess_loss(
    counts: Doubles, low: Doubles, high: Doubles, smoothing: float
) -> tuple[Doubles, Doubles]:
    """Smooth L1 in logarithms, and its slopes. It is a square within `smoothing`.

    A guess errs by a share of the count, and under L1 a slipped digit pulls no harder than that.
    """
    losses, slopes = np.zeros_like(counts), np.zeros_like(counts)
    for weight, aim in aims(counts, low, high):
        gaps = np.log((counts + OFFSET) / (aim + OFFSET))
        pull = (gaps / smoothing).clip(-1, 1)
        losses += weight * pull * (gaps - pull * smoothing / 2)
        slopes += weight * pull / (counts + OFFSET)
    return losses, slopes


def tile_loss(counts: Doubles, low: Doubles, high: Doubles) -> tuple[Doubles, Doubles]:
    """Poisson deviance, and its slopes. L1 on mostly empty tiles would learn to answer zero."""
    losses, slopes = np.zeros_like(counts), np.zeros_like(counts)
    for weight, aim in aims(counts, low, high):
        losses += weight * (counts - aim + aim * np.log((aim + _TINY) / (counts + _TINY)))
        slopes += weight * (1 - aim / (counts + _TINY))
    return losses, slopes
