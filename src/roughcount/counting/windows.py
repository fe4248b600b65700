"""Counting a picture of any size at a given scale, in overlapping windows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.count_map import CountMap, interval_shares
from roughcount.core.estimate import Estimate
from roughcount.core.marks import find_marks
from roughcount.counting.model import Model
from roughcount.counting.preprocessing import Preprocessing
from roughcount.inputs.faults import is_blank
from roughcount.inputs.pixels import Box
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.inputs.rasters import Raster

Picture: TypeAlias = "Image.Image | Raster"

# In the model's pixels. The margin is context, so that windows meet without a seam.
_LONGEST_SIDE = 1024
_MARGIN = 48
# The map of a larger picture has coarser cells, which bounds its memory.
_MOST_CELLS = 4_000_000


class _Span(NamedTuple):
    """A window along one axis, in the picture's pixels. It answers for `first` to `last`."""

    start: float
    first: float
    last: float
    end: float
    seen: int
    """Its length in the model's pixels."""


def count_in_windows(
    model: Model,
    picture: Picture,
    factor: float | tuple[float, float],
    progress: Progress | None = None,
    stage: str = "Counting",
) -> Estimate:
    """Count `picture` as if enlarged by `factor`, which may differ across and down."""
    preprocessing, size = model.card.preprocessing, picture.size
    across, down = factor if isinstance(factor, tuple) else (factor, factor)
    columns = list(_spans(size[0], across, preprocessing))
    rows = list(_spans(size[1], down, preprocessing))
    whole = _Whole(size)
    for row, column in (progress or Progress()).track(stage, list(product(rows, columns))):
        box = (column.start, row.start, column.end, row.end)
        seen = (column.seen, row.seen)
        if not (window := _read(picture, box, seen)):
            continue
        image, covered = window
        if preprocessing.fixed_sides:
            image = image.resize(preprocessing.input_size(seen), Image.Resampling.BICUBIC)
        if not is_blank(view := np.array(image)):
            sight = model.look_closer(view, view, image.size, model.first_pass([view])[0])
            whole.add(model.estimate(sight), row, column, covered)
    return whole.estimate(model.name)


def without_uncovered(count_map: CountMap, covered: Image.Image | None) -> CountMap:
    """Nothing stands in the cells that `covered`, a mask of the same ground, leaves out."""
    if covered is None:
        return count_map
    shares = np.array(covered.resize(count_map.shape[::-1], Image.Resampling.BOX))
    return CountMap(count_map.cells * (shares > 64), count_map.size)


def nothing_to_see(size: tuple[int, int], model: str) -> Estimate:
    return Estimate(CountMap(np.zeros((1, 1), np.float32), size), blackout=True, model=model)


