"""Training pictures for fine-tuning: random windows of photos, with the labels inside them."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.learning.augment import cut_out, disguise, jitter
from roughcount.learning.split import Example
from roughcount.learning.targets import Box, Targets

_CANDIDATES = 3
# Crowd data has few close-ups, so some windows of finely tiled photos are enlarged much more.
_CLOSE_UP_SHARE = 0.12
_CLOSE_UP_ZOOMS = (1.3, 3.5)
_DISTANT_SHARE = 0.06
_DISTANT_ZOOMS = (0.6, 0.85)
# A texture is empty at any size.
_EMPTY_ZOOMS = (0.6, 2.0)
_FINE_TILES = 64


@dataclass(frozen=True)
class Crop:
    pixels: Pixels
    targets: Targets


def draw_crop(
    example: Example,
    targets: Targets,
    preprocessing: Preprocessing,
    side: int,
    zoom: float,
    random: np.random.Generator,
) -> Crop:
    """About `side` pixels square, or larger if the photo's labelled regions are."""
    size = example.photo.size
    scale = preprocessing.scale(size) * zoom ** random.uniform(-1, 1)
    if zoom > 1:
        scale *= _further_zoom(targets, random)
    if targets.empty:
        box, targets = _empty_window(size, side / scale, random)
    else:
        box = _labelled_window(targets, side / scale, random)
        targets = targets.cropped(box)

    wanted = [length * scale for length in targets.size]
    if all(0.75 * side <= length <= 1.3 * side for length in wanted):
        wanted = [side, side]
    step = preprocessing.multiple
    width, height = (max(1, round(length / step)) * step for length in wanted)

    image = cut_out(example.photo, box, (width, height))
    if random.random() < 0.5:
        image, targets = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), targets.mirrored()
    if targets.empty:
        image = disguise(image, random)
    return Crop(np.array(jitter(image, random)), targets)


def _further_zoom(targets: Targets, random: np.random.Generator) -> float:
    chance = random.random()
    if targets.empty:
        zooms = _EMPTY_ZOOMS
    elif len(targets) >= _FINE_TILES and chance < _CLOSE_UP_SHARE + _DISTANT_SHARE:
        zooms = _CLOSE_UP_ZOOMS if chance < _CLOSE_UP_SHARE else _DISTANT_ZOOMS
    else:
        return 1.0
    return math.exp(random.uniform(*np.log(zooms)))


def _empty_window(
    size: tuple[int, int], side: float, random: np.random.Generator
) -> tuple[Box, Targets]:
    """Any part of an empty photo is an empty tile."""
    width, height = min(side, size[0]), min(side, size[1])
    left, top = random.uniform(0, size[0] - width), random.uniform(0, size[1] - height)
    region, zero = np.array([[0, 0, width, height]]), np.zeros(1)
    targets = Targets(region, zero, zero, (width, height), tiles=True)
    return (left, top, left + width, top + height), targets


def _labelled_window(targets: Targets, side: float, random: np.random.Generator) -> Box:
    """The bounds of the regions in a random window, with a leaning towards crowded ones."""
    every = np.arange(len(targets))
    anchors = [targets.anchor((side, side), random, every) for _ in range(_CANDIDATES)]
    boxes = [targets.window(anchor, (side, side), random) for anchor in anchors]
    weights = np.array(
        [1 + math.sqrt(targets.midpoints[targets.inside(box)].sum()) for box in boxes]
    )
    return boxes[random.choice(_CANDIDATES, p=weights / weights.sum())]
