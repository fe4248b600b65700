"""The policy of looking only as hard as needed: a few tiles, and more where heads are small."""

import math

import numpy as np
from PIL import Image

from roughcount.counting.graph import TiledGraph
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.slicer import Stitcher, nearest
from roughcount.counting.tiles import cut_tiles

# In the pixels of the glance.
_SMALL_HEAD = 14.0
_FEWEST_PEOPLE = 1.0


def reduced(pixels: Pixels, share: float, side: int) -> Pixels:
    """To about `share` of the area, in whole tiles. `pixels` itself if that saves none."""
    height, width, _ = pixels.shape
    size = [side * max(1, round(each / side * math.sqrt(share))) for each in (width, height)]
    if size == [width, height]:
        return pixels
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))


def look_again(graph: TiledGraph, pixels: Pixels, glance: Prediction, area: int) -> Prediction:
    """Count the tiles of `pixels` whose heads were small at a `glance`, and take the mean."""
    assert glance.encoded is not None and glance.sizes is not None
    coarse, overview = glance.encoded
    tiles = cut_tiles(pixels, graph.side)
    small = glance.map.weighted(glance.sizes < _SMALL_HEAD)
    people = small.resampled(*(span.steps for span in tiles[0][0])).cells
    chosen = [(window, tile) for window, tile in tiles if people[window.core] >= _FEWEST_PEOPLE]
    if not chosen:
        return glance
    cells = len(overview)
    shape = people.shape[0] * cells, people.shape[1] * cells
    # The head looks across the edges of tiles, and beside those chosen it sees the glance.
    joined = nearest(coarse, shape)
    encoded = graph.encode_tiles([tile for _, tile in chosen])
    for (window, _), features in zip(chosen, encoded, strict=True):
        joined[window.core_in(shape)] = features
    fine = graph.head(pixels, joined, overview)
    whole = Stitcher(glance.over(fine.map.size), shape)
    for window, _ in chosen:
        whole.add(window.showing_all(), fine, replaces=0.5)
    return whole.prediction()