def _spans(length: int, factor: float, preprocessing: Preprocessing) -> Iterator[_Span]:
    multiple = preprocessing.multiple
    # Rounded as a photo's sides are, so that a window is as large as a tile that taught the model.
    side = round(min(_LONGEST_SIDE, math.isqrt(preprocessing.max_pixels)) / multiple)
    margin = 0 if preprocessing.tiled else min(math.ceil(_MARGIN / multiple), side // 8)
    # All in steps of `multiple`, so that every window's cells lie on one grid.
    steps = max(1, round(length * factor / multiple))
    windows = 1 if steps <= side else math.ceil(steps / max(1, side - 2 * margin))
    for index in range(windows):
        first, last = index * steps // windows, (index + 1) * steps // windows
        start, end = max(0, first - margin), min(steps, last + margin)
        yield _Span(
            start * length / steps,
            first * length / steps,
            last * length / steps,
            end * length / steps,
            (end - start) * multiple,
        )


def _read(
    picture: Picture, box: tuple[float, float, float, float], seen: tuple[int, int]
) -> tuple[Image.Image, Image.Image | None] | None:
    """The window as the model sees it, and a mask if part has no data. None if it all has none."""
    if isinstance(picture, Image.Image):
        return picture.resize(seen, Image.Resampling.BICUBIC, box).convert("RGB"), None
    left, top = math.floor(box[0]), math.floor(box[1])
    pixels: Box = (left, top, math.ceil(box[2]), math.ceil(box[3]))
    step = max(1, int(min((box[2] - box[0]) / seen[0], (box[3] - box[1]) / seen[1])))
    inner = np.subtract(box, [left, top, left, top]) / step
    part = (inner[0], inner[1], inner[2], inner[3])
    image, covered = picture.read_covered(pixels, step)
    if covered and not covered.getbbox():
        return None
    return (
        image.resize(seen, Image.Resampling.BICUBIC, part).convert("RGB"),
        covered and covered.resize(seen, Image.Resampling.NEAREST, part),
    )


class _Whole:
    """Gathers the windows' maps, marks and ranges."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._cells: NDArray[np.float32] | None = None
        self._counts: list[float] = []
        self._marks: list[NDArray[np.float64]] = []
        self._parts: list[Estimate] = []

    def add(self, part: Estimate, row: _Span, column: _Span, covered: Image.Image | None) -> None:
        cells = without_uncovered(part.map, covered).cells
        (down, tops), (across, lefts) = _core(row, len(cells)), _core(column, cells.shape[1])
        cells = cells[down, across]
        if self._cells is None:
            shape = np.divide(self._size[::-1], [tops[1] - tops[0], lefts[1] - lefts[0]])
            shape /= max(1, math.ceil(math.sqrt(shape.prod() / _MOST_CELLS)))
            self._cells = np.zeros(np.maximum(1, shape.round().astype(int)), np.float32)
        rows, row_shares = _shares(tops, self._size[1], len(self._cells))
        columns, column_shares = _shares(lefts, self._size[0], self._cells.shape[1])
        self._cells[rows, columns] += row_shares.T @ cells @ column_shares

        # The last mark of each window stands for a fraction, and may be dropped in the end.
        count = float(cells.sum(dtype=np.float64))
        topped_up = (cells.astype(np.float64) / (count or 1) * math.ceil(count)).astype(np.float32)
        marks = find_marks(CountMap(topped_up, (1, 1))).clip(0, 1)
        self._marks.append(marks * (np.ptp(lefts), np.ptp(tops)) + (lefts[0], tops[0]))
        self._counts.append(count)
        self._parts.append(replace(part, map=CountMap(np.zeros((1, 1), np.float32), (1, 1))))

    def estimate(self, model: str) -> Estimate:
        if self._cells is None:
            return nothing_to_see(self._size, model)
        count_map, counts = CountMap(self._cells, self._size), np.array(self._counts)
        total, weights = float(count_map.sum()), (counts + 1e-9) / (counts + 1e-9).sum()
        fullest = self._parts[int(counts.argmax())]
        # One survey's windows err alike, so their shares of error do not cancel.
        fewer, more, unfamiliarity = weights @ [
            (each.spread.fewer, each.spread.more, each.unfamiliarity) for each in self._parts
        ]
        spread = replace(fullest.spread, fewer=float(fewer), more=float(more), whole=total)
        cautions = tuple(
            caution
            for caution in dict.fromkeys(each for part in self._parts for each in part.cautions)
            if weights @ [caution in part.cautions for part in self._parts] > 0.5
        )
        kept = np.floor(counts).astype(int)
        kept[np.argsort(kept - counts)[: max(0, round(total) - kept.sum())]] += 1
        marks = np.concatenate([each[:n] for each, n in zip(self._marks, kept, strict=True)])
        return replace(
            fullest,
            map=count_map,
            spread=spread,
            unfamiliarity=float(unfamiliarity),
            cautions=cautions,
            marks=marks,
        )


def _core(span: _Span, cells: int) -> tuple[slice, NDArray[np.float64]]:
    """The cells that a window answers for, and their edges in the picture's pixels."""
    scale = cells / (span.end - span.start)
    first, last = round((span.first - span.start) * scale), round((span.last - span.start) * scale)
    return slice(first, last), np.linspace(span.first, span.last, last - first + 1)


def _shares(
    edges: NDArray[np.float64], length: int, cells: int
) -> tuple[slice, NDArray[np.float64]]:
    """The cells of the whole map that these reach, and what share of each of these they get."""
    shares = interval_shares(edges[:-1], edges[1:], length, cells)
    reached = np.flatnonzero(shares.any(axis=0))
    span = slice(reached[0], reached[-1] + 1)
    return span, shares[:, span] / shares.sum(axis=1, keepdims=True)
