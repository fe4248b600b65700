"""The policy for a network that takes only squares of one size, as the papers' methods do."""

from dataclasses import replace

import numpy as np
from PIL import Image

from roughcount.counting.prediction import Network, Prediction
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.slicer import Slicer, Stitcher, Window

# Three halvings leave 28 pixels of a 224-pixel tile, far too few to hold a tile's capacity.
_MOST_SPLITS = 3


def cut_tiles(pixels: Pixels, side: int) -> list[tuple[Window, Pixels]]:
    """Row by row. Both sides of `pixels` divide by `side`."""
    return [
        (window, pixels[window.rows.start * side :, window.columns.start * side :][:side, :side])
        for window in Slicer((len(pixels) // side, pixels.shape[1] // side), side=1)
    ]


def predict_view(network: Network, preprocessing: Preprocessing, view: Pixels) -> Prediction:
    """Run `network` over a view that `preprocessing` made: whole, or tile by tile."""
    return assemble(network, preprocessing, view, list(map(network, pieces(preprocessing, view))))


def pieces(preprocessing: Preprocessing, view: Pixels) -> list[Pixels]:
    """The pictures that the network takes: the view itself, or its tiles row by row."""
    if not preprocessing.tiled:
        return [view]
    return [tile for _, tile in cut_tiles(view, preprocessing.multiple)]


def assemble(
    network: Network, preprocessing: Preprocessing, view: Pixels, parts: list[Prediction]
) -> Prediction:
    """The prediction for a view from those for its `pieces`. Full tiles are counted again."""
    if not preprocessing.tiled:
        return parts[0]
    side, (height, width, _) = preprocessing.multiple, view.shape
    rows, columns = parts[0].map.shape
    shape = height // side * rows, width // side * columns
    whole = Stitcher.empty(parts[0], (width, height), shape)
    for (window, tile), part in zip(cut_tiles(view, side), parts, strict=True):
        whole.add(window, _unsaturated(network, tile, part, preprocessing.tile_capacity))
    return replace(whole.prediction(), features=np.mean([x.features for x in parts], axis=0))


def _unsaturated(
    network: Network,
    tile: Pixels,
    part: Prediction,
    capacity: float | None,
    splits: int = _MOST_SPLITS,
) -> Prediction:
    if capacity is None or part.map.sum() < capacity or splits == 0:
        return part
    side = len(tile)
    doubled = Image.fromarray(tile).resize((2 * side, 2 * side), Image.Resampling.BICUBIC)
    total = sum(
        _unsaturated(network, quarter, network(quarter), capacity, splits - 1).map.sum()
        for _, quarter in cut_tiles(np.array(doubled), side)
    )
    return replace(part, map=part.map.weighted(total / part.map.sum()))
