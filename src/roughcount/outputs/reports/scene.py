"""A camera's zones and lines, drawn on its picture or on an empty frame."""

import base64
import io
from itertools import cycle

import numpy as np
import shapely
from PIL import Image

from roughcount.analysis.zoning import same_shape
from roughcount.errors import InputError
from roughcount.outputs.reports.account import Scene
from roughcount.outputs.reports.html import text

_WIDTH = 900
_COLOURS = ("#1f6fb2", "#b5306f", "#2b8560", "#6b4fbb", "#c77700")


def scene_svg(scene: Scene) -> str:
    drawn = scene.zones or {}
    shape = Image.open(io.BytesIO(scene.picture)).size if scene.picture else drawn["size"]
    width, height = drawn.get("size", shape)
    if not same_shape((width, height), shape):
        raise InputError(
            f"The zones were drawn on {width:g} x {height:g}, and the picture has another shape."
        )
    scale = _WIDTH / width
    size = f'width="{_WIDTH}" height="{height * scale:.0f}"'
    shapes, names = [f'<rect {size} fill="#f0eeea"/>'], []
    if scene.picture:
        address = f"data:image/jpeg;base64,{base64.b64encode(scene.picture).decode()}"
        shapes.append(f'<image {size} preserveAspectRatio="none" href="{address}"/>')
    frame = shapely.box(0, 0, _WIDTH, height * scale)

    def outline(tag: str, points: np.ndarray, colour: str, fill: str = "none") -> None:
        at = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        shapes.append(f'<{tag} points="{at}" fill="none" stroke="#fff" stroke-width="6"/>')
        shapes.append(f'<{tag} points="{at}" fill="{fill}" stroke="{colour}" stroke-width="3"/>')

    taken: list[tuple[float, float, float]] = []

    def label(name: str, x: float, y: float) -> None:
        half = min(7 * len(name), _WIDTH / 2)
        x, y = np.clip(x, half, _WIDTH - half), np.clip(y, 16, height * scale - 16)
        while any(abs(x - at) < half + other and abs(y - top) < 24 for at, top, other in taken):
            y += 12
        taken.append((x, y, half))
        names.append(f'<text x="{x:.0f}" y="{y + 7:.0f}">{text(name)}</text>')

    for (name, zone), colour in zip(drawn.get("zones", {}).items(), cycle(_COLOURS)):
        points, excluded = scale * np.array(zone["points"]), zone.get("exclude")
        outline("polygon", points, *(("#555", "#0006") if excluded else (colour, f"{colour}22")))
        middle = shapely.Polygon(points).intersection(frame).point_on_surface()
        label(name[:40] + " (left out)" * bool(excluded), middle.x, middle.y)
    for name, line in drawn.get("lines", {}).items():
        start, end = scale * np.array(line["points"])
        along = (end - start) / np.linalg.norm(end - start)
        middle, inward = (start + end) / 2, np.array([-along[1], along[0]])
        tip = middle + 30 * inward
        barbs = [tip - 10 * inward + side * 8 * along for side in (-1, 1)]
        outline("polyline", np.array([start, end]), "#22201d")
        outline("polyline", np.array([middle, tip, barbs[0], tip, barbs[1]]), "#22201d")
        label(f"{name[:40]}: in", *(tip + inward * (14 + 6 * (len(name[:40]) + 4), 16)))
    lettering = (
        'font-size="22" font-weight="600" text-anchor="middle" fill="#22201d" stroke="#fff" '
        'stroke-width="5" stroke-linejoin="round" paint-order="stroke"'
    )
    return (
        f'<svg class="scene" viewBox="0 0 {_WIDTH} {height * scale:.0f}" {size} '
        f'stroke-linejoin="round">{"".join(shapes)}<g {lettering}>{"".join(names)}</g></svg>'
    )
