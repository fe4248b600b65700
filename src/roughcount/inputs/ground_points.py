"""Places on the ground in pixels and in metres, checked and turned into a `Ground`."""

from itertools import combinations
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from roughcount.core.ground import Floats, Ground, transformed

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
MOST_PLACES = 50

# With less room above the heads, who is tall matters more than where they stand.
_LEAST_CLEARANCE = 0.5
# Shares of how far the places are spread.
_THINNEST = 0.01
_LEAST_INDEPENDENCE = 0.02
_MOST_MISFIT = 0.025


class GroundPoints(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=4, max_length=MOST_PLACES)
    metres: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=4, max_length=MOST_PLACES)
    camera_height_m: float = Field(gt=0, le=1e7)
    head_height_m: float = Field(default=1.65, ge=0)

    def fitted(self, size: tuple[float, float]) -> Ground:
        """For a picture of `size`. A `ValueError` says why no camera would see the places so."""
        pixels, metres = np.array(self.points), np.array(self.metres)
        if len(pixels) != len(metres):
            raise ValueError(f'it has {len(pixels)} "points" but {len(metres)} places in "metres"')
        if self.head_height_m and self.camera_height_m < self.head_height_m + _LEAST_CLEARANCE:
            raise ValueError(
                f"the camera must be at least {_LEAST_CLEARANCE:g} m above the heads, which are "
                f'{self.head_height_m:g} m up ("head_height_m")'
            )
        if np.ptp(pixels, axis=0).max() < max(size) / 100:
            raise ValueError("the points cover next to nothing of the picture; give them in pixels")
        _check_spread(pixels, "in the picture")
        _check_spread(metres, 'in "metres"')
        if _misfit(pixels, metres) > _MOST_MISFIT:
            raise ValueError(_disagreement(pixels, metres))
        floor = _homography(pixels, metres)
        ground = Ground.from_camera(size, floor, self.camera_height_m, self.head_height_m)
        if not len(ground.measured):
            raise ValueError(
                'all of it is too far, or seen too flat, for a density. Are the "metres" in metres?'
            )
        return ground


def _check_spread(places: Floats, where: str) -> None:
    """A homography needs four places of which no three are in a line."""
    for first, second in combinations(range(len(places)), 2):
        if (places[first] == places[second]).all():
            raise ValueError(f"points {first + 1} and {second + 1} are the same place {where}")
    directions, extents, _ = np.linalg.svd(places - places.mean(axis=0), full_matrices=False)
    if extents[1] < _THINNEST * extents[0]:
        raise ValueError(f"the points are in a line {where}; choose the corners of an area")
    # Stretched to be as wide as long, so that a platform is as good as a square.
    even = directions * np.sqrt(len(places))
    strengths = np.linalg.svd(_equations(even, even), compute_uv=False)
    if strengths[7] < _LEAST_INDEPENDENCE * strengths[0]:
        raise ValueError(
            f"all points but one are in a line {where}; choose four with no three in a line"
        )


def _disagreement(pixels: Floats, metres: Floats) -> str:
    count = len(pixels)
    crossed = 'the points are in a crossed order: list "points" and "metres" in the same order'
    if count == 4:
        return crossed

    def swapped(pair: tuple[int, int]) -> float:
        order = np.arange(count)
        order[list(pair)] = pair[::-1]
        return _misfit(pixels, metres[order])

    def without(index: int) -> float:
        return _misfit(np.delete(pixels, index, 0), np.delete(metres, index, 0))

    # Any four fit, so of five none can be blamed.
    if count > 5 and without(odd := min(range(count), key=without)) < _MOST_MISFIT / 2:
        return f"point {odd + 1} is at odds with the others; check its pixels and its metres"
    if swapped(pair := min(combinations(range(count), 2), key=swapped)) < _MOST_MISFIT / 2:
        return f"{crossed} (points {pair[0] + 1} and {pair[1] + 1} seem to be swapped)"
    return (
        "the points are at odds with each other: no camera sees flat ground so. Check each "
        "measure, and that both lists are in the same order"
    )


def _misfit(pixels: Floats, metres: Floats) -> float:
    """How far the worst point is from where the fit puts it, as a share of their spread."""
    misses = np.linalg.norm(transformed(_homography(metres, pixels), metres) - pixels, axis=1)
    # In a crossed order, the horizon runs between the points.
    return float(np.nan_to_num(misses, nan=np.inf).max() / np.linalg.norm(np.ptp(pixels, axis=0)))


def _homography(source: Floats, target: Floats) -> Floats:
    """By the normalised direct linear transform. OpenCV's is in float32, too coarse for UTM."""
    first, second = _normaliser(source), _normaliser(target)
    equations = _equations(transformed(first, source), transformed(second, target))
    fit = np.linalg.svd(equations)[2][-1].reshape(3, 3)
    return np.asarray(np.linalg.inv(second) @ (fit if fit[2, 2] > 0 else -fit) @ first)


def _normaliser(places: Floats) -> Floats:
    (x, y), spread = places.mean(axis=0), np.sqrt(places.var(axis=0).mean())
    return np.array([(1 / spread, 0, -x / spread), (0, 1 / spread, -y / spread), (0, 0, 1)])


def _equations(source: Floats, target: Floats) -> Floats:
    lifted = np.column_stack([source, np.ones(len(source))])
    zeros = np.zeros_like(lifted)
    return np.block(
        [[lifted, zeros, -target[:, :1] * lifted], [zeros, lifted, -target[:, 1:] * lifted]]
    )
