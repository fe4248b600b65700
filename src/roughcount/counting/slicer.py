"""The one way in which a picture is cut into windows, and their predictions are joined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap, interval_shares
from roughcount.counting.prediction import Floats, Prediction

_Value = TypeVar("_Value", bound=np.generic)


class Span(NamedTuple):
    """A window along one axis, in steps. It shows `start` to `end`, and answers for the core."""

    start: int
    core: slice
    end: int
    steps: int
    """Of the whole picture."""


class Window(NamedTuple):
    rows: Span
    columns: Span

    @property
    def core(self) -> tuple[slice, slice]:
        """Its own steps, as an index into the slicer's grid."""
        return self.rows.core, self.columns.core

    @property
    def steps(self) -> tuple[int, int]:
        """What it shows, across and down."""
        return self.columns.end - self.columns.start, self.rows.end - self.rows.start

    def core_in(self, shape: tuple[int, int]) -> tuple[slice, ...]:
        """Its own cells, as an index into a grid of `shape` over the whole picture."""
        return tuple(
            slice(x.core.start * cells // x.steps, -(-x.core.stop * cells // x.steps))
            for x, cells in zip(self, shape, strict=True)
        )

    def without_margin(self) -> "Window":
        return Window(*(x._replace(start=x.core.start, end=x.core.stop) for x in self))

    def box(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """What it shows of a picture of `size`: left, top, right and bottom."""
        (left, right), (top, bottom) = (
            (span.start * length / span.steps, span.end * length / span.steps)
            for span, length in zip((self.columns, self.rows), size, strict=True)
        )
        return left, top, right, bottom


WHOLE = Window(*[Span(0, slice(0, 1), 1, 1)] * 2)


@dataclass(frozen=True)
class Slicer:
    """Cuts a `grid` (rows, columns) of steps, which lies evenly over a picture, into windows.

    No window shows more than `side` steps a side. Of those, a `margin` all round is only context,
    so that windows meet without a seam.
    """

    grid: tuple[int, int]
    side: float
    margin: int = 0

    def __iter__(self) -> Iterator[Window]:
        """Row by row."""
        return (Window(*spans) for spans in product(*map(self._spans, self.grid)))

    def _spans(self, steps: int) -> list[Span]:
        parts = 1 if steps <= self.side else math.ceil(steps / max(1, self.side - 2 * self.margin))
        return [
            Span(max(0, a - self.margin), slice(a, b), min(steps, b + self.margin), steps)
            for a, b in pairwise(index * steps // parts for index in range(parts + 1))
        ]


class Stitcher:
    """Joins windows on a grid of `shape`, over what is known of the `whole` picture so far."""

    def __init__(self, whole: Prediction, shape: tuple[int, int]) -> None:
        self._whole = whole
        self._layers = whole.map.resampled(*shape).layers
        self._sizes = [
            nearest(sizes, shape) for sizes in (whole.sizes, whole.seen_sizes) if sizes is not None
        ]

    @classmethod
    def empty(cls, like: Prediction, size: tuple[int, int], shape: tuple[int, int]) -> "Stitcher":
        """For a picture of `size` of which nothing is known, and windows `like` this one."""
        nothing = CountMap(np.zeros((len(like.map.layers), 1, 1), np.float32), size)
        nothing = replace(nothing, classes=like.map.classes)
        sizes = None if like.sizes is None else np.full((1, 1), np.median(like.sizes), np.float32)
        return cls(Prediction(nothing, like.features, sizes, sizes), shape)

    def add(
        self,
        window: Window,
        part: Prediction,
        replaces: float = 0.0,
        where: NDArray[np.bool_] | None = None,
    ) -> None:
        """Add the core of `part`, or let it take the place of a share of what is there.

        `where` picks some of the cells that the core reaches.
        """
        shape = self._layers.shape[1], self._layers.shape[2]
        rows, columns = reached = window.core_in(shape)
        down, across = map(_shares, window, reached, shape, part.map.shape)
        block = self._layers[:, rows, columns]
        picked = True if where is None else where
        new = block * (1 - replaces) + (replaces or 1) * (down @ part.map.layers @ across.T)
        np.copyto(block, new, where=picked)
        left, top, right, bottom = window.box(self._whole.map.size)
        part = part.over((max(1, round(right - left)), max(1, round(bottom - top))))
        for sizes, own in zip(self._sizes, (part.sizes, part.seen_sizes), strict=False):
            assert own is not None
            near = own[np.ix_(down.argmax(axis=1), across.argmax(axis=1))]
            np.copyto(sizes[rows, columns], near, where=picked)

    def prediction(self) -> Prediction:
        count_map = replace(self._whole.map, layers=self._layers)
        sizes: list[Floats | None] = [*self._sizes] or [None, None]
        return Prediction(count_map, self._whole.features, sizes[0], sizes[1])


def nearest(grid: NDArray[_Value], shape: tuple[int, int]) -> NDArray[_Value]:
    """A grid (rows, columns, ...) of another `shape`, with each cell a copy of the nearest."""
    pairs = zip(shape, grid.shape[:2], strict=True)
    return grid[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for new, old in pairs))]


def _shares(span: Span, reached: slice, cells: int, own_cells: int) -> NDArray[np.float64]:
    """What each of the whole's cells that a core has `reached` takes of the window's own cells."""
    edges = np.arange(reached.start, reached.stop + 1) * span.steps / cells
    edges = edges.clip(span.core.start, span.core.stop) - span.start
    return interval_shares(edges[:-1], edges[1:], span.end - span.start, own_cells)
