"""Counting again, at up to twice the size, where a large photo was reduced too far.

A block is looked at more closely only if people stand close together in it, which means that they
are small, and if the photo really holds finer detail there. So a close-up or an enlarged photo
costs one pass, and no pass sees a texture large enough to mistake for a crowd.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.count_map import CountMap
from roughcount.counting.views import Network
from roughcount.inputs.photos import PhotoSource, open_photo

Cells = NDArray[np.float32]

# In cells of the finer pass. The margin is context, so that blocks meet without a seam.
_BLOCK = 40
_MARGIN = 4
# Below this, doubling the size finds few more people. A smaller gain needs a denser crowd.
_CROWDED_PER_CELL = 0.25
_LEAST_GAIN = 1.2
# Sharp crowd photos score above this, and the same photos enlarged score below it.
_DETAIL_SHARE = 0.42
# A JPEG may be decoded this much smaller than a pass. With the area, that bounds the memory.
_MOST_ENLARGEMENT = 1.2
_MOST_PIXELS = 110_000_000


def zoom_in(
    network: Network, cells: Cells, side: int, source: PhotoSource, size: tuple[int, int]
) -> Cells:
    """Refine `cells`, which a first pass gave with one cell for each `side` pixels."""
    open_blocks = np.ones(cells.shape, dtype=bool)
    while True:
        gain = min(2.0, math.sqrt(min(size[0] * size[1], _MOST_PIXELS) / cells.size) / side)
        if gain < _LEAST_GAIN:
            return cells
        bar = _CROWDED_PER_CELL * (2 / gain) ** 4
        crowded = _doubled(open_blocks & (_local_mean(cells) >= bar))
        if not crowded.any():
            return cells
        finer = _doubled(cells) / np.float32(4)
        level = (gain * side * cells.shape[1], gain * side * cells.shape[0])
        open_blocks = _count_blocks(network, finer, crowded, side, gain, _opened(source, level))
        if not open_blocks.any():
            return cells
        cells = finer


def _count_blocks(
    network: Network,
    cells: Cells,
    crowded: NDArray[np.bool_],
    side: int,
    gain: float,
    image: Image.Image,
) -> NDArray[np.bool_]:
    """Overwrite the blocks of `cells` that deserve it, and say which cells those are."""
    rows, columns = cells.shape
    across, down = image.width / columns, image.height / rows
    counted = np.zeros_like(crowded)
    for row in range(0, rows, _BLOCK):
        for column in range(0, columns, _BLOCK):
            block = np.s_[row : row + _BLOCK, column : column + _BLOCK]
            if not crowded[block].any():
                continue
            top, bottom = max(row - _MARGIN, 0), min(row + _BLOCK + _MARGIN, rows)
            left, right = max(column - _MARGIN, 0), min(column + _BLOCK + _MARGIN, columns)
            box = (
                left * across,
                top * down,
                min(right * across, image.width),
                min(bottom * down, image.height),
            )
            grid = (bottom - top, right - left)
            height, width = (side * max(1, round(each * gain / 2)) for each in grid)
            # Most blocks of a video fail this test, and grey is resized three times as fast.
            grey = image.crop(box).convert("L").resize((width, height), Image.Resampling.BICUBIC)
            if _has_fine_detail(grey):
                piece = image.resize((width, height), Image.Resampling.BICUBIC, box)
                answer = CountMap(network(np.array(piece))[0], piece.size).resampled(*grid).cells
                cells[block] = answer[row - top :, column - left :][:_BLOCK, :_BLOCK]
                counted[block] = True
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


def _opened(source: PhotoSource, level: tuple[float, float]) -> Image.Image:
    least = (round(level[0] / _MOST_ENLARGEMENT), round(level[1] / _MOST_ENLARGEMENT))
    return open_photo(source, at_least=lambda _: least).image


def _local_mean(cells: Cells) -> Cells:
    means: Cells = sliding_window_view(np.pad(cells, 1), (3, 3)).mean(axis=(2, 3))
    return means


def _doubled(grid: NDArray[Any]) -> NDArray[Any]:
    return grid.repeat(2, axis=0).repeat(2, axis=1)
