"""The policy for a fisheye on a ceiling, whose people lean outwards: count its panorama too."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.inputs.photos import PhotoSource, open_photo

_DARK = 24
_THUMBNAIL = 160
_ROUNDNESS = 0.93
_LEAST_OUTSIDE = 0.08
# As shares of the radius. Those nearer the middle are seen from above, and have no way up.
_MIDDLE, _TRUE_TO_SHAPE = 0.2, 0.55
# The panorama goes on by this share of a turn at each end, so that nobody is cut in two.
_OVERLAP = 0.03
_LONGEST_SIDE = 3000


class Circle(NamedTuple):
    """As shares of the picture's width."""

    x: float
    y: float
    radius: float


def image_circle(pixels: Pixels, size: tuple[int, int]) -> Circle | None:
    """The round picture on a dark ground, if there is one. `pixels` show a photo of `size`."""
    edge = max(1, min(pixels.shape[:2]) // 16)
    ends = slice(edge), slice(-edge, None)
    # A clock may be written in one corner.
    if sum(np.median(pixels[y, x]) < _DARK for y in ends for x in ends) < 3:
        return None
    # OpenCV takes time to load, which other photos need not wait for.
    import cv2

    width, height = (max(1, round(_THUMBNAIL * side / max(size))) for side in size)
    small = np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BOX))
    lit = (small.max(axis=2) >= _DARK).astype(np.uint8)
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)).astype(np.uint8)
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    hull = cv2.convexHull(max(outlines, key=cv2.contourArea))
    (x, y), radius = cv2.minEnclosingCircle(hull)
    rows, columns = np.indices(lit.shape)
    inside = np.hypot(columns - x, rows - y) <= radius
    is_round = cv2.contourArea(hull) >= _ROUNDNESS * inside.sum()
    if not is_round or inside.mean() > 1 - _LEAST_OUTSIDE or radius < 0.35 * min(width, height):
        return None
    return Circle((x + 0.5) / width, (y + 0.5) / width, (radius + 0.5) / width)


def with_panorama(
    predict: Callable[[Image.Image], Prediction | None],
    plain: Prediction,
    photo: PhotoSource,
    circle: Circle,
) -> Prediction:
    """The panorama's map takes the place of the `plain` one, unless it finds fewer people.

    That is so for a fisheye on a wall, whose people are upright as they are.
    """
    found = predict(_panorama(photo, circle))
    if found is None:
        return plain
    shape, (width, height) = plain.map.shape, plain.map.size
    extent = [(0, height / width), (0, 1)]
    fine = found.map.resampled(*(3 * each for each in found.map.shape)).cells
    radii, turns = _polar(fine.shape)
    x, y = _places(circle, radii, turns)
    people = fine * (radii > _MIDDLE) * (turns >= 0) * (turns < 1)
    ring = np.histogram2d(y.ravel(), x.ravel(), shape, extent, weights=people.ravel())[0]
    down, across = (
        (np.arange(n) + 0.5) / n * end for n, (_, end) in zip(shape, extent, strict=True)
    )
    middle = np.hypot(across - circle.x, down[:, None] - circle.y) <= _MIDDLE * circle.radius
    cells = (ring + plain.map.cells * middle).astype(np.float32)
    if cells.sum() <= plain.map.sum():
        return plain
    return replace(plain, map=replace(plain.map, layers=cells[None]))


def _panorama(photo: PhotoSource, circle: Circle) -> Image.Image:
    import cv2

    def reduced(size: tuple[int, int]) -> tuple[int, int]:
        share = min(1, _LONGEST_SIDE / max(size))
        return max(1, round(share * size[0])), max(1, round(share * size[1]))

    image = open_photo(photo, at_least=reduced).image
    image = image.resize(reduced(image.size), Image.Resampling.BICUBIC)
    radius = circle.radius * image.width
    length = 2 * math.pi * _TRUE_TO_SHAPE * radius * (1 + 2 * _OVERLAP)
    places = _places(circle, *_polar((math.ceil(radius), math.ceil(length))))
    x, y = ((each * image.width - 0.5).astype(np.float32) for each in places)
    return Image.fromarray(cv2.remap(np.array(image), x, y, cv2.INTER_CUBIC))


def _polar(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The radius of each row of a panorama, from the rim down, and the turn of each column."""
    down, across = ((np.arange(each) + 0.5) / each for each in shape)
    return 1 - down[:, None], across[None] * (1 + 2 * _OVERLAP) - _OVERLAP


def _places(circle: Circle, radii: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Clockwise from the top."""
    reach, angles = circle.radius * radii, 2 * math.pi * turns
    return circle.x + reach * np.sin(angles), circle.y - reach * np.cos(angles)
