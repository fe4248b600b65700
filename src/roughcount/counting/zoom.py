"""The policy for a large photo that was reduced too far: count again, at up to twice the size.

A block is looked at more closely if its people are small, and the photo really holds finer detail
there. A network that reads tiles reads only those that hold such people. So a close-up or an
enlarged photo costs one pass. A large photo in which the first pass finds nobody of a good size is
looked at again all over, since its people may have been invisible.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.prediction import Floats, Network, Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.slicer import Slicer, Stitcher, Window, nearest
from roughcount.inputs.photos import PhotoSource, open_photo

# In cells of the finer pass.
_BLOCK = 40
_MARGIN = 4
# Where a network's sides come in large steps, a block has this many of them.
_BLOCK_MULTIPLES = 3.6
# Above this, doubling the size finds few more people. A smaller gain needs smaller heads.
_SMALL_HEAD = 10.0
_FEWEST_PEOPLE = 0.3
_FEWEST_IN_A_TILE = 1.0
_FEWEST_CLEAR = 0.5
_LEAST_GAIN = 1.2
# For a network that gives no sizes, people are small where they stand this close.
_CROWDED_PER_CELL = 0.25
# Sharp crowd photos score above this, and the same photos enlarged score below it.
_DETAIL_SHARE = 0.42
# A JPEG may be decoded this much smaller than a pass. With the area, that bounds the memory.
_MOST_ENLARGEMENT = 1.2
_MOST_PIXELS = 110_000_000

Mask: TypeAlias = NDArray[np.bool_]
SomeTiles: TypeAlias = Callable[[Pixels, Mask, Floats], Prediction]
"""A pass that reads only the chosen tiles of a picture, which are `multiple` pixels a side.

It is also told how many people each tile holds so far.
"""


class _Needs(NamedTuple):
    """On the grid of the finer pass."""

    small: Floats
    """The people whom it would count better."""
    clear: Floats
    """The others."""
    wanted: Mask


def zoom_in(
    network: Network,
    first: Prediction,
    photo: PhotoSource,
    stride: int,
    multiple: int,
    wanted: Mask | None = None,
    some_tiles: SomeTiles | None = None,
) -> Prediction:
    """Refine the `first` pass over `photo`, or only its `wanted` parts.

    `network` has one cell for each `stride` pixels, and takes sides that divide by `multiple`.
    """
    latest, open_cells = first, np.ones(first.map.shape, dtype=bool)
    wanted = np.ones((1, 1), bool) if wanted is None else wanted
    pixels = min(math.prod(first.map.size), _MOST_PIXELS)
    while (gain := min(2.0, math.sqrt(pixels / open_cells.size) / stride)) >= _LEAST_GAIN:
        small = _small_people(latest, gain)
        clear, small = latest.map.cells - small, small * open_cells
        nobody_clear = latest.sizes is not None and clear.sum() < _FEWEST_CLEAR
        if latest is first and gain == 2 and nobody_clear:
            small = np.ones_like(small)
        shape = 2 * small.shape[0], 2 * small.shape[1]
        small, clear = (nearest(each, shape) / np.float32(4) for each in (small, clear))
        needs = _Needs(small, clear, nearest(wanted, shape))
        if (needs.small * needs.wanted).sum() < _FEWEST_PEOPLE:
            break
        finer, cell = Stitcher(latest, shape), stride * gain / 2
        open_cells = _count_blocks(network, some_tiles, finer, needs, photo, cell, multiple)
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
    network: Network,
    some_tiles: SomeTiles | None,
    finer: Stitcher,
    needs: _Needs,
    photo: PhotoSource,
    cell: float,
    multiple: int,
) -> Mask:
    """Count the blocks that deserve it, at `cell` pixels a cell, and say which cells those are."""
    rows, columns = (small := needs.small * needs.wanted).shape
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
            piece = np.array(image.resize(size, Image.Resampling.BICUBIC, box))
            if some_tiles is None:
                finer.add(window, network(piece), replaces=1)
                counted[window.core] = True
                continue
            tiles, known, cells = _tiles(needs, window, (size[1] // multiple, size[0] // multiple))
            if tiles.any():
                finer.add(window, some_tiles(piece, tiles, known), replaces=1, where=cells)
                counted[window.core] = cells
    return counted


def _tiles(needs: _Needs, window: Window, grid: tuple[int, int]) -> tuple[Mask, Floats, Mask]:
    """Which of a block's tiles deserve a look, the people in each, and the chosen ones' cells."""
    numbers = nearest(np.arange(math.prod(grid)).reshape(grid), window.steps[::-1])
    shown = tuple(slice(x.start, x.end) for x in window)
    known = np.bincount(numbers.ravel(), (needs.small[shown] + needs.clear[shown]).ravel())
    numbers = numbers[tuple(slice(x.core.start - x.start, x.core.stop - x.start) for x in window)]
    # Where nobody is seen clearly, as from a drone, the empty tiles may hold people too.
    all_small = needs.clear[window.core].sum() < _FEWEST_CLEAR
    people = (needs.small[window.core] + all_small) * needs.wanted[window.core]
    chosen = np.bincount(numbers.ravel(), people.ravel(), math.prod(grid)) >= _FEWEST_IN_A_TILE
    return chosen.reshape(grid), known.reshape(grid).astype(np.float32), chosen[numbers]


def _has_fine_detail(grey: Image.Image) -> bool:
    """Whether halving loses a fair share of what halving again does, as in a sharp photo."""
    losses = []
    for _ in range(2):
        half = grey.reduce(2)
        restored = half.resize(grey.size, Image.Resampling.BICUBIC)
        losses.append(np.abs(np.array(grey, np.int16) - np.array(restored, np.int16)).mean())
        grey = half
    return bool(losses[0] > _DETAIL_SHARE * losses[1])
