"""Drawing patches so that any number of them, taken from the start, is a stratified sample.

The patches are divided into runs of neighbours, and one is drawn from each run. For one more,
the heaviest run is divided: its patch stays in one half, and another is drawn from the other.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.spot_checks.cutting import EMPTY
from roughcount.analysis.spot_checks.patch import Patch

# A patch's chance is its share of the count, or this much of its share of the area if that is more.
_BY_AREA = 0.5


@dataclass(frozen=True)
class Draw:
    patch: Patch
    stands_for: float
    """The inverse of its chance within its run, when it was drawn."""
    divides: int | None = None
    """The earlier draw whose run was divided for this one."""
    leaves: float = 0.0
    """What that one stands for from now on."""
    place: int = 0
    """Its position among all patches, in which neighbours are next to each other."""


def draw(patches: Sequence[Patch], first: int, most: int, seed: int) -> list[Draw]:
    """Up to `most` draws, whose runs weigh the same when there are `first` of them."""
    patches = sorted(patches, key=lambda patch: patch.expected >= EMPTY)
    empties = sum(patch.expected < EMPTY for patch in patches)
    chances = _chances(patches)
    edges = np.concatenate([[0], chances.cumsum()])
    generator = np.random.default_rng(seed)
    draws: list[Draw] = []
    runs: list[tuple[float, int, int, int]] = []

    def stands_for(place: int, start: int, stop: int) -> float:
        return float((edges[stop] - edges[start]) / chances[place]) if stop - start > 1 else 1.0

    def queue(number: int, start: int, stop: int) -> None:
        if stop - start > 1:
            # As the variance that the run adds, which is less where it has few patches.
            weight = (edges[stop] - edges[start]) ** 2 - (chances[start:stop] ** 2).sum()
            heapq.heappush(runs, (-weight, number, start, stop))

    def pick(start: int, stop: int, divides: int | None = None, leaves: float = 0.0) -> None:
        point = generator.uniform(edges[start], edges[stop])
        place = min(int(np.searchsorted(edges, point, "right")) - 1, stop - 1)
        queue(len(draws), start, stop)
        draws.append(Draw(patches[place], stands_for(place, start, stop), divides, leaves, place))

    pick(0, len(patches))
    while runs and len(draws) < most:
        _, number, start, stop = heapq.heappop(runs)
        # The first division gives the ground where the model sees nobody a draw of its own.
        middle = empties if start < empties < stop else _middle(edges, start, stop, first)
        place = draws[number].place
        kept, other = ((start, middle), (middle, stop))[:: 1 if place < middle else -1]
        queue(number, *kept)
        pick(*other, number, stands_for(place, *kept))
    return draws


def weights(draws: Sequence[Draw]) -> NDArray[np.float64]:
    """For how many patches like itself each stands, if these are all that were counted."""
    found = np.array([each.stands_for for each in draws])
    for each in draws:
        if each.divides is not None:
            found[each.divides] = each.leaves
    return found


def _chances(patches: Sequence[Patch]) -> NDArray[np.float64]:
    shares = np.array([patch.share for patch in patches])
    areas = shares * [patch.box.area for patch in patches]
    # A count of next to nothing says nothing about where to look.
    counts = shares * [patch.expected for patch in patches] + areas / areas.sum()
    chances = np.maximum(counts / counts.sum(), _BY_AREA * areas / areas.sum())
    return np.asarray(chances / chances.sum())


def _middle(edges: NDArray[np.float64], start: int, stop: int, first: int) -> int:
    """A run that is due three of the `first` draws is divided one to two, and so on."""
    weight = edges[stop] - edges[start]
    due = max(2, round(weight * first))
    aim = edges[start] + weight * (due // 2) / due
    return start + 1 + int(np.abs(edges[start + 1 : stop] - aim).argmin())
