"""Heat, marks, outlines and a caption, drawn on a clear layer to lay over a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.line_drawing import draw_lines

# Brighter is denser, so that the order survives grey printing and colour blindness.
_RAMP = np.array([(60, 20, 130), (170, 40, 120), (240, 90, 50), (253, 190, 40), (255, 250, 190)])
_OPACITY = 0.72
# The top of the scale is at least this many per cell, so that a nearly empty map stays faint.
_FAINTEST_PEAK = 0.25


Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Outlines:
    """What a zones file draws on a picture of `size`."""

    size: tuple[float, float]
    zones: Mapping[str, Points]
    excluded: frozenset[str]
    lines: Mapping[str, Points]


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


def overlaid(image: Image.Image, layer: Image.Image) -> Image.Image:
    return Image.composite(layer.convert("RGB"), image, layer)


class Layer:
    """Starts as the heat of a map, through which the picture still shows."""

    def __init__(self, count_map: CountMap, size: tuple[int, int]) -> None:
        self.image = heat_layer(count_map, size, _OPACITY)
        self._scale = np.divide(size, count_map.size)
        self._pen = ImageDraw.Draw(self.image)
        self._text_height = max(10, min(size[0] // 24, max(size) // 44))
        self._font = ImageFont.load_default(self._text_height)

    def marks(self, points: NDArray[np.float64], shown: NDArray[np.bool_]) -> None:
        """A dot on each of the `shown` points, and its number, from 1, where that has room."""
        height = max(10, round(self._text_height * (0.6 if shown.sum() < 100 else 0.4)))
        font, radius = ImageFont.load_default(height), height / 5
        taken = np.zeros(self.image.size, dtype=bool)
        for index in np.flatnonzero(shown):
            x, y = points[index] * self._scale
            self._pen.circle((x, y), radius, "white", "black")
            label = str(index + 1)
            width = font.getlength(label) + 2
            left = round(max(0, min(x - width / 2, self.image.width - width)))
            top = round(y - radius - height if y > radius + height else y + radius)
            if not (room := taken[left : left + round(width), top : top + height]).any():
                room[:] = True
                self._pen.text(
                    (left, top - 1), label, "white", font, stroke_width=2, stroke_fill="black"
                )

    def outlines(self, outlines: Outlines, totals: Mapping[str, Crossings]) -> None:
        for name, points in outlines.zones.items():
            corners = np.multiply(points, self.image.size) / outlines.size
            shade = (0, 0, 0, 110) if name in outlines.excluded else None
            self._pen.polygon(corners.ravel().tolist(), shade, "white", 2)
            label, middle = " ".join(name.split())[:40], tuple(corners.mean(axis=0))
            self._pen.text(
                middle, label, "white", self._font, "mm", stroke_width=2, stroke_fill="black"
            )
        # A photo has no totals, and ignores its lines.
        draw_lines(
            self.image, {name: outlines.lines[name] for name in totals}, outlines.size, totals
        )

    def caption(self, text: str) -> None:
        margin, bottom = self._text_height // 2, self.image.height
        top = bottom - self._text_height - 2 * margin
        right = self._font.getlength(text) + 2 * margin
        self._pen.rectangle((0, top, right, bottom), (0, 0, 0, 190))
        self._pen.text((margin, (top + bottom) / 2), text, "white", self._font, "lm")
