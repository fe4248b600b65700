"""Cutting a count map into rectangles of about ten people each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PEOPLE = 10
EMPTY = 0.5
"""The model sees nobody in a rectangle that holds less than this."""
# A cut may miss its aim by this many people, to pass between heads and not through them.
_SLACK = 2.0
# Empty ground is cut off once it is this share of the picture, or of the largest patch.
_LEAST_EMPTY_SHARE = 0.1

Grid = NDArray[np.float64]


class Block(NamedTuple):
    """Cells of a grid, which it can index."""

    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def cut(self, axis: int, at: int) -> tuple["Block", "Block"]:
        span = self[axis]
        halves = slice(span.start, span.start + at), slice(span.start + at, span.stop)
        first, second = (self._replace(**{self._fields[axis]: half}) for half in halves)
        return first, second

    def halved(self) -> tuple["Block", "Block"]:
        axis = int(self.shape[1] >= self.shape[0])
        return self.cut(axis, self.shape[axis] // 2)


def cut_up(cells: Grid, whole: Block, longest: int) -> Iterator[Block]:
    """Blocks that fill `whole`, neighbours mostly next to each other, none over `longest` cells."""
    least_empty = _LEAST_EMPTY_SHARE * min(cells[whole].size, longest**2)
    waiting = [whole]
    while waiting:
        block = waiting.pop()
        part = cells[block]
        count = float(part.sum())
        halves = None
        if count >= EMPTY:
            profiles = part.sum(axis=1), part.sum(axis=0)
            halves = _without_empty_side(block, profiles, least_empty)
            if not halves and (patches := round(count / PEOPLE)) > 1 and part.size > 1:
                axis = int(block.shape[1] >= block.shape[0])
                halves = block.cut(axis, _gap(profiles[axis], patches // 2 / patches))
        if not halves and max(block.shape) > longest:
            halves = block.halved()
        if halves:
            waiting += reversed(halves)
        else:
            yield block


def _without_empty_side(
    block: Block, profiles: tuple[Grid, Grid], least_cells: float
) -> tuple[Block, Block] | None:
    """Empty ground gets patches of its own: they take a glance, and hold whatever was missed."""
    sides = []
    for axis, profile in enumerate(profiles):
        for backwards in (False, True):
            counts = np.cumsum(profile[::-1] if backwards else profile)
            # One cell short of the first head, which would otherwise be cut.
            depth = int(np.searchsorted(counts, EMPTY / 2)) - 1
            at = len(profile) - depth if backwards else depth
            sides.append((depth * block.shape[1 - axis], axis, at))
    area, axis, at = max(sides)
    return block.cut(axis, at) if area >= least_cells else None


def _gap(profile: Grid, share: float) -> int:
    """Where to cut so that about `share` of the count comes first."""
    misses = np.abs(np.cumsum(profile)[:-1] - share * profile.sum())
    crossed = profile[:-1] + profile[1:]
    return 1 + int(np.argmin(crossed + (misses / _SLACK) ** 2))
