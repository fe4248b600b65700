"""The ground in a picture: a plane, on which the person whose head is at a pixel stands."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]

PEAK_M2 = 4.0
"""A local density is taken over a disc of this area."""
PEAK_RADIUS = math.sqrt(PEAK_M2 / math.pi)

# Seen at a flatter angle, heads hide one another, and being 10 cm taller moves one by a metre.
_FLATTEST = math.sin(math.radians(5))
# A metre must cover this share of the picture's longer side, which is 2 pixels in full HD.
_LEAST_METRE = 1 / 1000
# Beyond this sine of its tilt, a camera shows too little perspective to tell its own height.
_STEEP = 0.8
_MOST_GRID_LINES = 60


def transformed(homography: NDArray[np.floating[Any]], points: ArrayLike) -> Floats:
    """(n, 2) to (n, 2). What lies beyond the horizon, or behind the camera, is NaN."""
    lifted = np.reshape(points, (-1, 2)) @ homography[:, :2].T + homography[:, 2]
    return np.asarray(lifted[:, :2] / np.where(lifted[:, 2:] > 0, lifted[:, 2:], np.nan))


def cut(corners: Floats, line: ArrayLike) -> Floats:
    """The corners of the part of a convex polygon where `line` times (x, y, 1) is positive."""
    spare, kept = np.column_stack([corners, np.ones(len(corners))]) @ line, []
    for this in range(len(corners)):
        if (spare[last := this - 1] > 0) != (spare[this] > 0):
            share = spare[last] / (spare[last] - spare[this])
            kept.append(corners[last] + share * (corners[this] - corners[last]))
        if spare[this] > 0:
            kept.append(corners[this])
    return np.reshape(kept, (-1, 2))


def grid_step(metres: float, most_lines: int) -> float:
    """1, 2, 5, 10 and so on: the finest step that crosses so many `metres` in few enough lines."""
    least = max(metres / most_lines, 1)
    decade = 10.0 ** math.floor(math.log10(least))
    return next(each * decade for each in (1, 2, 5, 10) if each * decade >= least)


@dataclass(frozen=True, eq=False)
class Ground:
    """Both homographies lead from the pixels of a picture of `size` to metres."""

    size: tuple[float, float]
    floor: Floats
    """For a place on the ground."""
    heads: Floats
    """For a head, to the place beneath it."""
    measured: Floats
    """The corners of the part of the picture that is near enough for a figure. It may have none."""

    @classmethod
    def from_camera(
        cls, size: tuple[float, float], floor: Floats, camera_height: float, head_height: float
    ) -> "Ground":
        """A head hides a place that is farther from the camera's foot, by similar triangles."""
        nearer = 1 - head_height / camera_height
        view = _View(size, floor)
        towards_camera = np.diag([nearer, nearer, 1.0])
        towards_camera[:2, 2] = (1 - nearer) * view.foot(camera_height)
        return cls(size, floor, towards_camera @ floor, view.near_part(nearer))

    @classmethod
    def from_above(cls, size: tuple[float, float], metres: tuple[float, float]) -> "Ground":
        """Of a map whose pixels cover so many `metres`. Its origin is at the lower left."""
        floor = np.array([(metres[0], 0, 0), (0, -metres[1], metres[1] * size[1]), (0, 0, 1)])
        return cls(size, floor, floor, _corners(size))

    def to_metres(self, pixels: ArrayLike) -> Floats:
        """Where those stand whose heads are at `pixels`."""
        return transformed(self.heads, pixels)

    def to_pixels(self, metres: ArrayLike) -> Floats:
        """Where the heads are of those who stand at `metres`."""
        return transformed(np.linalg.inv(self.heads), metres)

    @cached_property
    def highest_camera(self) -> float:
        """No camera that is more metres up than this would see the ground so."""
        return _View(self.size, self.floor).reach

    def grid(self) -> tuple[float, list[list[list[float]]]]:
        """A step in metres, and the two ends in pixels of each line of a grid on the floor."""
        import shapely

        corners = transformed(self.floor, self.measured)
        low, high, seen = corners.min(axis=0), corners.max(axis=0), shapely.Polygon(corners)
        step, lines = grid_step(float((high - low).max()), _MOST_GRID_LINES), []
        for axis in (0, 1):
            for place in np.arange(math.ceil(low[axis] / step) * step, high[axis], step):
                ends = np.array([low, high])
                ends[:, axis] = place
                if (line := shapely.LineString(ends).intersection(seen)).length:
                    ends = shapely.get_coordinates(line)[[0, -1]]
                    lines.append(transformed(np.linalg.inv(self.floor), ends).round(1).tolist())
        return step, lines


class _View:
    """What a homography says of its camera, if pixels are square.

    The third coordinate `w` of a pixel's image grows with its distance below the horizon. A pixel
    covers `across / w` metres along the horizon, and `det / (across * w**2)` away from the camera.
    """

    def __init__(self, size: tuple[float, float], floor: Floats) -> None:
        self._size, self._floor = size, floor
        self._slope = float(np.linalg.norm(floor[2, :2]))
        self._down = floor[2, :2] / self._slope if self._slope else np.array([0.0, 1.0])
        self._across = float(np.linalg.norm(floor[:2, :2] @ (self._down[1], -self._down[0])))
        self._det = abs(float(np.linalg.det(floor)))
        self.reach = self._across / self._slope if self._slope else math.inf
        """The camera's height, over the cosine of its tilt."""

    def foot(self, height: float) -> Floats:
        """The place beneath a camera that looks at the middle of its picture."""
        middle = np.array([self._size[0] / 2, self._size[1] / 2, 1])
        sine = self._across**2 * (self._floor[2] @ middle) / self._det
        down = np.append(self._down, 0)
        if sine > _STEEP:
            seen, nearer = transformed(self._floor, [middle[:2], (middle + down / 100)[:2]])
            towards = (nearer - seen) / np.linalg.norm(nearer - seen)
            return np.asarray(seen + towards * height * math.sqrt(max(0, 1 - sine**2)) / sine)
        if self.reach > 100 * height:  # No camera sees the ground so.
            return np.asarray(transformed(self._floor, middle[:2])[0])
        # Upright lines meet there: at a distance from the middle that is infinite for a level view.
        vanishing = middle * sine * self._across**2 * self._slope / self._det + down * (1 - sine**2)
        place = self._floor @ vanishing
        return np.asarray(place[:2] / place[2])

    def near_part(self, nearer: float) -> Floats:
        """The picture, cut along the horizon. Lengths at head height are `nearer` times as long."""
        steep_enough = _FLATTEST * self._det / self._across**2
        fine_enough = math.sqrt(nearer * self._det / self._across * _LEAST_METRE * max(self._size))
        return cut(_corners(self._size), self._floor[2] - (0, 0, max(steep_enough, fine_enough)))


def _corners(size: tuple[float, float]) -> Floats:
    return np.array([(0, 0), (size[0], 0), size, (0, size[1])], np.float64)
