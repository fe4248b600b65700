"""The dataset of windows: it decodes, cuts out and transforms what the sampler has drawn."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import Dataset

from roughcount.inputs.photos import open_photo
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.transforms import DISGUISE, PLAIN
from roughcount.learning.data.windows import Window

Transform = Callable[[Image.Image], torch.Tensor]


class Crop(NamedTuple):
    pixels: torch.Tensor
    """(height, width, 3) uint8."""
    targets: Targets
    window: Window


class Crops(Dataset[Crop]):
    """Their sides divide by `multiple`. Windows that hold nothing may be `disguised` first.

    All then get one `transform`. If only the others were snowed on, snow would look like people.
    """

    def __init__(
        self, multiple: int, transform: Transform = PLAIN, disguised: bool = False
    ) -> None:
        self._multiple, self._transform, self._disguised = multiple, transform, disguised

    def __getitem__(self, window: Window) -> Crop:
        image, targets = _cut_out(window), window.targets.cropped()
        if window.mirrored:
            image, targets = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), targets.mirrored()
        for _ in range(window.turns):
            image, targets = image.transpose(Image.Transpose.ROTATE_90), targets.turned()
        # torchvision draws from the global generator. A crop must not depend on who loads it.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(window.seed)
            pixels = self._transform(
                DISGUISE(image) if self._disguised and targets.empty else image
            )
        right, below = (-side % self._multiple for side in image.size)
        width, height = targets.size
        padded = (width * (1 + right / image.width), height * (1 + below / image.height))
        pixels = functional.pad(pixels, (0, right, 0, below)).permute(1, 2, 0)
        return Crop(pixels.contiguous(), replace(targets, size=padded), window)


def cut(pixels: torch.Tensor, side: int) -> torch.Tensor:
    """(rows * side, columns * side, 3) to (rows * columns, side, side, 3)."""
    return pixels.reshape(len(pixels) // side, side, -1, side, 3).transpose(1, 2).flatten(0, 1)


def stitch(tiles: torch.Tensor, rows: int) -> torch.Tensor:
    """(rows * columns, h, w, ...) to (rows * h, columns * w, ...)."""
    return tiles.reshape(rows, -1, *tiles.shape[1:]).transpose(1, 2).flatten(2, 3).flatten(0, 1)


def _cut_out(window: Window) -> Image.Image:
    (width, height), box = window.targets.size, window.targets.bounds
    needed = (
        math.ceil(width * window.size[0] / (box[2] - box[0])),
        math.ceil(height * window.size[1] / (box[3] - box[1])),
    )
    image = open_photo(window.path, at_least=lambda _: needed).image
    across, down = image.width / width, image.height / height
    left, top = max(box[0] * across, 0), max(box[1] * down, 0)
    right, bottom = min(box[2] * across, image.width), min(box[3] * down, image.height)
    return image.resize(window.size, Image.Resampling.BICUBIC, (left, top, right, bottom))
