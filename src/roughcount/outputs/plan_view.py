"""The density as if seen from above, on a grid in metres. It holds nothing of the photo."""

import math

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.drawing import CLASS_COLOURS, Sheet, peak_ring, zone_label
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Density
from roughcount.core.ground import Floats, grid_step, transformed
from roughcount.core.heat import DENSITY_LEGEND, density_layer
from roughcount.core.lettering import width, write
from roughcount.core.text import per_m2
from roughcount.errors import InputError

_WIDTH, _MOST_HEIGHT, _MARGIN = 1100, 900, 70
_PADDING_M = 2.0
_MOST_LINES = 16
_PAPER, _UNSEEN, _RULE, _INK = "white", "#dedcd8", "#b9b6b0", "#44413c"


def plan_view(estimate: Estimate) -> Image.Image:
    """Of the people and the zones. Ground that is out of sight, or too far, is grey."""
    if (density := estimate.density) is None:
        raise InputError('A view from above needs zones with a "ground".')
    zones = _zones(estimate, density)
    low, high = _extent(density, [ring for _, ring in zones])
    scale = ((np.array([_WIDTH, _MOST_HEIGHT]) - 2 * _MARGIN) / (high - low)).min()
    size = _WIDTH, round((high - low)[1] * scale) + 2 * _MARGIN
    # The user's y may run either way, and the view must not be a mirror image.
    down = math.copysign(scale, np.linalg.det(density.ground.heads))
    to_sheet = np.diag([scale, down, 1])
    to_sheet[:2, 2] = np.divide(size, 2) - (low + high) / 2 * (scale, down)

    sheet = Sheet(_painted(density, to_sheet, size))
    step = _rule(sheet, to_sheet)
    sheet.density_legend(too_far=False)
    sheet.caption(f"From above, in squares of {step:g} m. Grey is out of sight or too far.")
    if (peak := density.peak).at_m:
        sheet.outline(ring := transformed(to_sheet, peak_ring(peak.at_m)), CLASS_COLOURS[0])
        sheet.name((ring[:, 0].mean(), ring[:, 1].min() - 16), f"peak {per_m2(peak.per_m2)}/m²")
    for name, ring in zones:
        sheet.outline(corners := transformed(to_sheet, ring))
        excluded = estimate.outlines and name in estimate.outlines.excluded
        text = zone_label(name, estimate.zones.get(name)) + " (left out)" * bool(excluded)
        sheet.name(corners[:-1].mean(axis=0), text)
    return sheet.image.convert("RGB")


def _zones(estimate: Estimate, density: Density) -> list[tuple[str, Floats]]:
    """The outline of each zone's near part, in metres."""
    near = shapely.Polygon(density.ground.measured)
    return [
        (name, density.ground.to_metres(shapely.get_coordinates(ring)))
        for name, corners in (estimate.outlines.zones if estimate.outlines else {}).items()
        for ring in shapely.get_rings(shapely.get_parts(shapely.Polygon(corners) & near))
    ]


def _extent(density: Density, rings: list[Floats]) -> tuple[Floats, Floats]:
    cells = np.argwhere(density.per_m2 >= DENSITY_LEGEND[0][0])[:, ::-1] + 0.5
    people = density.ground.to_metres(cells * density.ground.size / density.per_m2.shape[::-1])
    if not len(places := np.vstack([people, *rings])):
        places = density.ground.to_metres(density.ground.measured)
    return places.min(axis=0) - _PADDING_M, places.max(axis=0) + _PADDING_M


def _painted(density: Density, to_sheet: Floats, size: tuple[int, int]) -> Image.Image:
    ground = density.ground
    centres = np.indices(size[::-1])[::-1].reshape(2, -1).T + 0.5
    pixels = ground.to_pixels(transformed(np.linalg.inv(to_sheet), centres))
    cells = np.nan_to_num(pixels / ground.size * density.per_m2.shape[::-1] - 0.5, nan=-9)
    where = cells.reshape(*size[::-1], 2).astype(np.float32)

    def sampled(grid: NDArray[np.generic]) -> NDArray[np.float32]:
        values = cv2.remap(grid.astype(np.float32), where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        return np.asarray(values, np.float32)

    known = sampled(np.isfinite(density.per_m2))
    levels = sampled(np.nan_to_num(density.per_m2)) / known.clip(min=0.5)
    sheet = Image.new("RGBA", size, _PAPER)
    sheet.alpha_composite(density_layer(levels, size))
    sheet.paste(_UNSEEN, mask=Image.fromarray(known < 0.5))
    return sheet


def _rule(sheet: Sheet, to_sheet: Floats) -> float:
    """Draw the grid with its metres, and give its step."""
    corners = transformed(np.linalg.inv(to_sheet), [(0, 0), sheet.size])
    low, high = corners.min(axis=0), corners.max(axis=0)
    step = grid_step(float((high - low).max()), _MOST_LINES)
    for axis in (0, 1):
        for metres in np.arange(math.ceil(low[axis] / step), high[axis] / step) * step:
            at = metres * to_sheet[axis, axis] + to_sheet[axis, 2]
            ends = [(0, at), (sheet.size[0], at)] if axis else [(at, 0), (at, sheet.size[1])]
            sheet.pen.line(ends, _RULE)
            inset = 4 + width(number := f"{metres + 0:.0f}", 14) / 2
            middle = (inset, at + 10) if axis else (at + inset, 0.6 * _MARGIN)
            if _MARGIN < at < sheet.size[axis] - _MARGIN:
                write(sheet.pen, middle, number, 14, _INK)
    return step
