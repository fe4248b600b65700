"""Heat, marks, outlines and words, drawn on a clear layer to lay over a picture."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.findings import Density, ZoneCount
from roughcount.core.ground import PEAK_RADIUS
from roughcount.core.heat import DENSITY_LEGEND, OPACITY, TOO_FAR, density_layer, heat_layer
from roughcount.core.lettering import label, width, write
from roughcount.core.line_drawing import draw_lines
from roughcount.core.text import per_m2

CLASS_COLOURS = (
    *("#3fd4ff", "#ffe03d", "#ff6ec7", "#4dff88", "#ff8c2e"),
    *("#ffffff", "#a98bff", "#ff4040", "#1f9e89", "#c9a27a"),
)

_BACKING = (0, 0, 0, 190)
_HIGHLIGHT = "#ff3030"
_SMALLEST_TEXT = 10

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Outlines:
    """What a zones file draws on a picture of `size`."""

    size: tuple[float, float]
    zones: Mapping[str, Points]
    excluded: frozenset[str]
    lines: Mapping[str, Points]


def overlaid(image: Image.Image, layer: Image.Image) -> Image.Image:
    return Image.composite(layer.convert("RGB"), image, layer)


def peak_ring(middle: ArrayLike) -> NDArray[np.float64]:
    """The edge of the disc that a peak is taken over, in metres."""
    turns = np.linspace(0, 2 * np.pi, 33)
    return np.asarray(PEAK_RADIUS * np.column_stack([np.cos(turns), np.sin(turns)]) + middle)


class Sheet:
    """An RGBA picture with words on it, which nothing drawn later may cover."""

    def __init__(self, image: Image.Image) -> None:
        self._ground, self._words = image, Image.new("RGBA", image.size)
        self.pen, self._writer = ImageDraw.Draw(image), ImageDraw.Draw(self._words)
        self.size = across, down = image.size
        self.text_height = max(_SMALLEST_TEXT, min(across // 28, max(across, down) // 50))
        self._taken = np.zeros(image.size, dtype=bool)
        self._legends_end = 0

    @property
    def image(self) -> Image.Image:
        return Image.alpha_composite(self._ground, self._words)

    def outline(self, corners: NDArray[np.float64], colour: str = "white", thick: int = 1) -> None:
        stroke = thick * max(2, self.text_height // 12)
        ring = [(x, y) for x, y in (*corners, corners[0])]
        self.pen.line(ring, (0, 0, 0, 200), stroke + 2, "curve")
        self.pen.line(ring, colour, stroke, "curve")

    def zone(
        self, corners: NDArray[np.float64], text: str, shaded: bool, highlighted: bool = False
    ) -> None:
        if shaded:
            self.pen.polygon(corners.ravel().tolist(), (0, 0, 0, 110))
        self.outline(corners, *(_HIGHLIGHT, 2) if highlighted else ("white", 1))
        visible = corners.clip(0, self.size)
        self.name((visible.min(axis=0) + visible.max(axis=0)) / 2, text)

    def name(self, middle: ArrayLike, text: str) -> None:
        """At `middle`, or just above or below it if other words are there."""
        height = max(_SMALLEST_TEXT, round(0.75 * self.text_height))
        box = np.array([width(text, height) + height / 2, 1.4 * height])
        wanted = [np.subtract(middle, box / 2 + (0, step * box[1])) for step in (0, 1, -1, 2, -2)]
        places = [each.clip(0, np.maximum(self.size - box, 0)) for each in wanted]
        corner = next((each for each in places if not self._room(each, box).any()), places[0])
        self._back(corner, box)
        write(self._writer, corner + box / 2, text, height, "white")

    def legend(self, entries: Iterable[tuple[str | None, str]]) -> None:
        """Colours and their meanings along the top, below any earlier legend."""
        height = max(_SMALLEST_TEXT, round(0.75 * self.text_height))
        left, row = 0.0, round(1.6 * height)
        for colour, text in entries:
            swatch, length = 1.2 * height if colour else 0, width(text, height)
            whole = swatch + length + 0.8 * height
            if left == 0 or left + whole > self.size[0]:
                left, self._legends_end = 0, self._legends_end + row
            self._back((left, self._legends_end - row), (whole, row))
            x, y, half = left + 0.4 * height, self._legends_end - row / 2, 0.45 * height
            if colour:
                self._writer.rectangle((x, y - half, x + 2 * half, y + half), colour)
            write(self._writer, (x + swatch + length / 2, y), text, height, "white")
            left += whole

    def density_legend(self, too_far: bool) -> None:
        lows = [int(low) for low, _ in DENSITY_LEGEND]
        names = [*(f"{low}–{high}" for low, high in pairwise(lows)), f"{lows[-1]}+"]
        bands = zip((colour for _, colour in DENSITY_LEGEND), names, strict=True)
        self.legend([(None, "Per m²"), *bands, *[(TOO_FAR, "too far")] * too_far])

    def caption(self, text: str) -> None:
        """At the lower left. A line that is too long breaks at its clauses, and then shrinks."""
        height, lines = self.text_height, []

        def fill(line: str) -> float:
            return (width(line, height) + height) / self.size[0]

        for line in text.splitlines():
            lines += line.replace("; ", ";\n").split("\n") if fill(line) > 1 else [line]
        height = max(6, int(height / max([1.0, *map(fill, lines)])))
        row = round(1.6 * height)
        for above, line in enumerate(reversed(lines), start=1):
            length, top = width(line, height) + height, self.size[1] - above * row
            self._back((0, top), (length, row))
            write(self._writer, (length / 2, top + row / 2), line, height, "white")

    def _back(self, corner: ArrayLike, box: ArrayLike) -> None:
        self._room(corner, box)[:] = True
        self._writer.rectangle(np.round([corner, np.add(corner, box)]).ravel().tolist(), _BACKING)

    def _room(self, corner: ArrayLike, box: ArrayLike) -> NDArray[np.bool_]:
        (left, top), (right, bottom) = np.round([corner, np.add(corner, box)]).astype(int).clip(0)
        return self._taken[left:right, top:bottom]


class Layer(Sheet):
    """Starts as the heat of a map, or as its `density`, through which the picture still shows."""

    def __init__(
        self, count_map: CountMap, size: tuple[int, int], density: Density | None = None
    ) -> None:
        # Among classes, the colours of the marks matter more.
        opacity = OPACITY / 2 if count_map.classes else OPACITY
        if density is None:
            super().__init__(heat_layer(count_map, size, opacity))
        else:
            super().__init__(density_layer(density.per_m2, size, OPACITY))
            self.density_legend(too_far=bool(np.isnan(density.per_m2).any()))
            self._peak(density)
        self._scale = np.divide(size, count_map.size)

    def marks(
        self, points: NDArray[np.float64], shown: NDArray[np.bool_], colour: str = "white"
    ) -> None:
        """A dot on each of the `shown` points, and its number, from 1, where that has room."""
        height = max(_SMALLEST_TEXT, round(self.text_height * (0.6 if shown.sum() < 100 else 0.4)))
        radius = height / (5 if colour == "white" else 3)
        for index in np.flatnonzero(shown):
            x, y = points[index] * self._scale
            self.pen.circle((x, y), radius, colour, "black")
            length = width(number := str(index + 1), height) + 2
            left = max(0, min(x - length / 2, self.size[0] - length))
            top = y - radius - height if y > radius + height else y + radius
            if not (room := self._room((left, top), (length, height))).any():
                room[:] = True
                write(self.pen, (left + length / 2, top + height / 2), number, height, colour, 2)

    def outlines(
        self,
        outlines: Outlines,
        totals: Mapping[str, Crossings],
        counts: Mapping[str, ZoneCount] | None = None,
        highlight: str | None = None,
    ) -> None:
        for name in sorted(outlines.zones, key=lambda each: each == highlight):
            corners = np.multiply(outlines.zones[name], self.size) / outlines.size
            text = zone_label(name, (counts or {}).get(name))
            self.zone(corners, text, name in outlines.excluded, name == highlight)
        # A photo has no totals, and ignores its lines.
        lines = {name: outlines.lines[name] for name in totals}
        draw_lines(self._words, lines, outlines.size, totals)

    def _peak(self, density: Density) -> None:
        if (peak := density.peak).at_m:
            ring = density.ground.to_pixels(peak_ring(peak.at_m)) * self.size / density.ground.size
            self.outline(ring := ring[np.isfinite(ring[:, 0])], CLASS_COLOURS[0])
            above = ring[:, 0].mean(), ring[:, 1].min() - 0.7 * self.text_height
            self.name(above, f"peak {per_m2(peak.per_m2)}/m²")


def zone_label(name: str, count: ZoneCount | None) -> str:
    known = count.per_m2 if count else None
    return label(name) if known is None else f"{label(name)}: {per_m2(known)}/m²"
