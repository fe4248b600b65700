"""People per square metre: the count map laid out on the ground, and averaged over a small disc."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roughcount.core.estimate import Estimate
from roughcount.core.findings import Density, Peak
from roughcount.core.ground import PEAK_M2, PEAK_RADIUS, Floats, Ground

# The side of the plan's squares, in metres. It grows on a large ground, to bound the memory.
_FINEST = 0.25
_COARSEST = 1.0
_MOST_SQUARES = 1_000_000
_CELLS_AT_ONCE = 200_000
# A disc at the edge of what is seen holds fewer people, so its density varies more by chance.
_LEAST_SEEN = 0.75


def has_plan(ground: Ground) -> bool:
    """Whether the ground is small enough to be laid out: up to a square kilometre."""
    return _step(ground) <= _COARSEST


class Plan:
    """A grid of squares on the ground, for count maps of one shape.

    `kept` is the share of each cell that is not excluded, and `near` says which are near enough.
    """

    def __init__(self, ground: Ground, kept: NDArray[np.float32], near: NDArray[np.bool_]) -> None:
        from scipy import sparse

        self._ground, self._near, self._step = ground, near, _step(ground)
        corners = ground.to_metres(ground.measured)
        self._origin = corners.min(axis=0)
        self._shape = tuple((np.ptp(corners, axis=0) // self._step + 1).astype(int)[::-1])
        cells = np.flatnonzero(near)
        pieces = [self._cut(x) for x in np.array_split(cells, len(cells) // _CELLS_AT_ONCE + 1)]
        self._shares = sparse.hstack([shares for shares, _ in pieces], "csc")
        """How much of each near cell lies in each square."""
        reach = math.ceil(PEAK_RADIUS / self._step)
        distances = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
        disc = (PEAK_RADIUS / self._step + 0.5 - distances).clip(0, 1)
        self._disc = (disc * min(1, PEAK_M2 / self._step**2 / disc.sum())).astype(np.float32)
        seen = self._around(self._laid(np.concatenate([x for _, x in pieces]) * kept[near]))
        self._areas = np.maximum(seen, _LEAST_SEEN * min(PEAK_M2, seen.max()) + 1e-9)

    def density(self, estimate: Estimate) -> Density:
        local = self._around(self._laid(estimate.map.cells[self._near])) / self._areas
        per_m2 = np.full(self._near.shape, np.nan, np.float32)
        per_m2[self._near] = self._shares.T @ local.ravel()
        return Density(self._ground, per_m2, self._peak(estimate, local))

    def _peak(self, estimate: Estimate, local: NDArray[Any]) -> Peak:
        # Many discs hold the same few people. Take the one in their middle.
        centred = local + self._around(local) / (1000 * self._disc.sum())
        top = np.unravel_index(centred.argmax(), self._shape)
        (middle := np.zeros(self._shape, np.float32))[top] = 1
        weights = self._shares.T @ self._around(middle).ravel()
        people = estimate.part(lambda grid: float(grid[self._near] @ weights))
        per_m2, low, high = (each / float(self._areas[top]) for each in people)
        if people[0] < 0.5:
            return Peak(per_m2, low, high, None, None)
        place = self._origin + (np.array(top[::-1]) + 0.5) * self._step
        pixel = self._ground.to_pixels(place)[0] * estimate.map.size / self._ground.size
        return Peak(per_m2, low, high, tuple(pixel.tolist()), tuple(place.tolist()))

    def _cut(self, cells: NDArray[np.intp]) -> tuple[Any, Floats]:
        """Each cell's shares of the squares, from pieces no longer than one, and its area."""
        from scipy import sparse

        side = np.divide(self._ground.size, self._near.shape[::-1])
        corners = np.column_stack(np.unravel_index(cells, self._near.shape)[::-1]) * side
        middles = self._ground.to_metres(corners + side / 2)
        across, down = (
            1000 * (self._ground.to_metres(corners + side / 2 + edge / 1000) - middles)
            for edge in np.diag(side)
        )
        areas = np.abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0])
        cuts = np.ceil(np.linalg.norm([across, down], axis=2).T / self._step).astype(int)
        counts = cuts.prod(axis=1)
        owners = np.arange(len(cells)).repeat(counts)
        numbers = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        within = (np.column_stack(np.divmod(numbers, cuts[owners, 0])[::-1]) + 0.5) / cuts[owners]
        places = (
            self._ground.to_metres(corners[owners] + within * side) - self._origin
        ) / self._step
        # A cell may reach past the plan's far edge, and a very coarse one past the horizon.
        on_plan = ((places >= 0) & (places < self._shape[::-1])).all(axis=1)
        x, y = places[on_plan].astype(np.int32).T
        entries = (1 / counts[owners[on_plan]], (y * self._shape[1] + x, owners[on_plan]))
        shape = math.prod(self._shape), len(cells)
        return sparse.csc_array(entries, shape, np.float32), areas

    def _laid(self, values: NDArray[Any]) -> NDArray[np.float32]:
        return np.asarray(self._shares @ values.astype(np.float32)).reshape(self._shape)

    def _around(self, squares: NDArray[np.float32]) -> NDArray[np.float32]:
        """The sum over the disc around each square."""
        import cv2

        sums = cv2.filter2D(squares, -1, self._disc, borderType=cv2.BORDER_CONSTANT)
        return np.asarray(sums, np.float32).clip(min=0)


def _step(ground: Ground) -> float:
    extent = np.ptp(ground.to_metres(ground.measured), axis=0)
    return max(_FINEST, math.sqrt(extent.prod() / _MOST_SQUARES))
