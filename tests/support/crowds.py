"""Drawn crowds whose heads are known: red dots on a ground with no red in it."""

import numpy as np
from PIL import Image, ImageDraw

from roughcount.core.count_map import CountMap

RADIUS = 4


def ground(size, seed=0):
    """Blotches of several sizes, which give registration and optical flow something to hold."""
    random = np.random.default_rng(seed)
    layers = [
        Image.fromarray(random.integers(0, 256, (size[1] // step, size[0] // step), np.uint8))
        for step in (4, 10, 30)
    ]
    grey = np.mean([layer.resize(size, Image.Resampling.BICUBIC) for layer in layers], axis=0)
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")


def with_heads(picture, heads):
    picture = picture.copy()
    pen = ImageDraw.Draw(picture)
    for x, y in np.round(heads):
        pen.circle((x, y), RADIUS, (255, 0, 0))
    return picture


def scattered(size, spacing, seed=0):
    """Heads that do not touch, over all of a picture of `size`."""
    spots = np.indices((size[0] // spacing, size[1] // spacing)).reshape(2, -1).T
    room = spacing / 2 - RADIUS - 1
    return (spots + 0.5) * spacing + np.random.default_rng(seed).uniform(-room, room, spots.shape)


def red_map(picture, cell=8):
    """What a perfect model would give for a picture from `with_heads`, at its own scale."""
    one = np.array(with_heads(Image.new("RGB", (20, 20)), [(10, 10)]))[..., 0].sum() / 255
    pixels = np.asarray(picture, np.float32)
    red = (pixels[..., 0] - pixels[..., 1]).clip(min=0) / np.float32(255 * one)
    return CountMap(red, picture.size).resampled(picture.height // cell, picture.width // cell)
