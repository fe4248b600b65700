"""Placing a benchmark's points on the upright photo."""

import numpy as np
from numpy.typing import NDArray


def upright_points(
    xy: NDArray[np.float64], size: tuple[int, int], orientation: int
) -> NDArray[np.float64]:
    """Points for a photo of upright `size` (width, height) and the given EXIF orientation.

    No benchmark says whether its annotation tool obeyed the orientation. The points are taken to
    be on the stored pixels, unless more of them fit the upright frame as they are.
    """
    turned = turned_points(xy, size, orientation)
    return xy if _inside(xy, size) > _inside(turned, size) else turned


def turned_points(
    xy: NDArray[np.float64], size: tuple[int, int], orientation: int
) -> NDArray[np.float64]:
    """Where points on the stored pixels lie in the upright photo of `size`."""
    x, y = xy.T[::-1] if orientation in (5, 6, 7, 8) else xy.T
    if orientation in (2, 3, 6, 7):
        x = size[0] - x
    if orientation in (3, 4, 7, 8):
        y = size[1] - y
    return np.column_stack([x, y])


def _inside(xy: NDArray[np.float64], size: tuple[int, int]) -> int:
    return int(((xy >= 0) & (xy <= size)).all(axis=1).sum())
