"""From a model's view of a photo to its cells: whole, or tile by tile."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.preprocessing import Pixels, Preprocessing, cut_tiles, join_tiles

Reading = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Cells (rows, columns) and a feature vector."""
Network = Callable[[Pixels], Reading]

# Three halvings leave 28 pixels of a 224-pixel tile, far too few to hold a tile's capacity.
_MOST_SPLITS = 3
# Compression leaves a level or two of ripple on a flat picture.
_BLANK_SPREAD = 2


def read_view(network: Network, preprocessing: Preprocessing, view: Pixels) -> Reading:
    """Run `network`, exported or not, over a view that `preprocessing` made."""
    if not preprocessing.tiled:
        return network(view)
    tiles = cut_tiles(view, preprocessing.multiple)
    readings = [
        _read_tile(network, tile, preprocessing.tile_capacity, _MOST_SPLITS)
        for row in tiles
        for tile in row
    ]
    cells = np.stack([cells for cells, _ in readings])
    features = np.stack([features for _, features in readings]).mean(axis=0)
    return join_tiles(cells.reshape(*tiles.shape[:2], *cells.shape[1:])), features


def is_blank(view: Pixels) -> bool:
    """Whether the picture is one flat colour, in which nothing can be seen."""
    extremes = np.array(Image.fromarray(view).getextrema())
    return bool((extremes[:, 1] - extremes[:, 0]).max() <= _BLANK_SPREAD)


def _read_tile(network: Network, tile: Pixels, capacity: float | None, splits: int) -> Reading:
    cells, features = network(tile)
    if capacity is None or cells.sum() < capacity or splits == 0:
        return cells, features
    side = len(tile)
    doubled = Image.fromarray(tile).resize((2 * side, 2 * side), Image.Resampling.BICUBIC)
    total = sum(
        float(_read_tile(network, quarter, capacity, splits - 1)[0].sum())
        for row in cut_tiles(np.array(doubled), side)
        for quarter in row
    )
    return cells * np.float32(total / cells.sum()), features
