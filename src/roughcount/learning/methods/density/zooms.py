"""The sizes at which fine-tuning shows a photo."""

import math

import numpy as np

from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.data.targets import Targets

# Crowd data has few close-ups, so some windows of finely tiled photos are enlarged much more.
_CLOSE_UP_SHARE = 0.12
_CLOSE_UP_ZOOMS = (1.3, 3.5)
_DISTANT_SHARE = 0.06
_DISTANT_ZOOMS = (0.6, 0.85)
# A texture is empty at any size.
_EMPTY_ZOOMS = (0.6, 2.0)
_FINE_TILES = 64
# Points can be cut anywhere, so their photos are also shown far smaller, down to these heads.
# Smaller ones can only be guessed at, and a model that has learned to guess counts crowds high.
_FAR_SHARE, _FAR_ZOOMS, _SMALLEST_HEAD = 0.2, (0.25, 1.0), 8.0


def draw_zoom(
    usual: float, preprocessing: Preprocessing, targets: Targets, random: np.random.Generator
) -> float:
    """Mostly within a factor of `usual`."""
    zoom = float(usual ** random.uniform(-1, 1))
    if len(targets.sizes) and random.random() < _FAR_SHARE:
        scale = zoom * preprocessing.scale((round(targets.size[0]), round(targets.size[1])))
        least = min(1.0, _SMALLEST_HEAD / (scale * float(np.median(targets.sizes))))
        return zoom * max(least, math.exp(random.uniform(*np.log(_FAR_ZOOMS))))
    return zoom * _further_zoom(targets, random)


def _further_zoom(targets: Targets, random: np.random.Generator) -> float:
    chance, fine = random.random(), len(targets) >= _FINE_TILES or targets.points is not None
    if targets.empty:
        zooms = _EMPTY_ZOOMS
    elif fine and chance < _CLOSE_UP_SHARE + _DISTANT_SHARE:
        zooms = _CLOSE_UP_ZOOMS if chance < _CLOSE_UP_SHARE else _DISTANT_ZOOMS
    else:
        return 1.0
    return math.exp(random.uniform(*np.log(zooms)))
