"""A small SVG plot with two linear or logarithmic axes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape

from roughcount.outputs.text import printable

COLOURS = ("#b5306f", "#1f6fb2", "#c77700", "#2b8560", "#6b4fbb", "#6b6b6b")

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 28, 40, 48


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    """Rising. The first and the last are the ends of the axis."""
    label: Callable[[float], str] = "{:,.10g}".format
    logarithmic: bool = False

    def share(self, value: float) -> float:
        scale = math.log1p if self.logarithmic else float
        first, last = scale(self.ticks[0]), scale(self.ticks[-1])
        return min(max((scale(value) - first) / (last - first), 0.0), 1.0)


def ticks_up_to(top: float, most: int, steps: Iterable[float] = ()) -> list[float]:
    """At most `most` even steps from 0 that reach `top`, with the first of `steps` that does it."""
    top = max(top, 1.0)
    power = 10 ** math.floor(math.log10(top / most))
    candidates = [*steps, *(factor * power for factor in (1, 2, 5, 10))]
    step = next(each for each in candidates if top / each <= most)
    return [index * step for index in range(math.ceil(top / step) + 1)]


class Plot:
    def __init__(self, x: Axis, y: Axis, width: int, height: int) -> None:
        self._x, self._y, self._width, self._height = x, y, width, height
        self._legend_at = _LEFT
        self._parts: list[str] = []
        for tick in y.ticks:
            self.line([(x.ticks[0], tick), (x.ticks[-1], tick)], "#e4e2de", 1)
            self._text(_LEFT - 8, self._place(x.ticks[0], tick)[1] + 4, y.label(tick), "end")
        for tick in x.ticks:
            self._text(self._place(tick, y.ticks[0])[0], height - _BOTTOM + 18, x.label(tick))
        self._text((_LEFT + width - _RIGHT) / 2, height - 8, x.title)
        self._text(_LEFT - 8, _TOP - 18, y.title, "end")

    def line(
        self, points: Iterable[tuple[float, float]], colour: str, width: float, opacity: float = 1
    ) -> None:
        path = self._path(points)
        # A lone point is given twice, which draws as a dot.
        path = path if " " in path else f"{path} {path}"
        self._parts.append(
            f'<polyline points="{path}" fill="none" '
            f'stroke="{colour}" stroke-width="{width}" stroke-opacity="{opacity}" '
            'stroke-linecap="round" stroke-linejoin="round"/>'
        )

    def area(self, outline: Iterable[tuple[float, float]], colour: str) -> None:
        self._parts.append(
            f'<polygon points="{self._path(outline)}" fill="{colour}" opacity=".14"/>'
        )

    def legend(self, name: str, colour: str) -> None:
        name = name if len(name) <= 28 else f"…{name[-27:]}"
        x, y = self._legend_at + 12, _TOP - 22
        self._parts.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>')
        self._text(x + 10, y + 4, name, "start")
        self._legend_at += 34 + 7 * len(name)

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self._width} {self._height}" '
            f'role="img" aria-label="{escape(self._y.title)} against {escape(self._x.title)}" '
            'font-family="system-ui, sans-serif" font-size="13" fill="#55524d">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self._parts)}</svg>'
        )

    def _place(self, x: float, y: float) -> tuple[float, float]:
        return (
            _LEFT + self._x.share(x) * (self._width - _LEFT - _RIGHT),
            self._height - _BOTTOM - self._y.share(y) * (self._height - _TOP - _BOTTOM),
        )

    def _path(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join("{:.1f},{:.1f}".format(*self._place(x, y)) for x, y in points)

    def _text(self, x: float, y: float, text: str, anchor: str = "middle") -> None:
        self._parts.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(printable(text))}</text>'
        )
