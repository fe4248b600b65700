"""One mark for each person, read from a count map."""

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap

Points = NDArray[np.float64]

# From this many in a cell, the map no longer says who stands where.
_CROWDED = 1.5
# How far one person's share of the map may reach, in cells, and how much of it must be there.
_REACHES = (1, 2, 4, 8)
_SHARES = (0.8, 0.55, 0.35, 0.15, 0.0)
# Marks can be told apart where most of those nearby are this many cells from the next.
_APART = 1.1
_NEIGHBOURS = 6
_NEIGHBOURHOOD = 3.0
_GOLDEN_STEPS = np.array([0.7548777, 0.5698403])


def find_marks(count_map: CountMap) -> Points:
    """(n, 2) as x, y in the picture's pixels, where n is the rounded count.

    A mark goes to a peak of the map, and takes one person's worth from around it. Sharp peaks
    that hold a whole person come first, then broad ones, then fainter ones.
    """
    left, wanted = count_map.cells.astype(np.float64), round(float(count_map.sum()))
    marks = list(_take_crowded(left))
    if np.count_nonzero(left) == np.count_nonzero(left == 1):  # It was made from marks.
        marks += list(np.argwhere(left)[:, ::-1] + 0.5)
    for share in _SHARES:
        for reach in _REACHES:
            while len(marks) < wanted:
                if not (found := _take_peaks(left, reach, share, wanted - len(marks))):
                    break
                marks += found
    return np.reshape(marks, (-1, 2)) * np.divide(count_map.size, count_map.shape[::-1])


def distinct(count_map: CountMap, points: Points) -> NDArray[np.bool_]:
    """Which of the marks can be told from their neighbours."""
    from scipy.spatial import KDTree

    if len(points) < 2:
        return np.ones(len(points), dtype=bool)
    places = points * np.divide(count_map.shape[::-1], count_map.size)
    distances, nearest = KDTree(places).query(places, min(_NEIGHBOURS, len(places)))
    room = np.where(distances < _NEIGHBOURHOOD, distances[nearest, 1], _NEIGHBOURHOOD)
    apart: NDArray[np.bool_] = np.quantile(room, 0.7, axis=1) >= _APART
    return apart


def _take_crowded(left: NDArray[np.float64]) -> Points:
    """Spread the whole people of each crowded cell evenly over it, and take them from `left`."""
    rows, columns = np.nonzero(left >= _CROWDED)
    people = left[rows, columns].astype(int)
    left[rows, columns] -= people
    corners = np.column_stack([columns, rows]).repeat(people, axis=0)
    marks: Points = corners + (0.5 + np.arange(len(corners))[:, None] * _GOLDEN_STEPS) % 1
    return marks


def _take_peaks(left: NDArray[np.float64], reach: int, share: float, most: int) -> list[Points]:
    """Up to `most` marks, at the peaks with more than `share` of a person within `reach`."""
    from scipy import ndimage

    smooth = ndimage.gaussian_filter(left, 0.5 * reach, mode="constant", truncate=2.5)
    held = ndimage.uniform_filter(left, 2 * reach + 1, mode="constant") * (2 * reach + 1) ** 2
    peaks = np.argwhere((smooth == ndimage.maximum_filter(smooth, 3)) & (held > share + 1e-9))
    marks = []
    for row, column in peaks[np.argsort(-smooth[tuple(peaks.T)], kind="stable")]:
        top, first = max(row - reach, 0), max(column - reach, 0)
        around = left[top : row + reach + 1, first : column + reach + 1]
        if around.sum() <= share + 1e-9:
            continue
        # The nearest cells give first, so that a neighbour keeps its own share.
        rows, columns = np.indices(around.shape).reshape(2, -1)
        order = np.argsort((rows + top - row) ** 2 + (columns + first - column) ** 2, kind="stable")
        rows, columns = rows[order], columns[order]
        taken = np.diff(around[rows, columns].cumsum().clip(max=1), prepend=0)
        around[rows, columns] -= taken
        # A person's worth may come from two faint heads, and nobody stands between those.
        places = np.array([columns, rows])
        weights = taken**2 * (np.abs(places.T - places[:, taken.argmax()]).max(axis=1) <= 1)
        centre = places @ weights / weights.sum()
        marks.append(centre + np.array([first, top]) + 0.5)
        if len(marks) == most:
            break
    return marks
