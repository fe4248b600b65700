"""Every patch that could be drawn from an estimate, a zone, a list of estimates or a total."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from roughcount.analysis.spot_checks.cutting import PEOPLE, Block, cut_up
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.analysis.totals.total import Total
from roughcount.core.drawing import Outlines
from roughcount.core.estimate import Estimate
from roughcount.core.labels import Region
from roughcount.errors import InputError

# A screen shows a larger patch only reduced, and a person would then miss what the model missed.
_LONGEST_SIDE = 2000
_LEAST_CELLS_ACROSS = 32
_MOST_REFINED_CELLS = 4_000_000
# In a total, other pictures show such a patch better.
_LEAST_SHARE = 0.01

Counted = Estimate | Total | Iterable[Estimate]


class Survey:
    """`patches` fill all that was counted, neighbours mostly next to each other."""

    def __init__(self, counted: Counted, zone: str | None, at_least: int) -> None:
        pictures = _pictures(counted, zone)
        self.subject = pictures[0].estimate.subject
        self.count = sum(picture.count for picture in pictures)
        pieces = [(picture, block) for picture in pictures for block in picture.blocks()]
        patches = [picture.patch(block) for picture, block in pieces]
        while sum(map(bool, patches)) < at_least:
            areas = [
                patch.box.area if patch and max(block.shape) > 1 else 0
                for patch, (_, block) in zip(patches, pieces, strict=True)
            ]
            if not any(areas):
                break
            picture, block = pieces[place := int(np.argmax(areas))]
            pieces[place : place + 1] = [(picture, half) for half in block.halved()]
            patches[place : place + 1] = map(picture.patch, block.halved())
        self.patches = [patch for patch in patches if patch]
        if not self.patches:
            raise InputError("no part of the picture is counted, so there is nothing to check")


class _Picture:
    def __init__(
        self,
        index: int,
        estimate: Estimate,
        zone: str | None,
        shares: NDArray[np.float64] | None = None,
    ) -> None:
        if not estimate.counted:
            why = estimate.error or f"{estimate.path or 'the picture'} shows nothing"
            raise InputError(f"{why}; a picture without a count cannot be spot-checked")
        self.estimate, self._index = estimate, index
        self._ground = _ground(estimate, zone)
        cells, factor = estimate.map.cells, _refinement(estimate)
        self._cells = _refined(cells.astype(np.float64), factor) / factor**2
        self._shares = None if shares is None else _refined(shares, factor)
        if zone is not None:
            xs, ys = ((edges[1:] + edges[:-1]) / 2 for edges in self._edges)
            self._cells *= shapely.contains_xy(self._ground, xs, ys[:, None])
        self.count = float(np.sum(self._cells * (1 if self._shares is None else self._shares)))

    def blocks(self) -> Iterable[Block]:
        (xs, ys), size = self._edges, self.estimate.map.size
        if self._ground is not None and self._ground.is_empty:
            return ()
        left, top, right, bottom = (0, 0, *size) if self._ground is None else self._ground.bounds
        rows, columns = (
            slice(int(np.searchsorted(edges, start, "right")) - 1, int(np.searchsorted(edges, end)))
            for edges, start, end in ((ys, top, bottom), (xs, left, right))
        )
        longest = max(1, _LONGEST_SIDE * self._cells.shape[1] // size[0])
        return cut_up(self._cells, Block(rows, columns), longest)

    def patch(self, block: Block) -> Patch | None:
        """None if nothing in the block is counted from this picture."""
        xs, ys = self._edges
        left, right = int(xs[block.columns.start]), int(xs[block.columns.stop])
        top, bottom = int(ys[block.rows.start]), int(ys[block.rows.stop])
        outline, (share, variance) = None, self._share(block)
        if left == right or top == bottom or share < _LEAST_SHARE:
            return None
        box = shapely.box(left, top, right, bottom)
        if self._ground is not None and not self._ground.covers(box):
            parts = [each for each in shapely.get_parts(box & self._ground) if each.area]
            if not parts:
                return None
            inside = shapely.MultiPolygon(parts)
            left, top = map(math.floor, inside.bounds[:2])
            right, bottom = map(math.ceil, inside.bounds[2:])
            if inside.area < (right - left) * (bottom - top) - 1e-6:
                outline = shapely.to_wkt(inside, rounding_precision=2)
        estimate = self.estimate
        return Patch(
            path=estimate.path,
            box=Region(left, top, right - left, bottom - top),
            size=estimate.map.size,
            index=self._index,
            time=estimate.time,
            outline=outline,
            expected=float(self._cells[block].sum()),
            share=share,
            share_variance=variance,
            whole_picture=estimate.picture,
        )

    @cached_property
    def _edges(self) -> list[NDArray[np.float64]]:
        """Of the columns and of the rows, in whole pixels."""
        sides = zip(self.estimate.map.size, self._cells.shape[::-1], strict=True)
        return [np.linspace(0, pixels, cells + 1).round() for pixels, cells in sides]

    def _share(self, block: Block) -> tuple[float, float]:
        """The mean and variance of the share of someone in the block, who may have been missed."""
        if self._shares is None:
            return 1.0, 0.0
        shares = self._shares[block]
        weights = self._cells[block] + 0.1 / shares.size
        mean = float(np.average(shares, weights=weights))
        return mean, float(np.average((shares - mean) ** 2, weights=weights))


def _pictures(counted: Counted, zone: str | None) -> list[_Picture]:
    if isinstance(counted, Total):
        if counted.count is None:
            raise InputError(f"{counted.headline}, so there is nothing to check")
        parts = enumerate(counted.parts)
        return [_Picture(index, part.estimate, zone, part.shares) for index, part in parts]
    estimates = list(counted) if isinstance(counted, Iterable) else [counted]
    if not estimates or not all(isinstance(each, Estimate) for each in estimates):
        raise InputError("a spot check needs an estimate, a list of estimates or a total")
    return [_Picture(index, estimate, zone) for index, estimate in enumerate(estimates)]


def _refinement(estimate: Estimate) -> int:
    """Into how many parts to divide a cell's side, so that a coarse map can be cut at all."""
    cells = estimate.map.cells
    wanted = max(math.sqrt(2 * float(cells.max()) / PEOPLE), _LEAST_CELLS_ACROSS / max(cells.shape))
    most = min(estimate.map.size[0] / cells.shape[1], math.sqrt(_MOST_REFINED_CELLS / cells.size))
    return max(1, min(math.ceil(wanted), int(most)))


