"""Turning any of Pillow's pixel modes into plain 8-bit RGB."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Cameras on instruments store this many bits in a 16-bit file, and rarely say so.
SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_BLOCK_PIXELS = 1 << 22


def to_plain(image: Image.Image) -> Image.Image:
    """The picture in mode `L` or `RGB`. Transparent parts are white, as a viewer shows them."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips everything above 255 to white.
        return Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        if image.mode == "La":
            image = image.convert("LA")
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(layer, mask=layer)
        return paper
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def to_eight_bits(samples: NDArray[np.generic]) -> NDArray[np.uint8]:
    """Scale integer or floating-point samples of any shape so that white is 255."""
    flat = samples.reshape(-1)
    # Working in blocks keeps the floating-point copies of a large photo small.
    blocks = [slice(start, start + _BLOCK_PIXELS) for start in range(0, flat.size, _BLOCK_PIXELS)]
    black, white = _black_and_white([flat[block] for block in blocks])
    scaled = np.empty(flat.shape, np.uint8)
    for block in blocks:
        values = (flat[block].astype(np.float64) - black) * (255 / (white - black))
        scaled[block] = np.nan_to_num(values).clip(0, 255).round()
    return scaled.reshape(samples.shape)


def _black_and_white(blocks: list[NDArray[np.generic]]) -> tuple[float, float]:
    """The sample values that stand for black and for white."""
    lowest, highest = np.inf, -np.inf
    whole = widened = True
    for block in blocks:
        values = block[np.isfinite(block)].astype(np.float64)
        if values.size:
            lowest, highest = min(lowest, values.min()), max(highest, values.max())
            whole = whole and bool((values == values.round()).all())
            widened = widened and not (values % 257).any()
    if lowest > highest or (lowest >= 0 and highest <= 1):
        return 0, 1
    if not whole or lowest < 0 or highest > 65535:
        return (lowest, highest) if lowest < highest else (0, abs(highest))
    if widened:
        # An 8-bit picture saved as 16-bit holds multiples of 257, however dark it is.
        return 0, 65535
    return 0, next(2**depth - 1 for depth in SENSOR_DEPTHS if highest < 2**depth)
