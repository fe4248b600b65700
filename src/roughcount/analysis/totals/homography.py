"""Homographies between pictures. Every picture is the unit square, whatever its pixels."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Homography = NDArray[np.float64]
"""3 x 3, signed so that a point in front of the other camera has a positive third coordinate."""

CORNERS = np.array([(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)])
SAMPLE = (np.arange(1024)[:, None] * np.array([0.7548776662466927, 0.5698402909980532]) + 0.5) % 1
"""Points spread evenly but in no rows, so that a thin strip holds its fair share of them."""


def from_pixels(matrix: Floats, source: tuple[int, int], target: tuple[int, int]) -> Homography:
    """`matrix` is OpenCV's, between pictures of these (width, height)."""
    return np.linalg.inv(_to_pixels(target)) @ matrix @ _to_pixels(source)


def in_pixels(homography: Homography, source: tuple[int, int], target: tuple[int, int]) -> Floats:
    return _to_pixels(target) @ homography @ np.linalg.inv(_to_pixels(source))


def inverse(homography: Homography) -> Homography:
    return np.asarray(np.linalg.inv(homography), np.float64)


def project(homography: Homography, points: Floats) -> tuple[Floats, Floats]:
    """Where `points` land, and by how much lengths grow there. Behind the camera, both are NaN."""
    lifted = points @ homography[:, :2].T + homography[:, 2]
    depth = np.where(lifted[:, 2] > 1e-9, lifted[:, 2], np.nan)
    return lifted[:, :2] / depth[:, None], np.sqrt(abs(np.linalg.det(homography)) / depth**3)


def inside(points: Floats) -> NDArray[np.bool_]:
    return np.asarray(((points >= 0) & (points <= 1)).all(axis=1))


def overlap(homography: Homography) -> tuple[float, float]:
    """The share of the first picture that the second shows, and the reverse."""
    there, back = (project(each, SAMPLE)[0] for each in (homography, inverse(homography)))
    return float(inside(there).mean()), float(inside(back).mean())


def cell_centres(shape: tuple[int, int]) -> Floats:
    """Of a grid of (rows, columns), row by row."""
    return np.asarray((np.indices(shape)[::-1].reshape(2, -1).T + 0.5) / shape[::-1])


def _to_pixels(size: tuple[int, int]) -> Floats:
    # OpenCV puts whole numbers at the centres of pixels.
    return np.array([(size[0], 0, -0.5), (0, size[1], -0.5), (0, 0, 1)])
