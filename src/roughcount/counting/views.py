"""From a model's view of a photo to its cells: whole, or tile by tile."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.preprocessing import Pixels, Preprocessing, cut_tiles, join_tiles


class Reading(NamedTuple):
    """What a network says of one picture."""

    cells: NDArray[np.float32]
    """The count in each cell: (rows, columns)."""
    features: NDArray[np.float32]
    sizes: NDArray[np.float32] | None = None
    """The size in pixels of each cell's heads, from a network that tells."""


Network = Callable[[Pixels], Reading]

# Three halvings leave 28 pixels of a 224-pixel tile, far too few to hold a tile's capacity.
_MOST_SPLITS = 3


def read_view(network: Network, preprocessing: Preprocessing, view: Pixels) -> Reading:
    """Run `network`, exported or not, over a view that `preprocessing` made."""
    readings = [network(piece) for piece in pieces(preprocessing, view)]
    return assemble(network, preprocessing, view, readings)


def pieces(preprocessing: Preprocessing, view: Pixels) -> list[Pixels]:
    """The pictures that the network takes: the view itself, or its tiles row by row."""
    if not preprocessing.tiled:
        return [view]
    return [tile for row in cut_tiles(view, preprocessing.multiple) for tile in row]


def assemble(
    network: Network, preprocessing: Preprocessing, view: Pixels, readings: list[Reading]
) -> Reading:
    """The reading of a view from those of its `pieces`. Tiles that are full are read again."""
    if not preprocessing.tiled:
        return readings[0]
    cells = np.stack(
        [
            _unsaturated(network, tile, first.cells, preprocessing.tile_capacity, _MOST_SPLITS)
            for tile, first in zip(pieces(preprocessing, view), readings, strict=True)
        ]
    )
    features = np.stack([each.features for each in readings]).mean(axis=0)
    rows = len(view) // preprocessing.multiple
    return Reading(join_tiles(cells.reshape(rows, -1, *cells.shape[1:])), features)


def _unsaturated(
    network: Network, tile: Pixels, cells: NDArray[np.float32], capacity: float | None, splits: int
) -> NDArray[np.float32]:
    if capacity is None or cells.sum() < capacity or splits == 0:
        return cells
    side = len(tile)
    doubled = Image.fromarray(tile).resize((2 * side, 2 * side), Image.Resampling.BICUBIC)
    total = sum(
        float(_unsaturated(network, quarter, network(quarter).cells, capacity, splits - 1).sum())
        for row in cut_tiles(np.array(doubled), side)
        for quarter in row
    )
    return cells * np.float32(total / cells.sum())
