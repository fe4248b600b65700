"""The sizes at which fine-tuning shows a photo."""

import math

import numpy as np

from roughcount.learning.data.targets import Targets

# Crowd data has few close-ups, so some windows of finely tiled photos are enlarged much more.
_CLOSE_UP_SHARE = 0.12
_CLOSE_UP_ZOOMS = (1.3, 3.5)
_DISTANT_SHARE = 0.06
_DISTANT_ZOOMS = (0.6, 0.85)
# A texture is empty at any size.
_EMPTY_ZOOMS = (0.6, 2.0)
_FINE_TILES = 64


def draw_zoom(usual: float, targets: Targets, random: np.random.Generator) -> float:
    """Mostly within a factor of `usual`."""
    return float(usual ** random.uniform(-1, 1)) * _further_zoom(targets, random)


def _further_zoom(targets: Targets, random: np.random.Generator) -> float:
    chance = random.random()
    if targets.empty:
        zooms = _EMPTY_ZOOMS
    elif len(targets) >= _FINE_TILES and chance < _CLOSE_UP_SHARE + _DISTANT_SHARE:
        zooms = _CLOSE_UP_ZOOMS if chance < _CLOSE_UP_SHARE else _DISTANT_ZOOMS
    else:
        return 1.0
    return math.exp(random.uniform(*np.log(zooms)))
