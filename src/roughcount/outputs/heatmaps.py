"""A count map as colour over its photo."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.inputs.addresses import redacted
from roughcount.inputs.photos import PhotoSource, open_photo
from roughcount.outputs.text import count_and_range

if TYPE_CHECKING:
    from roughcount.inputs.zones import Zones

LONGEST_SIDE = 1600
MARK = ".heatmap"

# Brighter is denser, so that the order survives grey printing and colour blindness.
_RAMP = np.array([(60, 20, 130), (170, 40, 120), (240, 90, 50), (253, 190, 40), (255, 250, 190)])
_OPACITY = 0.72
# The top of the scale is at least this many per cell, so that a nearly empty map stays faint.
_FAINTEST_PEAK = 0.25


def heatmap_name(source: str, suffix: str) -> str:
    """A file name that no other source shares, even one from another folder or another run."""
    # Even a hash of a password would let it be guessed.
    whole = redacted(source) if "://" in source else str(Path(source).resolve())
    digest = hashlib.sha256(os.fsencode(whole)).hexdigest()[:8]
    stem = "stream" if "://" in source else Path(source).stem[:48].lstrip(".")
    return f"{stem}-{digest}{MARK}{suffix}"


def fitted(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    scale = min(1.0, longest_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def preview(source: PhotoSource, longest_side: int = LONGEST_SIDE) -> Image.Image:
    """The upright photo, no larger than `longest_side`."""
    photo = open_photo(source, at_least=lambda size: fitted(size, longest_side))
    return photo.image.resize(fitted(photo.size, longest_side))


def heat_layer(count_map: CountMap, size: tuple[int, int]) -> Image.Image:
    """An RGBA picture of `size` that is clear where the map is empty."""
    cells = count_map.cells
    peak = max(float(np.quantile(cells, 0.998)), _FAINTEST_PEAK)
    levels = Image.fromarray((255 * (cells / peak).clip(0, 1) ** 0.55).astype(np.uint8))
    rows, columns = count_map.shape
    levels = levels.resize((4 * columns, 4 * rows), Image.Resampling.BICUBIC)
    levels = levels.filter(ImageFilter.GaussianBlur(1)).resize(size, Image.Resampling.BILINEAR)
    heights = np.linspace(0, 1, 256)
    colours = [np.interp(heights, np.linspace(0, 1, len(_RAMP)), each) for each in _RAMP.T]
    alpha = 255 * np.interp(heights, (0.08, 0.36), (0, 1))
    return Image.fromarray(np.stack([*colours, alpha], axis=1).astype(np.uint8)[np.array(levels)])


def annotation(
    estimate: Estimate | None, size: tuple[int, int], zones: "Zones | None"
) -> Image.Image:
    """The layer to paste over a picture: heat, zones and a caption. `None` is a blackout."""
    if estimate is None:
        layer, caption = Image.new("RGBA", size), "Blacked out"
    else:
        layer = heat_layer(estimate.map, size)
        layer.putalpha(layer.getchannel("A").point(lambda level: round(level * _OPACITY)))
        count, spread = count_and_range(estimate.count, estimate.low, estimate.high)
        caption = f"About {count}  (90% range {spread})"
    pen, text_height = ImageDraw.Draw(layer), max(10, min(size[0] // 24, max(size) // 44))
    font = ImageFont.load_default(text_height)
    for name, zone in zones.zones.items() if zones else ():
        assert zones is not None
        corners = [
            (x * size[0] / zones.size[0], y * size[1] / zones.size[1]) for x, y in zone.points
        ]
        pen.polygon(corners, (0, 0, 0, 110) if zone.exclude else None, "white", 2)
        middle = tuple(np.mean(corners, axis=0))
        label = " ".join(name.split())[:40]
        pen.text(middle, label, "white", font, "mm", stroke_width=2, stroke_fill="black")
    margin = text_height // 2
    box = (
        0,
        size[1] - text_height - 2 * margin,
        pen.textlength(caption, font) + 2 * margin,
        size[1],
    )
    pen.rectangle(box, (0, 0, 0, 190))
    pen.text((margin, size[1] - margin - text_height / 2), caption, "white", font, "lm")
    return layer


def overlaid(image: Image.Image, layer: Image.Image) -> Image.Image:
    return Image.composite(layer.convert("RGB"), image, layer)
