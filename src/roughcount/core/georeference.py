"""Where on Earth a picture lies."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Georeference:
    crs: str
    """The coordinate reference system, as WKT."""
    transform: tuple[float, float, float, float, float, float]
    """(a, b, c, d, e, f): pixel (x, y) lies at (a x + b y + c, d x + e y + f)."""
    metres: tuple[float, float]
    """The ground that a pixel covers at the picture's centre, across and down."""

    @property
    def resolution(self) -> float:
        """In metres for each pixel."""
        return math.sqrt(self.metres[0] * self.metres[1])

    def to_map(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """From (n, 2) as x, y in the picture to coordinates in `crs`."""
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray(np.reshape(pixels, (-1, 2)) @ matrix[:, :2].T + matrix[:, 2], np.float64)

    def to_pixels(self, places: ArrayLike) -> NDArray[np.float64]:
        matrix = np.reshape(self.transform, (2, 3))
        offsets = np.reshape(places, (-1, 2)) - matrix[:, 2]
        return np.asarray(offsets @ np.linalg.inv(matrix[:, :2]).T, np.float64)
