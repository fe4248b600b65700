"""The policy of looking only as hard as needed: a few tiles, and more where heads are small."""

import math

import numpy as np
from PIL import Image

from roughcount.counting.graph import TiledGraph
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.slicer import WHOLE, Stitcher, nearest

# In the pixels of the glance. Larger heads gain nothing from a second look.
_SMALL_HEAD = 24.0
_FEWEST_PEOPLE = 1.0


def reduced(pixels: Pixels, share: float, side: int) -> Pixels:
    """To about `share` of the area, in whole tiles. `pixels` itself if that saves none."""
    height, width, _ = pixels.shape
    size = [side * max(1, round(each / side * math.sqrt(share))) for each in (width, height)]
    if size == [width, height]:
        return pixels
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def look_again(graph: TiledGraph, pixels: Pixels, glance: Prediction) -> Prediction:
    """Count the tiles of `pixels` whose heads were small at a `glance`, and take the mean."""
    small = glance.map if glance.sizes is None else glance.map.weighted(glance.sizes < _SMALL_HEAD)
    tiles = len(pixels) // graph.side, pixels.shape[1] // graph.side
    chosen = small.resampled(*tiles).cells >= _FEWEST_PEOPLE
    if not chosen.any():
        return glance
    fine = graph.only(pixels, chosen, glance)
    both = Stitcher(glance.over(fine.map.size), fine.map.shape)
    both.add(WHOLE, fine, replaces=0.5, where=nearest(chosen, fine.map.shape))
    return both.prediction()
