"""Cutting a photo into tiles, and counting annotations inside them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roughcount.inputs.labels import Region


def tile_regions(size: tuple[int, int], tile: int, stride: int) -> list[Region]:
    """Tiles that cover a photo of `size` (width, height) to its edges, row by row.

    When `stride` equals `tile` they partition the photo, and those at the far edges are smaller.
    When it is less they overlap, and the last of each row and column is moved in to stay whole.
    """
    return [
        Region(x, y, width, height)
        for y, height in _spans(size[1], tile, stride)
        for x, width in _spans(size[0], tile, stride)
    ]


def tile_total(size: tuple[int, int], tile: int, stride: int) -> int:
    """How many tiles `tile_regions` would return."""
    return len(_spans(size[0], tile, stride)) * len(_spans(size[1], tile, stride))


def count_points(
    points: NDArray[np.float64], size: tuple[int, int], regions: Sequence[Region]
) -> list[float]:
    """How many (x, y) `points` each region holds. One outside the photo goes to the nearest."""
    inside = np.floor(points).clip(0, np.subtract(size, 1))
    xs, ys = inside[np.argsort(inside[:, 1])].T
    counts = []
    for x, y, width, height in regions:
        first, last = np.searchsorted(ys, (y, y + height))
        band = xs[first:last]
        counts.append(float(np.count_nonzero((band >= x) & (band < x + width))))
    return counts


def sum_density(
    density: NDArray[np.float64], size: tuple[int, int], regions: Sequence[Region]
) -> list[float]:
    """The mass in each region of a (rows, columns) map that spans the photo at any resolution."""
    rows, columns = density.shape
    sums = []
    for x, y, width, height in regions:
        row_span, row_shares = _cells(y, y + height, rows / size[1], rows)
        column_span, column_shares = _cells(x, x + width, columns / size[0], columns)
        sums.append(float(row_shares @ density[row_span, column_span] @ column_shares))
    return sums


def _spans(length: int, tile: int, stride: int) -> list[tuple[int, int]]:
    if stride == tile or length <= tile:
        return [(start, min(tile, length - start)) for start in range(0, length, tile)]
    return [(start, tile) for start in (*range(0, length - tile, stride), length - tile)]


def _cells(start: float, end: float, scale: float, cells: int) -> tuple[slice, NDArray[np.float64]]:
    """The map cells that a span of pixels touches, and the share of each that it covers."""
    first, last = int(start * scale), min(cells, int(np.ceil(end * scale)))
    edges = np.arange(first, last + 1, dtype=np.float64).clip(start * scale, end * scale)
    return slice(first, last), np.diff(edges)