def _refined(grid: NDArray[np.float64], factor: int) -> NDArray[np.float64]:
    return grid.repeat(factor, axis=0).repeat(factor, axis=1) if factor > 1 else grid


def _ground(estimate: Estimate, zone: str | None) -> BaseGeometry | None:
    """What is counted, in the picture's pixels. None for all of it."""
    outlines, size = estimate.outlines, estimate.map.size
    if zone is not None and not (outlines and zone in estimate.zones):
        known = f"its zones are {', '.join(estimate.zones)}" if estimate.zones else "it has none"
        raise InputError(f"{estimate.path or 'the picture'} has no zone {zone!r}; {known}")
    if not outlines or (zone is None and not outlines.excluded):
        return None
    picture = shapely.box(0, 0, *outlines.size)
    ground = picture if zone is None else picture & _zone(outlines, zone)
    for name in outlines.excluded:
        if name == name.rstrip():
            ground -= _zone(outlines, name)
    ground = shapely.transform(ground, lambda points: points / outlines.size * size)
    shapely.prepare(ground)
    return ground


def _zone(outlines: Outlines, name: str) -> BaseGeometry:
    """A zone on a map may have holes and islands, whose rings have spaces after its name."""
    rings = [points for key, points in outlines.zones.items() if key.rstrip() == name.rstrip()]
    shape: BaseGeometry = shapely.Polygon()
    for ring in rings:
        shape ^= shapely.make_valid(shapely.Polygon(ring)).buffer(0)
    return shape
