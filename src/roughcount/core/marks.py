"""One mark for each person, read from a count map."""

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap

# Above this many in a cell, the map no longer says who stands where.
_MOST_PER_CELL = 1.5


def find_marks(count_map: CountMap) -> NDArray[np.float64]:
    """(n, 2) as x, y in the picture's pixels, where n is the rounded count.

    Each mark goes to the fullest cell, and takes one person's worth from it and its neighbours.
    """
    left = np.pad(count_map.cells.astype(np.float64), 1)
    offsets = np.indices((3, 3))
    marks = np.zeros((round(float(count_map.sum())), 2))
    for mark in marks:
        row, column = np.unravel_index(left[1:-1, 1:-1].argmax(), count_map.shape)
        around = left[row : row + 3, column : column + 3]
        down, across = (offsets * around).sum(axis=(1, 2)) / around.sum()
        mark[:] = column + across - 0.5, row + down - 0.5
        around *= max(0.0, 1 - 1 / around.sum())
    return marks * np.divide(count_map.size, count_map.shape[::-1])


def distinct(count_map: CountMap, points: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of the marks can be told from their neighbours."""
    columns, rows = (points * np.divide(count_map.shape[::-1], count_map.size)).astype(int).T
    sparse: NDArray[np.bool_] = count_map.cells[rows, columns] <= _MOST_PER_CELL
    return sparse
