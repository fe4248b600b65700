"""The count map: a grid of non-negative numbers laid evenly over a photo."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def interval_shares(
    starts: ArrayLike, ends: ArrayLike, length: float, cells: int
) -> NDArray[np.float64]:
    """The share of each of `cells` equal cells along `length` that lies in each interval.

    Returns shape (intervals, cells), with values from 0 to 1.
    """
    scale = cells / length
    first = np.asarray(starts, dtype=np.float64)[:, None] * scale
    last = np.asarray(ends, dtype=np.float64)[:, None] * scale
    edges = np.arange(cells)
    shares: NDArray[np.float64] = np.minimum(last, edges + 1) - np.maximum(first, edges)
    return shares.clip(min=0)


def region_shares(
    regions: ArrayLike, size: tuple[float, float], shape: tuple[int, int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Row and column weights such that region `i` holds `rows[i] @ cells @ columns[i]`.

    `regions` has shape (n, 4) as x, y, width, height; `size` is the picture's (width, height)
    and `shape` the grid's (rows, columns).
    """
    x, y, width, height = np.asarray(regions, dtype=np.float64).reshape(-1, 4).T
    return (
        interval_shares(y, y + height, size[1], shape[0]),
        interval_shares(x, x + width, size[0], shape[1]),
    )


def region_sums(
    maps: Any, regions: ArrayLike, size: tuple[float, float], like: Callable[..., Any] = np.asarray
) -> Any:
    """What `maps` (..., rows, columns) count in each of n regions: shape (..., n).

    `like` makes an array of the maps' own kind, such as a tensor's `new_tensor`.
    """
    rows, columns = map(like, region_shares(regions, size, maps.shape[-2:]))
    return ((rows @ maps) * columns).sum(-1)


def sum_over(regions: ArrayLike, size: tuple[float, float], grid: NDArray[Any]) -> float:
    """What one `grid` counts in all the regions together."""
    return float(region_sums(grid, regions, size).sum())


@dataclass(frozen=True, eq=False)
class CountMap:
    """`layers` (classes, rows, columns; float32; at least 0) cover a photo of `size`.

    A map of one kind of thing names no `classes`, and may be given as (rows, columns). NumPy
    treats the map as its `cells`, so `np.asarray(map)` and `np.sum(map)` work.
    """

    layers: NDArray[np.float32]
    size: tuple[int, int]
    """Width and height."""
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.layers.ndim == 2:
            object.__setattr__(self, "layers", self.layers[None])

    @cached_property
    def cells(self) -> NDArray[np.float32]:
        """All classes together: (rows, columns)."""
        cells: NDArray[np.float32] = self.layers[0] if len(self.layers) == 1 else self.layers.sum(0)
        return cells

    @property
    def shape(self) -> tuple[int, int]:
        return self.layers.shape[1], self.layers.shape[2]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.cells, dtype=dtype, copy=copy)

    def sum(self, **options: Any) -> Any:
        """The count. Takes the options of `numpy.sum`, which calls this method."""
        return self.cells.astype(np.float64).sum(**options)

    def of_class(self, name: str) -> "CountMap":
        return CountMap(self.layers[self.classes.index(name)], self.size)

    def weighted(self, weights: ArrayLike) -> "CountMap":
        """Every class times one number, or times a weight for each cell."""
        return replace(self, layers=self.layers * np.asarray(weights, np.float32))

    def region_counts(self, regions: ArrayLike) -> NDArray[np.float64]:
        """The count in each (x, y, width, height) rectangle, partial cells weighted by area."""
        counts: NDArray[np.float64] = region_sums(self.cells, regions, self.size)
        return counts

    def resampled(self, rows: int, columns: int) -> "CountMap":
        """The same count on another grid."""

        def shares(new: int, old: int) -> NDArray[np.float64]:
            return interval_shares(np.arange(new), np.arange(new) + 1, new, old)

        layers = shares(rows, self.shape[0]) @ self.layers @ shares(columns, self.shape[1]).T
        return replace(self, layers=layers.astype(np.float32))
