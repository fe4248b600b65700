"""Turning any of Pillow's pixel modes into plain 8-bit grey or RGB."""

import math

import numpy as np
from PIL import Image

from roughcount.inputs.photos.levels import Levels

Size = tuple[int, int]
Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_STRIP_PIXELS = 1 << 20
_SAMPLED_PIXELS = 1 << 19


def to_plain(image: Image.Image) -> Image.Image:
    """The picture in mode `L` or `RGB`. Transparent parts are white, as a viewer shows them."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips everything above 255 to white.
        sample = image.resize(sample_size(image.size), Image.Resampling.NEAREST)
        levels, grey = Levels.of(np.asarray(sample)[None]), Image.new("L", image.size)
        for strip in strips((0, 0, *image.size)):
            grey.paste(Image.fromarray(levels.apply(np.asarray(image.crop(strip)))), strip)
        return grey
    if image.has_transparency_data:
        if image.mode == "La":
            image = image.convert("LA")
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def strips(box: Box, multiple: int = 1) -> list[Box]:
    """`box` in strips that keep floating-point copies small, a `multiple` of rows each."""
    left, top, right, bottom = box
    rows = multiple * max(1, _STRIP_PIXELS // (multiple * (right - left)))
    return [(left, row, right, min(row + rows, bottom)) for row in range(top, bottom, rows)]


def sample_size(size: Size) -> Size:
    """A grid of pixels that is enough to judge a picture's values by."""
    scale = min(1.0, math.sqrt(_SAMPLED_PIXELS / (size[0] * size[1])))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)
