"""The policy of looking only as hard as needed: a few tiles, and more where heads are small."""

import math

import numpy as np
from PIL import Image

from roughcount.counting.branch import FEWEST_PEOPLE, agreeing, count_tiles
from roughcount.counting.graph import TiledGraph
from roughcount.counting.prediction import Network, Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.slicer import WHOLE, Stitcher, nearest

# In the pixels of the glance. Larger heads gain nothing from a second look.
_SMALL_HEAD = 24.0


def reduced(pixels: Pixels, share: float, side: int) -> Pixels:
    """To about `share` of the area, in whole tiles. `pixels` itself if that saves none."""
    height, width, _ = pixels.shape
    size = [side * max(1, round(each / side * math.sqrt(share))) for each in (width, height)]
    if size == [width, height]:
        return pixels
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def look_again(
    graph: TiledGraph, branch: Network | None, pixels: Pixels, glance: Prediction
) -> Prediction:
    """Count the tiles of `pixels` whose heads were small at a `glance`, and take the mean.

    A `branch` takes this second look. Where it disagrees with the glance, the encoder takes a
    third, and the tile gets the median of the three.
    """
    small = glance.map if glance.sizes is None else glance.map.weighted(glance.sizes < _SMALL_HEAD)
    tiles = len(pixels) // graph.side, pixels.shape[1] // graph.side
    chosen = small.resampled(*tiles).cells >= (FEWEST_PEOPLE if branch else 1)
    if not chosen.any():
        return glance
    cells = graph.cells_a_side
    shape = tiles[0] * cells, tiles[1] * cells
    mean = Stitcher(glance.over((pixels.shape[1], len(pixels))), shape)
    if branch:
        quick = count_tiles(branch, cells, pixels, chosen)
        first, second = (each.map.resampled(*tiles).cells for each in (glance, quick))
        agreed = agreeing(first, second, chosen)
        mean.add(WHOLE, quick, replaces=0.5, where=nearest(agreed, shape))
        chosen &= ~agreed
    if chosen.any():
        fine = graph.only(pixels, chosen, glance)
        if branch:
            middle = np.argsort([first, second, fine.map.resampled(*tiles).cells], axis=0)[1]
            for place, look in enumerate((quick, fine), start=1):
                mean.add(WHOLE, look, replaces=1, where=nearest(chosen & (middle == place), shape))
        else:
            mean.add(WHOLE, fine, replaces=0.5, where=nearest(chosen, shape))
    return mean.prediction()
