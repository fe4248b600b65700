"""A known camera over flat ground, and crowds that stand on it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from roughcount.core.count_map import CountMap

HEAD = 1.65


@dataclass(frozen=True)
class Pinhole:
    """It stands over the origin and looks along y. Angles are in degrees."""

    height: float = 6.0
    tilt: float = 30.0
    roll: float = 0.0
    focal: float = 1000.0
    size: tuple[int, int] = (1280, 720)

    def pixels(self, places, up=0.0):
        places = np.reshape(places, (-1, 2))
        rays = np.column_stack([places, np.broadcast_to(up - self.height, len(places))])
        seen = self._turn().apply(rays)
        return self.focal * seen[:, :2] / seen[:, 2:] + np.divide(self.size, 2)

    def places(self, pixels, up=0.0):
        offsets = (np.reshape(pixels, (-1, 2)) - np.divide(self.size, 2)) / self.focal
        rays = self._turn().inv().apply(np.column_stack([offsets, np.ones(len(offsets))]))
        return rays[:, :2] * (up - self.height) / rays[:, 2:]

    def ground(self, shares=((0.25, 0.6), (0.8, 0.62), (0.9, 0.95), (0.1, 0.9))):
        """A zones file's `ground`, from places at these shares of the picture."""
        points = np.multiply(shares, self.size)
        metres = self.places(points).tolist()
        return {"points": points.tolist(), "metres": metres, "camera_height_m": self.height}

    def count_map(self, places, cell=16):
        """What a perfect model would give for people who stand at `places`."""
        x, y = self.pixels(places, HEAD).T
        shape = self.size[1] // cell, self.size[0] // cell
        cells = np.histogram2d(y, x, shape, [(0, self.size[1]), (0, self.size[0])])[0]
        return CountMap(cells.astype(np.float32), self.size)

    def _turn(self):
        return Rotation.from_euler("xz", (90 + self.tilt, self.roll), degrees=True)


def rectangle(left, near, right, far):
    return np.array([(left, near), (right, near), (right, far), (left, far)], float)


def standing(per_m2, left, near, right, far, seed=0):
    """People keep their distance, so they stand in a honeycomb, each a little out of place."""
    gap = np.sqrt(2 / np.sqrt(3) / per_m2)
    rows = np.arange(near + gap * 0.43, far, gap * np.sqrt(3) / 2)
    places = np.array(
        [
            (x, y)
            for number, y in enumerate(rows)
            for x in np.arange(left + gap * (0.25 + number % 2 / 2), right, gap)
        ]
    )
    return places + np.random.default_rng(seed).uniform(-0.2, 0.2, places.shape) * gap


def true_peak(places):
    """The most people in any disc of 4 square metres, for each of those."""
    x, y = (np.arange(each.min(), each.max() + 0.1, 0.1) for each in np.transpose(places))
    middles = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    radius = np.sqrt(4 / np.pi)
    return KDTree(places).query_ball_point(middles, radius, return_length=True).max() / 4
