"""The one fitter: kernel ridge regression from marked cells to a bell on each thing."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.prediction import Floats
from roughcount.learning.things import head
from roughcount.learning.things.stage import Stage

NOTHING = -1
"""The layer of a mark on something that is not to be counted."""

_RIDGE = 0.1
_ROWS_AT_ONCE = 4096
# A bell's deviation as a share of its thing's size, and in cells at least.
_BELL, _NARROWEST = 0.22, 0.55
# Colours count as alike within this, plus so many deviations of the things' own colours.
_COLOUR_TOLERANCE, _DEVIATIONS = 40.0, 4.0
_SPREAD_OF_ONE = 10.0


class Mark(NamedTuple):
    """A thing on a sheet, in cells."""

    x: float
    y: float
    width: float
    height: float
    layer: int

    def cell(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The nearest row and column of a grid."""
        return int(min(max(self.y, 0), shape[0] - 1)), int(min(max(self.x, 0), shape[1] - 1))


@dataclass(frozen=True, eq=False)
class Described:
    """A sheet after `head.describe`, and the marks on it."""

    looks: Floats
    colours: Floats
    marks: Sequence[Mark] = ()

    def marks_colours(self) -> list[tuple[int, Floats]]:
        """The layer and the colour of each thing."""
        things = (each for each in self.marks if each.layer != NOTHING)
        return [(each.layer, self.colours[each.cell(self.colours.shape)]) for each in things]


@dataclass(frozen=True, eq=False)
class Cells:
    """One row for each cell that teaches something."""

    looks: Floats
    colours: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(x, f.name) for x in parts]) for f in fields(cls)))

    def only(self, rows: NDArray[np.intp] | slice) -> "Cells":
        return Cells(*(getattr(self, each.name)[rows] for each in fields(self)))


def distances(shape: tuple[int, ...], mark: Mark, reach: float) -> tuple[tuple[slice, ...], Floats]:
    """The cells within `reach` times a mark's size, and how far each is, in that size."""
    block, offsets = [], []
    for cells, centre, size in ((shape[0], mark.y, mark.height), (shape[1], mark.x, mark.width)):
        first, last = np.clip([centre - reach * size, centre + reach * size + 1], 0, cells)
        block.append(slice(int(first), int(last)))
        offsets.append((np.arange(int(first), int(last), dtype=np.float32) + 0.5 - centre) / size)
    return tuple(block), np.hypot(offsets[0][:, None], offsets[1]).astype(np.float32)


def bells(
    shape: tuple[int, ...], layers: int, marks: Sequence[Mark], share: float = _BELL
) -> Floats:
    """(rows, columns, layers): a Gaussian of height 1 on each mark."""
    maps = np.zeros((*shape[:2], layers), np.float32)
    for mark in marks:
        across, down = (max(share * size, _NARROWEST) for size in (mark.width, mark.height))
        block, far = distances(shape, mark._replace(width=across, height=down), reach=4)
        maps[..., mark.layer][block] += np.exp(-0.5 * far**2)
    return maps


def colour_tolerance(things: Sequence[tuple[int, Floats]]) -> Floats:
    """From the things' layers and colours. The more alike a class is, the more colour matters."""
    layers, colours = map(np.array, zip(*things, strict=True))
    by_class = [colours[layers == each] for each in np.unique(layers)]
    squares = sum(len(each) * each.var(axis=0) for each in by_class)
    freedom = len(things) - len(by_class)
    variance = squares / freedom if freedom else np.full(3, _SPREAD_OF_ONE**2)
    return np.asarray(np.sqrt(_COLOUR_TOLERANCE**2 + _DEVIATIONS**2 * variance), np.float32)


def regress(
    folds: Sequence[Cells], tolerance: Floats, most_centres: int, seed: int = 0
) -> tuple[Stage, list[Floats]]:
    """The `compare` stage, and its coefficients as `solve` orders them. By Nyström's method."""
    cells = Cells.joined(folds)
    chances = (np.sqrt(cells.targets.max(axis=1)) + 0.1) * cells.weights.clip(max=1)
    race = np.random.default_rng(seed).exponential(size=len(chances)) / chances
    centres = cells.only(np.argsort(race)[:most_centres])
    compare = head.compare(centres.looks, centres.colours, tolerance)
    among = compare(centres.looks, centres.colours)[0].astype(np.float64)
    sums = np.zeros((len(folds), len(among), len(among) + cells.targets.shape[1]))
    for own, fold in zip(sums, folds, strict=True):
        for start in range(0, len(fold.weights), _ROWS_AT_ONCE):
            part = fold.only(slice(start, start + _ROWS_AT_ONCE))
            (similarity,) = compare(part.looks, part.colours)
            own += normal_equations(similarity, part.targets, part.weights)
    return compare, solve(sums, _RIDGE * among + 1e-3 * np.eye(len(among)))


def normal_equations(inputs: Floats, targets: Floats, weights: Floats) -> NDArray[np.float64]:
    """Of weighted least squares, with the right-hand sides as the last columns."""
    roots = np.sqrt(weights)[:, None]
    scaled = inputs * roots
    return np.hstack([scaled.T @ scaled, scaled.T @ (targets * roots)]).astype(np.float64)


def solve(folds: NDArray[np.float64], penalty: NDArray[np.float64]) -> list[Floats]:
    """From each fold's normal equations: the solution without each, if several, then with all."""
    total, size = folds.sum(axis=0), len(penalty)
    systems = [*(total - each for each in folds if len(folds) > 1), total]
    return [np.linalg.solve(x[:, :size] + penalty, x[:, size:]).astype(np.float32) for x in systems]
