"""Maps as colour: counts on a scale of their own, and people per square metre on a fixed one."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageFilter

from roughcount.core.count_map import CountMap

OPACITY = 0.72
"""Over a photo, which should still show."""
DENSITY_LEGEND = (
    (0.1, "#3b3b9e"),
    (1.0, "#7a2fa8"),
    (2.0, "#bd2f8c"),
    (3.0, "#ee4f4a"),
    (4.0, "#fb8f1d"),
    (5.0, "#fbd024"),
    (6.0, "#fffbc2"),
)
"""Each colour holds from its density up to the next."""
TOO_FAR = "#8c8c8c"

# Brighter is denser, so that the order survives grey printing and colour blindness.
_RAMP = np.array([(60, 20, 130), (170, 40, 120), (240, 90, 50), (253, 190, 40), (255, 250, 190)])
# The top of the scale is at least this many per cell, so that a nearly empty map stays faint.
_FAINTEST_PEAK = 0.25


def heat_layer(count_map: CountMap, size: tuple[int, int], opacity: float = 1.0) -> Image.Image:
    """An RGBA picture of `size` that is clear where the map is empty."""
    cells = np.nan_to_num(count_map.cells)
    peak = max(float(np.quantile(cells, 0.998)), _FAINTEST_PEAK)
    levels = Image.fromarray((255 * (cells / peak).clip(0, 1) ** 0.55).astype(np.uint8))
    rows, columns = count_map.shape
    levels = levels.resize((min(4 * columns, 4096), min(4 * rows, 4096)), Image.Resampling.BICUBIC)
    levels = levels.filter(ImageFilter.GaussianBlur(1)).resize(size, Image.Resampling.BILINEAR)
    heights = np.linspace(0, 1, 256)
    colours = [np.interp(heights, np.linspace(0, 1, len(_RAMP)), each) for each in _RAMP.T]
    alpha = 255 * opacity * np.interp(heights, (0.08, 0.36), (0, 1))
    return Image.fromarray(np.stack([*colours, alpha], axis=1).astype(np.uint8)[np.array(levels)])


def density_layer(
    per_m2: NDArray[np.float32], size: tuple[int, int], opacity: float = 1.0
) -> Image.Image:
    """An RGBA picture of `size` in the colours of `DENSITY_LEGEND`. NaN is hatched."""
    levels, unknown = (
        np.array(Image.fromarray(each.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
        for each in (np.nan_to_num(per_m2), np.isnan(per_m2))
    )
    # Next to what is unknown, the zeros that stand for it must not thin the crowd.
    bands = np.digitize(levels / (1 - unknown).clip(min=0.5), [low for low, _ in DENSITY_LEGEND])
    colours = ["black", *(colour for _, colour in DENSITY_LEGEND), TOO_FAR, "black"]
    alphas = np.multiply([0, opacity**2, *[opacity] * (len(DENSITY_LEGEND) - 1), 0.55, 0.55], 255)
    palette = np.column_stack([[ImageColor.getrgb(each) for each in colours], alphas])
    y, x = np.nonzero(unknown > 0.5)
    stripe = max(2, max(size) // 500)
    bands[y, x] = len(colours) - 2 + ((x + y) // stripe % 5 == 0)
    return Image.fromarray(palette.astype(np.uint8)[bands])
