"""The one window sampler. It only does geometry: `crops` reads the pixels.

A window is one cell of a random grid over the photo. Every labelled region lies in exactly one
cell, so all are seen equally often. Windows that slide would show the edges less than the middle.
Labels that hold their points can be cut anywhere, and their windows are moved in at the edges.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.data.shares import Shares
from roughcount.learning.data.targets import Box, Targets

# How far a line of the grid may move, as a share of a cell.
_SHIFT = 0.15
# Within these factors of the wanted side a window is stretched to it, so that a batch is one shape.
_NEARLY = (0.7, 1.4)
_SLIVER_SHARE = 0.55
_CANDIDATES = 8
_LEAST_INTEREST = 10.0

Zoom = Callable[[Targets, np.random.Generator], float]
"""Draws the factor by which a photo is enlarged, beyond the size at which it is counted."""


@dataclass(frozen=True)
class Window:
    path: Path
    targets: Targets
    """The regions in the window, in the photo's pixels. The window is their bounds."""
    size: tuple[int, int]
    """The width and height to which it is resized."""
    mirrored: bool = False
    seed: int = 0
    """For the transforms."""
    turns: int = 0
    """Anticlockwise quarters, after any mirroring."""


def zoom_up_to(factor: float) -> Zoom:
    return lambda _, random: float(factor ** random.uniform(-1, 1))


@dataclass(frozen=True)
class WindowSampler:
    paths: Sequence[Path]
    targets: Sequence[Targets]
    preprocessing: Preprocessing
    zoom: Zoom | None = None
    augment: bool = True
    """Without it, the grid is the one of counting, and nothing is zoomed or mirrored."""
    crowd_leaning: float = 0.0
    """Of several windows, one is kept in proportion to this power of its count."""
    totals: bool = False
    """Each window's regions must add up to its count."""
    shares: Shares | None = None
    turned: float = 0.0
    """The share of the windows that lie on their side or upside down."""

    def draw(self, random: np.random.Generator, side: int | None = None) -> Window:
        """About `side` pixels square, or one tile. A larger labelled region comes whole."""
        side = side or self.preprocessing.multiple
        photos = self.shares.table(random) if self.shares else range(len(self.paths))
        windows = [
            self._any(photos[random.integers(len(photos))], random, side)
            for _ in range(_CANDIDATES if self.crowd_leaning else 1)
        ]
        counts = np.array([each.targets.midpoints.sum() for each in windows])
        weights = (counts + _LEAST_INTEREST) ** self.crowd_leaning
        return windows[random.choice(len(windows), p=weights / weights.sum())]

    def fill(self, random: np.random.Generator, pixels: float, side: int = 0) -> list[Window]:
        """Windows that together hold at least this many `pixels`."""
        windows = []
        while pixels > 0:
            windows.append(window := self.draw(random, side))
            # Slivers are padded, so a batch of them alone must not grow without bound.
            pixels -= max(window.size[0] * window.size[1], self.preprocessing.multiple**2 / 4)
        return windows

    def quarter(self, window: Window, random: np.random.Generator) -> Window:
        """A part of `window` with half its sides, as far as the labels allow, enlarged."""
        left, top, right, bottom = bounds = window.targets.bounds
        size = np.array([right - left, bottom - top]) / 2
        return replace(window, targets=self._cell(window.targets, bounds, size, random))

    def _any(self, photo: int, random: np.random.Generator, side: int) -> Window:
        targets = self.targets[photo]
        width, height = targets.size
        scale = np.divide(self.preprocessing.input_size((int(width), int(height))), targets.size)
        if self.augment and self.zoom:
            scale *= self.zoom(targets, random)
        targets = self._cell(targets, (0, 0, width, height), side / scale, random)
        return Window(
            self.paths[photo],
            targets,
            self._resized(scale * targets.cropped().size, side),
            mirrored=self.augment and random.random() < 0.5,
            seed=int(random.integers(2**63)),
            turns=int(random.integers(1, 4))
            if self.turned and random.random() < self.turned
            else 0,
        )

    def _cell(
        self, targets: Targets, box: Box, size: NDArray[np.float64], random: np.random.Generator
    ) -> Targets:
        """The regions in one cell of a grid over `box`, whose cells are about `size`."""
        if targets.points is not None:
            first, last = np.reshape(targets.bounds, (2, 2))
            size = np.minimum(size, last - first)
            corner = (random.uniform(first, last) - size / 2).clip(first, last - size)
            return targets.within((*corner, *(corner + size)))
        xs, ys = (self._lines(box[axis], box[axis + 2], size[axis], random) for axis in (0, 1))
        if targets.empty:
            x, y = random.integers(len(xs) - 1), random.integers(len(ys) - 1)
            return Targets.blank((xs[x], ys[y], xs[x + 1], ys[y + 1]), targets.size)
        lengths = targets.regions[:, 2:]
        centres = targets.regions[:, :2] + lengths / 2
        cells = np.searchsorted(xs, centres[:, 0]) * len(ys) + np.searchsorted(ys, centres[:, 1])
        # A region that is too large to join with others is a cell of its own.
        cells = np.where((lengths > 0.51 * size).any(axis=1), -1 - np.arange(len(cells)), cells)
        inside = targets.only(np.flatnonzero(cells == random.choice(np.unique(cells))))
        if self.totals and not inside.fills_bounds:
            return inside.only(random.integers(len(inside), size=1))
        return inside

    def _lines(
        self, start: float, end: float, step: float, random: np.random.Generator
    ) -> NDArray[np.float64]:
        cells = max(1, round((end - start) / step))
        lines = np.arange(cells + 1.0)
        if self.augment:
            lines[1:-1] += random.uniform(-_SHIFT, _SHIFT, cells - 1)
        return start + lines * (end - start) / cells

    def _resized(self, wanted: NDArray[np.float64], side: int) -> tuple[int, int]:
        """Whole multiples, except that a sliver keeps its shape and is padded later."""
        step = self.preprocessing.multiple
        if (_NEARLY[0] * side <= wanted).all() and (wanted <= _NEARLY[1] * side).all():
            wanted = np.full(2, max(side, step))
        sides = np.where(wanted < _SLIVER_SHARE * step, wanted, np.round(wanted / step) * step)
        width, height = np.ceil(sides).astype(int).tolist()
        return width, height
