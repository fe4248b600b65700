"""Turning any of Pillow's pixel modes into plain 8-bit grey or RGB."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box: TypeAlias = tuple[int, int, int, int]

# Cameras on instruments store this many bits in a 16-bit file, and rarely say so.
SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_STRIP_PIXELS = 1 << 20


def to_plain(image: Image.Image) -> Image.Image:
    """The picture in mode `L` or `RGB`. Transparent parts are white, as a viewer shows them."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips everything above 255 to white.
        return to_eight_bits("L", image.size, lambda box: np.asarray(image.crop(box)))
    if image.has_transparency_data:
        if image.mode == "La":
            image = image.convert("LA")
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def to_eight_bits(
    mode: str, size: tuple[int, int], samples: Callable[[Box], NDArray[np.generic]]
) -> Image.Image:
    """A picture from deeper samples, scaled so that white is 255.

    `samples` gives the values in a (left, top, right, bottom) box. They are read a strip at a
    time, which keeps the floating-point copies of a large photo small.
    """
    width, height = size
    rows = max(1, _STRIP_PIXELS // width)
    strips = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    black, white = _black_and_white(map(samples, strips))
    picture = Image.new(mode, size)
    for strip in strips:
        values = (samples(strip).astype(np.float64) - black) * (255 / (white - black))
        levels = np.nan_to_num(values).clip(0, 255).round().astype(np.uint8)
        picture.paste(Image.fromarray(levels), strip)
    return picture


def _black_and_white(strips: Iterable[NDArray[np.generic]]) -> tuple[float, float]:
    """The sample values that stand for black and for white."""
    lowest, highest = np.inf, -np.inf
    floating, whole = False, True
    # An 8-bit picture saved as 16-bit holds multiples of one of these, however dark it is.
    steps = [257, 256]
    for strip in strips:
        floating = strip.dtype.kind == "f"
        values = strip[np.isfinite(strip)] if floating else strip
        if values.size:
            lowest, highest = min(lowest, float(values.min())), max(highest, float(values.max()))
            whole = whole and not (floating and np.mod(values, 1).any())
            steps = [step for step in steps if not np.mod(values, step).any()]
    if floating and lowest >= 0 and highest <= 1:
        return 0, 1
    if not whole or lowest < 0 or highest > 65535:
        return (lowest, highest) if lowest < highest else (0, abs(highest))
    if steps and not floating:
        return 0, 255 * steps[0]
    return 0, next(2**depth - 1 for depth in SENSOR_DEPTHS if highest < 2**depth)
