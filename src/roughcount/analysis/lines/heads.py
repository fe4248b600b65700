"""The detections of one frame: the peaks of its map, each with a score, a size and a look."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap

Floats = NDArray[np.float64]
Pixels = NDArray[np.uint8]

_FAINTEST = 0.2
_USUAL_CELLS = 1.5
"""The size of a head, for a model that does not tell it."""
# How far one person's share of the map reaches: in heads, and at least in cells.
_REACH, _LEAST_REACH = 0.8, 1.6
# Where colours are taken, in heads from the head's middle: on it, and down the body.
_SPOTS = np.array([(0, 0), (0, 1.2), (0, 2.2), (0, 3.2)])
_AROUND = 0.25 * np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
_OUTLINE = 0.3 * np.array([(x, y) for x in range(-2, 3) for y in range(-1, 3)])
_STILL_LEVELS = 5.0


class Heads(NamedTuple):
    points: Floats
    """(n, 2) as x, y in the picture's pixels."""
    sizes: Floats
    scores: Floats
    """How much of a person the map holds there, up to 1."""
    looks: Floats
    """(n, spots, 3): colours."""
    still: NDArray[np.bool_]
    """The pixels there are those of the frame before, as for a poster or a post."""


def head_sizes(count_map: CountMap, sizes: NDArray[np.float32] | None) -> Floats:
    """For each cell, in pixels. No head can be placed more finely than a cell."""
    cell = np.full(count_map.shape, count_map.size[0] / count_map.shape[1])
    return np.asarray(_USUAL_CELLS * cell if sizes is None else np.maximum(cell, sizes))


def find_heads(count_map: CountMap, sizes: Floats, now: Pixels, before: Pixels | None) -> Heads:
    """Unlike an estimate's marks, these do not depend on the total, and the faint are kept."""
    peaks = _peaks(count_map, sizes)
    points, widths, scores = peaks[:, :2], peaks[:, 2], peaks[:, 3]

    def colours(pixels: Pixels, offsets: Floats) -> Floats:
        shape = np.array(pixels.shape[1::-1])
        places = (points[:, None] + widths[:, None, None] * offsets) / count_map.size * shape
        columns, rows = np.moveaxis(places.astype(int).clip(0, shape - 1), -1, 0)
        return np.asarray(pixels[rows, columns], np.float64)

    looks = np.stack([colours(now, spot + _AROUND).mean(axis=1) for spot in _SPOTS], axis=1)
    still = np.zeros(len(points), bool)
    if before is not None:
        change = np.abs(colours(now, _OUTLINE) - colours(before, _OUTLINE))
        still = change.mean(axis=(1, 2)) < _STILL_LEVELS
    return Heads(points, widths, scores, looks, still)


def _peaks(count_map: CountMap, sizes: Floats) -> Floats:
    """(n, 4) as x, y, size and score. What is left of a peak may be a second person."""
    cell = np.divide(count_map.size, count_map.shape[::-1])
    left = count_map.cells.astype(np.float64)
    found: list[tuple[float, ...]] = []
    while True:
        smooth = cv2.GaussianBlur(left, (0, 0), 0.7)
        highest = (smooth == cv2.dilate(smooth, np.ones((3, 3)))) & (smooth > _FAINTEST / 9)
        taken = []
        for row, column in np.argwhere(highest)[np.argsort(-smooth[highest], kind="stable")]:
            reach = max(_LEAST_REACH, _REACH * sizes[row, column] / cell[0])
            if person := _take_person(left, sizes, row, column, reach):
                taken.append(person)
        if not taken:
            return np.asarray(np.reshape(found, (-1, 4)) * (*cell, 1, 1))
        found += taken


def _take_person(
    left: Floats, sizes: Floats, row: int, column: int, reach: float
) -> tuple[float, float, float, float] | None:
    """Up to one person's worth from round a peak, with its place in cells."""
    top, first = max(row - int(reach), 0), max(column - int(reach), 0)
    block = np.s_[top : row + int(reach) + 1, first : column + int(reach) + 1]
    rows, columns = np.ogrid[: left[block].shape[0], : left[block].shape[1]]
    taken = left[block] * (np.hypot(rows + top - row, columns + first - column) <= reach)
    if (held := taken.sum()) < _FAINTEST:
        return None
    left[block] -= taken / max(held, 1.0)
    weights = taken**2 / (taken**2).sum()
    x, y = (weights * columns).sum() + first + 0.5, (weights * rows).sum() + top + 0.5
    return x, y, (weights * sizes[block]).sum(), min(held, 1.0)
