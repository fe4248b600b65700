"""Cutting a photo into tiles, and counting annotations inside them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.errors import InputError
from roughcount.inputs.tables.files import MAX_ROWS


@dataclass(frozen=True)
class Tiling:
    """Squares of `tile` pixels that start `stride` apart and cover a photo to its edges.

    When `stride` equals `tile` they partition the photo, and those at the far edges are smaller.
    When it is less they overlap, and the last of each row and column is moved in to stay whole.
    """

    tile: int
    stride: int

    def regions(self, size: tuple[int, int]) -> list[Region]:
        """The tiles of a photo of `size` (width, height), row by row."""
        columns, rows = self._spans(size[0]), self._spans(size[1])
        return [Region(x, y, width, height) for y, height in rows for x, width in columns]

    def total(self, size: tuple[int, int]) -> int:
        """How many tiles there are, without making them."""
        return len(self._spans(size[0])) * len(self._spans(size[1]))

    def _spans(self, length: int) -> list[tuple[int, int]]:
        tile = self.tile
        if self.stride == tile or length <= tile:
            return [(start, min(tile, length - start)) for start in range(0, length, tile)]
        return [(start, tile) for start in (*range(0, length - tile, self.stride), length - tile)]


def check_rows(sizes: Sequence[tuple[int, int]], tiling: Tiling | None, rows_each: int) -> None:
    """Refuse a table that could not be read, if each tile or photo gets `rows_each` rows."""
    rows = rows_each * (sum(map(tiling.total, sizes)) if tiling else len(sizes))
    if rows > MAX_ROWS:
        raise InputError(
            f"train.csv would have {rows:,} rows, and the limit is {MAX_ROWS:,}; "
            "use a larger --tile or --stride, fewer --guesses, or one --class"
        )


def label_points(
    points: Sequence[Point],
    size: tuple[int, int],
    regions: Sequence[Region | None],
    class_name: str | None = None,
) -> list[Label]:
    """For each region, its points. One outside the photo is moved to the nearest place inside."""
    if not points:
        return [Label.of_points((), region, class_name) for region in regions]
    xy = np.reshape([point[:2] for point in points], (-1, 2)).clip(0, np.subtract(size, 0.1))
    # Down, so that no point moves into the next tile.
    xy = np.floor(xy * 10 + 1e-6) / 10
    placed = [
        Point(x, y, round(point.size or 0, 1) or None)
        for (x, y), point in zip(xy.tolist(), points, strict=True)
    ]
    order = np.argsort(xy[:, 1])
    xs, ys = xy[order].T
    labels = []
    for region in regions:
        x, y, width, height = region or (0, 0, *size)
        band = slice(*np.searchsorted(ys, (y, y + height)))
        inside = np.sort(order[band][(xs[band] >= x) & (xs[band] < x + width)])
        labels.append(Label.of_points((placed[each] for each in inside), region, class_name))
    return labels


def tally_points(photos: Iterable[LabelledPhoto]) -> Counter[str | None]:
    """How many points of each class the photos hold. Overlapping tiles share some."""
    tally = Counter[str | None]()
    for photo in photos:
        distinct = {
            (label.class_name, point, copy)
            for label in photo.labels
            if label.points
            # A benchmark may have two heads on one pixel.
            for point, copies in Counter(label.points).items()
            for copy in range(copies)
        }
        tally.update(name for name, _, _ in distinct)
    return tally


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


def _cells(start: float, end: float, scale: float, cells: int) -> tuple[slice, NDArray[np.float64]]:
    """The map cells that a span of pixels touches, and the share of each that it covers."""
    first, last = int(start * scale), min(cells, int(np.ceil(end * scale)))
    edges = np.arange(first, last + 1, dtype=np.float64).clip(start * scale, end * scale)
    return slice(first, last), np.diff(edges)
