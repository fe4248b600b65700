"""The policy for a large photo that was reduced too far: count again, at up to twice the size.

A block is looked at more closely if its people are small, and the photo really holds finer detail
there. So a close-up or an enlarged photo costs one pass. A large photo in which the first pass
finds nobody of a good size is looked at again all over, since its people may have been invisible.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.prediction import Floats, Network, Prediction
from roughcount.counting.slicer import Slicer, Stitcher, nearest
from roughcount.inputs.photos import PhotoSource, open_photo

# In cells of the finer pass.
_BLOCK = 40
_MARGIN = 4
# Where a network's sides come in large steps, a block has this many of them.
_BLOCK_MULTIPLES = 3.6
# Above this, doubling the size finds few more people. A smaller gain needs smaller heads.
_SMALL_HEAD = 10.0
_FEWEST_PEOPLE = 0.3
_LEAST_GAIN = 1.2
# For a network that gives no sizes, people are small where they stand this close.
_CROWDED_PER_CELL = 0.25
# Sharp crowd photos score above this, and the same photos enlarged score below it.
_DETAIL_SHARE = 0.42
# A JPEG may be decoded this much smaller than a pass. With the area, that bounds the memory.
_MOST_ENLARGEMENT = 1.2
_MOST_PIXELS = 110_000_000


def zoom_in(
    network: Network, first: Prediction, photo: PhotoSource, stride: int, multiple: int
) -> Prediction:
    """Refine the `first` pass over `photo`.

    `network` has one cell for each `stride` pixels, and takes sides that divide by `multiple`.
    """
    latest, open_cells = first, np.ones(first.map.shape, dtype=bool)
    pixels = min(math.prod(first.map.size), _MOST_PIXELS)
    while (gain := min(2.0, math.sqrt(pixels / open_cells.size) / stride)) >= _LEAST_GAIN:
        small = _small_people(latest, gain) * open_cells
        nobody_clear = latest.sizes is not None and (latest.map.cells - small).sum() < 0.5
        if latest is first and gain == 2 and nobody_clear:
            small = np.ones_like(small)
        if small.sum() < _FEWEST_PEOPLE:
            break
        shape = 2 * small.shape[0], 2 * small.shape[1]
        finer, small = Stitcher(latest, shape), nearest(small, shape) / np.float32(4)
        open_cells = _count_blocks(network, finer, small, photo, stride * gain / 2, multiple)
        if not open_cells.any():
            break
        latest = finer.prediction()
    return latest


def _small_people(prediction: Prediction, gain: float) -> Floats:
    """The part of the map that a pass at `gain` times the size would count better."""
    cells, sizes = prediction.map.cells, prediction.seen_sizes
    if sizes is None:
        crowding = sliding_window_view(np.pad(cells, 1), (3, 3)).mean(axis=(2, 3))
        return np.where(crowding >= _CROWDED_PER_CELL * (2 / gain) ** 4, cells, 0)
    return np.where(sizes < _SMALL_HEAD * (gain / 2) ** 2, cells, 0)


def _count_blocks(
    network: Network, finer: Stitcher, small: Floats, photo: PhotoSource, cell: float, multiple: int
) -> NDArray[np.bool_]:
    """Count the blocks that deserve it, at `cell` pixels a cell, and say which cells those are."""
    rows, columns = small.shape
    least = round(columns * cell / _MOST_ENLARGEMENT), round(rows * cell / _MOST_ENLARGEMENT)
    image = open_photo(photo, at_least=lambda _: least).image
    side = max(_BLOCK, _BLOCK_MULTIPLES * multiple / cell) + 2 * _MARGIN
    counted = np.zeros(small.shape, dtype=bool)
    for window in Slicer((rows, columns), side, _MARGIN):
        if small[window.core].sum() < _FEWEST_PEOPLE:
            continue
        box = window.box(image.size)
        # Most blocks of a video fail this test, and grey is resized three times as fast.
        grey = image.crop(box).convert("L").resize([round(each * cell) for each in window.steps])
        if _has_fine_detail(grey):
            size = [multiple * max(1, round(each * cell / multiple)) for each in window.steps]
            piece = image.resize(size, Image.Resampling.BICUBIC, box)
            finer.add(window, network(np.array(piece)), replaces=1)
            counted[window.core] = True
    return counted


def _has_fine_detail(grey: Image.Image) -> bool:
    """Whether halving loses a fair share of what halving again does, as in a sharp photo."""
    losses = []
    for _ in range(2):
        half = grey.reduce(2)
        restored = half.resize(grey.size, Image.Resampling.BICUBIC)
        losses.append(np.abs(np.array(grey, np.int16) - np.array(restored, np.int16)).mean())
        grey = half
    return bool(losses[0] > _DETAIL_SHARE * losses[1])
