"""Giving each place to the picture that sees it best, so that it is counted once."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from roughcount.analysis.totals.homography import SAMPLE, Floats, cell_centres, inside, project
from roughcount.analysis.totals.overlaps import Layout
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import RIM

# Heads are cut off at a picture's edge, so its claim fades over this share of each side.
_MARGIN = 0.08
# Among equals, a place goes to the picture whose middle is nearest. An edge counts this much.
_OFF_CENTRE = 0.6
_PREFERENCE = 4
# Claims above this share of the best one share the place, which leaves no seam. The others get
# nothing, so that they need no close look.
_LEAST_CLAIM = 0.4
_GRID = (64, 64)
_SPARE_AREA = 0.01
_NEARLY_AS_GOOD = 0.75


def sharpness(grey: NDArray[np.uint8]) -> float:
    """Falls about as blur widens, in the direction that is blurred most."""
    ratios = []
    for pixels in (grey.astype(np.int16), grey.T.astype(np.int16)):
        if len(pixels) > 4:
            near, far = (np.abs(pixels[step:] - pixels[:-step]).mean() for step in (1, 4))
            ratios.append(near / max(far, 1e-6))
    # A smooth ramp gives a quarter.
    return max(float(min(ratios, default=0)) - 0.2, 0.02)


def detail(grey: NDArray[np.uint8], size: tuple[int, int]) -> float:
    """In proportion to how many things a picture of `size` can tell apart along a side."""
    return math.sqrt(size[0] * size[1]) * sharpness(grey)


def shares(layout: Layout, details: Sequence[float], index: int, shape: tuple[int, int]) -> Floats:
    """How much of each cell of one picture's map to count. A place's shares add up to 1."""
    # A seam may be narrower than the cells of a coarse map.
    steps = math.ceil(max(_GRID) / math.sqrt(math.prod(shape)))
    points = cell_centres((shape[0] * steps, shape[1] * steps))
    claims = np.zeros((len(others := _neighbours(layout, index)), len(points)))
    for row, other in enumerate(others):
        there, growth = project(layout.between[index, other], points)
        claims[row] = np.nan_to_num(details[other] * growth * _fade(there)) ** _PREFERENCE
    claims = (claims - _LEAST_CLAIM * claims.max(axis=0)).clip(min=0)
    own = claims[others.index(index)] / claims.sum(axis=0)
    return np.asarray(own.reshape(shape[0], steps, shape[1], steps).mean(axis=(1, 3)))


def wanted(layout: Layout, details: Sequence[float], index: int) -> NDArray[np.bool_]:
    """On a coarse grid, the part of one picture that adds to the total."""
    return np.asarray(binary_dilation(shares(layout, details, index, _GRID) > 0))


def span(layout: Layout) -> float:
    """How many pictures' worth of ground they cover together."""
    alike = [1.0] * len(layout.members)
    return max(1.0, sum(shares(layout, alike, i, _GRID).mean() for i in range(len(alike))))


def without_spares(layout: Layout, details: Sequence[float], optional: Sequence[bool]) -> list[int]:
    """The pictures worth counting: an `optional` one is not if others see it all about as well."""
    kept = set(range(len(details)))
    for index in sorted(np.flatnonzero(optional).tolist(), key=lambda each: details[each]):
        seen = np.zeros(len(SAMPLE), bool)
        for other in kept.intersection(_neighbours(layout, index)) - {index}:
            there, growth = project(layout.between[index, other], SAMPLE)
            seen |= inside(there) & (details[other] * growth >= _NEARLY_AS_GOOD * details[index])
        if 1 - seen.mean() <= _SPARE_AREA:
            kept.remove(index)
    return sorted(kept)


def at_the_rim(layout: Layout, index: int, counted: CountMap) -> float:
    """The people of one picture who stand at an edge beyond which no picture looks."""
    points = cell_centres(counted.shape)
    open_ended = np.zeros(len(points), bool)
    others = [other for other in _neighbours(layout, index) if other != index]
    for step in ((RIM, 0), (-RIM, 0), (0, RIM), (0, -RIM)):
        edge = np.flatnonzero(~inside(points + step))
        for other in others:
            edge = edge[~inside(project(layout.between[index, other], points[edge] + step)[0])]
        open_ended[edge] = True
    return float(counted.cells.ravel()[open_ended].sum())


def _neighbours(layout: Layout, index: int) -> list[int]:
    """The pictures that overlap this one, and itself."""
    return [
        other
        for other, there in enumerate(layout.between[index])
        if inside(project(there, SAMPLE)[0]).any()
        or inside(project(layout.between[other, index], SAMPLE)[0]).any()
    ]


def _fade(points: Floats) -> Floats:
    inwards = np.minimum(points, 1 - points)
    central = np.interp(inwards, (0, 0.5), (_OFF_CENTRE, 1))
    return np.asarray(((inwards / _MARGIN).clip(0, 1) * central).prod(axis=1))
