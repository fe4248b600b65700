"""Counting again, at up to twice the size, where a large photo was reduced too far.

A block is looked at more closely if its people are small, and the photo really holds finer detail
there. So a close-up or an enlarged photo costs one pass. A large photo in which the first pass
finds nobody of a good size is looked at again all over, since its people may have been invisible.
"""

import math
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.count_map import CountMap
from roughcount.counting.views import Network, Reading
from roughcount.inputs.photos import PhotoSource, open_photo

Cells = NDArray[np.float32]

# In cells of the finer pass. The margin is context, so that blocks meet without a seam.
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
    network: Network,
    first: Reading,
    side: int,
    multiple: int,
    source: PhotoSource,
    size: tuple[int, int],
) -> Reading:
    """Refine the `first` pass, which has one cell for each `side` pixels."""
    reading, open_cells = first, np.ones(first.cells.shape, dtype=bool)
    while True:
        cells, features, sizes = reading
        gain = min(2.0, math.sqrt(min(size[0] * size[1], _MOST_PIXELS) / cells.size) / side)
        if gain < _LEAST_GAIN:
            return reading
        small = _small_people(reading, gain) * open_cells
        if reading is first and gain == 2 and sizes is not None and (cells - small).sum() < 0.5:
            small = np.ones_like(cells)
        if small.sum() < _FEWEST_PEOPLE:
            return reading
        finer = Reading(_doubled(cells) / 4, features, None if sizes is None else _doubled(sizes))
        level = (gain * side * cells.shape[1], gain * side * cells.shape[0])
        open_cells = _count_blocks(
            network, finer, _doubled(small) / 4, side, multiple, gain, _opened(source, level)
        )
        if not open_cells.any():
            return reading
        reading = finer


def _small_people(reading: Reading, gain: float) -> Cells:
    """The part of the map that a pass at `gain` times the size would count better."""
    cells, _, sizes = reading
    if sizes is None:
        crowding = sliding_window_view(np.pad(cells, 1), (3, 3)).mean(axis=(2, 3))
        return np.where(crowding >= _CROWDED_PER_CELL * (2 / gain) ** 4, cells, 0)
    return np.where(sizes < _SMALL_HEAD * (gain / 2) ** 2, cells, 0)


def _count_blocks(
    network: Network,
    finer: Reading,
    small: Cells,
    side: int,
    multiple: int,
    gain: float,
    image: Image.Image,
) -> NDArray[np.bool_]:
    """Overwrite the blocks of `finer` that deserve it, and say which cells those are."""
    rows, columns = small.shape
    across, down = image.width / columns, image.height / rows
    cell = side * gain / 2
    most = max(_BLOCK, _BLOCK_MULTIPLES * multiple / cell)
    counted = np.zeros(small.shape, dtype=bool)
    for block in product(_spans(rows, most), _spans(columns, most)):
        if small[block].sum() < _FEWEST_PEOPLE:
            continue
        top, left = (max(span.start - _MARGIN, 0) for span in block)
        bottom, right = min(block[0].stop + _MARGIN, rows), min(block[1].stop + _MARGIN, columns)
        box = (
            left * across,
            top * down,
            min(right * across, image.width),
            min(bottom * down, image.height),
        )
        grid = (bottom - top, right - left)
        height, width = (multiple * max(1, round(each * cell / multiple)) for each in grid)
        # Most blocks of a video fail this test, and grey is resized three times as fast.
        grey = image.crop(box).convert("L").resize([round(each * cell) for each in grid[::-1]])
        if _has_fine_detail(grey):
            piece = image.resize((width, height), Image.Resampling.BICUBIC, box)
            cells, _, sizes = network(np.array(piece))
            inner = np.s_[
                block[0].start - top : block[0].stop - top,
                block[1].start - left : block[1].stop - left,
            ]
            finer.cells[block] = CountMap(cells, piece.size).resampled(*grid).cells[inner]
            if finer.sizes is not None and sizes is not None:
                nearest = Image.fromarray(sizes).resize(grid[::-1], Image.Resampling.NEAREST)
                finer.sizes[block] = np.array(nearest)[inner]
            counted[block] = True
    return counted


def _spans(length: int, most: float) -> list[slice]:
    edges = np.linspace(0, length, math.ceil(length / most) + 1).round().astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _has_fine_detail(grey: Image.Image) -> bool:
    """Whether halving loses a fair share of what halving again does, as in a sharp photo."""
    losses = []
    for _ in range(2):
        half = grey.reduce(2)
        restored = half.resize(grey.size, Image.Resampling.BICUBIC)
        losses.append(np.abs(np.array(grey, np.int16) - np.array(restored, np.int16)).mean())
        grey = half
    return bool(losses[0] > _DETAIL_SHARE * losses[1])


def _opened(source: PhotoSource, level: tuple[float, float]) -> Image.Image:
    least = (round(level[0] / _MOST_ENLARGEMENT), round(level[1] / _MOST_ENLARGEMENT))
    return open_photo(source, at_least=lambda _: least).image


def _doubled(grid: NDArray[Any]) -> NDArray[Any]:
    return grid.repeat(2, axis=0).repeat(2, axis=1)
