"""A small network beside a tiled encoder, which counts a crowd for an eighth of the work."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.graph import TiledGraph
from roughcount.counting.prediction import Floats, Network, Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.slicer import WHOLE, Stitcher, nearest

STRIDE = 16
"""A branch has one cell for so many pixels."""
FEWEST_PEOPLE = 3.0
"""In a tile. Among fewer, a branch's false people would weigh too much."""

_MARGIN = 2
_AGREEMENT = 1.5
# For zoom: the people in a block's mean tile, below which the encoder counts it.
_CROWDED = 6.0
# Over many tiles, a branch that suits the scene is within this share of the encoder.
_MOST_BIAS = 0.1
_FEWEST_TRIED, _MOST_TRIED = 6, 20
_MOST_GROWTH = 3


def count_tiles(
    branch: Network, cells: int, pixels: Pixels, chosen: NDArray[np.bool_]
) -> Prediction:
    """Good only in the `chosen` tiles. Each gets `cells` a side, as from the encoder."""
    shape = np.multiply(chosen.shape, cells)
    places = np.argwhere(chosen)
    start = (places.min(axis=0) * cells - _MARGIN).clip(min=0)
    end = np.minimum((places.max(axis=0) + 1) * cells + _MARGIN, shape)
    step = len(pixels) / shape[0]
    size, box = (end - start)[::-1] * STRIDE, np.r_[start[::-1], end[::-1]] * step
    piece = Image.fromarray(pixels).resize(tuple(size), Image.Resampling.BICUBIC, tuple(box))
    part, around = branch(np.array(piece)), np.c_[start, shape - end]
    sizes = None if part.sizes is None else np.pad(part.sizes, around, "edge") * (step / STRIDE)
    return Prediction.of(pixels, np.pad(part.map.cells, around), part.features, sizes)


def agreeing(first: Floats, second: Floats, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The `chosen` tiles whose two counts agree. None do if one count is off over all of them."""
    total, gap = first[chosen].sum(), abs((first - second)[chosen].sum())
    biased = gap > max(_tolerance(total), _MOST_BIAS * total)
    return np.asarray(chosen & (abs(first - second) <= _tolerance(first)) & ~biased)


def _tolerance(counts: Floats) -> Floats:
    """By how many people two fair counts of a tile may differ."""
    return np.asarray(_AGREEMENT * np.sqrt(counts + 1), np.float32)


class TileZoomer:
    """Counts the chosen tiles of each block that `zoom_in` asks for, in one photo.

    The branch counts low in some scenes. So both networks count the first crowded tiles, and the
    branch takes over only if they agree.
    """

    def __init__(self, graph: TiledGraph, branch: Network | None) -> None:
        self._graph, self._branch = graph, branch
        self._tried: list[tuple[float, float]] = []
        self._trusted = False

    def __call__(self, pixels: Pixels, chosen: NDArray[np.bool_], known: Floats) -> Prediction:
        graph = self._graph
        if self._branch is None or known[chosen].mean() < _CROWDED:
            return graph.only(pixels, chosen)
        quick = count_tiles(self._branch, graph.cells_a_side, pixels, chosen)
        counts = quick.map.resampled(*chosen.shape).cells
        if not self._trusted:
            fine = graph.only(pixels, chosen)
            self._judge(counts[chosen], fine.map.resampled(*chosen.shape).cells[chosen])
            return fine
        # A closer look should find the same people, and perhaps more.
        odd = abs(counts - counts.clip(known, _MOST_GROWTH * known)) > _tolerance(known)
        if not (odd := chosen & odd).any():
            return quick
        both = Stitcher(quick, quick.map.shape)
        both.add(WHOLE, graph.only(pixels, odd), replaces=1, where=nearest(odd, quick.map.shape))
        return both.prediction()

    def _judge(self, quick: Floats, fine: Floats) -> None:
        self._tried += zip(quick, fine, strict=True)
        own, encoders = np.sum(self._tried, axis=0)
        if len(self._tried) >= _FEWEST_TRIED and abs(own - encoders) <= _MOST_BIAS * encoders:
            self._trusted = True
        elif len(self._tried) >= _MOST_TRIED:
            self._branch = None
