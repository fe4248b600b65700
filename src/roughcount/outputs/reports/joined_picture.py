"""A group's pictures laid out as one. It is for the eye: the count does not depend on it."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from PIL import Image
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from shapely.geometry.base import BaseGeometry

from roughcount.analysis.totals import homography as geometry
from roughcount.analysis.totals.homography import CORNERS, SAMPLE, Floats, Homography
from roughcount.analysis.totals.total import Group
from roughcount.core.count_map import CountMap
from roughcount.core.drawing import Sheet, overlaid
from roughcount.core.heat import OPACITY, heat_layer
from roughcount.core.lettering import label

_LONGEST_SIDE = 2400
_MOST_PIXELS = 2_500_000
_HEAT_CELL = 10
_UNSEEN = (214, 212, 208)
# A flat projection may stretch one corner of a picture this much more than another.
_MOST_STRETCH = 2.5


def joined_picture(group: Group, first_number: int = 1, blur: bool = False) -> Image.Image:
    """With the heat, the zones, and each picture's outline and number."""
    places, size = _fitted(_placed(group))
    sheet = Sheet(heat_layer(_joined_map(group, places, size), size, OPACITY))
    _outline(sheet, group, places, first_number)
    return overlaid(stitched(group, blur), sheet.image)


def stitched(group: Group, blur: bool = False) -> Image.Image:
    """Each place is shown from the picture that it was mostly counted in. The rest is grey."""
    places, size = _fitted(_placed(group))
    canvas = np.full((size[1], size[0], 3), _UNSEEN, np.uint8)
    best = np.zeros(canvas.shape[:2], np.float32)
    for part, place in zip(group.parts, places, strict=True):
        assert part.estimate.picture
        photo = part.estimate.picture()
        photo = part.estimate.blurred(photo) if blur else photo
        # Warping alone would skip pixels where it reduces.
        side = float(np.nanmax(geometry.project(place, CORNERS)[1])) * np.sqrt(size[0] * size[1])
        photo = photo.reduce(max(1, int(np.sqrt(photo.width * photo.height) / side)))
        matrix = geometry.in_pixels(place, photo.size, size)
        shares = cv2.resize(part.shares.astype(np.float32), photo.size) + 1e-6
        claim = cv2.warpPerspective(shares, matrix, size, flags=cv2.INTER_NEAREST)
        pixels = cv2.warpPerspective(np.array(photo), matrix, size, borderMode=cv2.BORDER_REPLICATE)
        np.copyto(canvas, pixels, where=(claim > best)[..., None])
        best = np.maximum(best, claim)
    return Image.fromarray(canvas)


def _placed(group: Group) -> list[Homography]:
    """From each picture to the pixels of the middle one."""
    shared = np.array([[min(geometry.overlap(each)) for each in row] for row in group.between])
    tree = minimum_spanning_tree(np.where(shared > 0, 2 - shared, 10))
    middle = int(shared.sum(axis=1).argmax())
    to_pixels = [np.diag([*part.estimate.map.size, 1.0]) for part in group.parts]
    flat = [to_pixels[middle] @ row[middle] for row in group.between]
    growths = [geometry.project(each, CORNERS)[1] for each in flat]
    if all(each.max() < _MOST_STRETCH * each.min() for each in growths):
        return flat
    # No plane holds a wide pan, so each picture is only moved, turned and scaled onto the last.
    order, before = breadth_first_order(tree, middle, directed=False)
    rigid = {middle: to_pixels[middle]}
    for index in order[1:]:
        there = geometry.project(group.between[index, before[index]], SAMPLE)[0]
        nearest = np.argsort(np.abs(there - 0.5).max(axis=1))
        nearest = nearest[: max(20, geometry.inside(there).sum())]
        source = geometry.project(to_pixels[index], SAMPLE[nearest])[0]
        target = geometry.project(rigid[before[index]], there[nearest])[0]
        matrix = cv2.estimateAffinePartial2D(source, np.nan_to_num(target), method=cv2.LMEDS)[0]
        rigid[index] = np.vstack([matrix, (0, 0, 1)]) @ to_pixels[index]
    return [rigid[index] for index in range(len(flat))]


def _fitted(places: Sequence[Homography]) -> tuple[list[Homography], tuple[int, int]]:
    """The same onto a canvas that just holds them, and its size."""
    corners = np.concatenate([geometry.project(each, CORNERS)[0] for each in places])
    origin, extent = corners.min(axis=0), np.ptp(corners, axis=0)
    scale = min(1, _LONGEST_SIDE / extent.max(), np.sqrt(_MOST_PIXELS / extent.prod()))
    width, height = (max(_HEAT_CELL, round(side * scale)) for side in extent)
    to_canvas = np.linalg.inv([(extent[0], 0, origin[0]), (0, extent[1], origin[1]), (0, 0, 1)])
    return [to_canvas @ each for each in places], (width, height)


def _joined_map(group: Group, places: Sequence[Homography], size: tuple[int, int]) -> CountMap:
    shape = (size[1] // _HEAT_CELL, size[0] // _HEAT_CELL)
    cells = np.zeros(shape)
    for part, place in zip(group.parts, places, strict=True):
        # Several points for each cell of the canvas, or the heat would show stripes.
        fine = part.counted.resampled(*[3 * max(shape)] * 2)
        x, y = geometry.project(place, geometry.cell_centres(fine.shape))[0].T
        cells += np.histogram2d(y, x, shape, [(0, 1), (0, 1)], weights=fine.cells.ravel())[0]
    return CountMap(cells.astype(np.float32), size)


def _outline(sheet: Sheet, group: Group, places: Sequence[Homography], first: int) -> None:
    def on_sheet(place: Homography, points: Floats) -> Floats:
        return np.asarray(geometry.project(place, points)[0] * sheet.size)

    zones = defaultdict[tuple[str, bool], list[BaseGeometry]](list)
    for number, (part, place) in enumerate(zip(group.parts, places, strict=True), first):
        sheet.pen.polygon(on_sheet(place, CORNERS).ravel().tolist(), outline="white")
        if part.shares.any():
            middle = np.average(geometry.cell_centres(part.shares.shape), 0, part.shares.ravel())
            sheet.name(on_sheet(place, middle[None])[0], str(number))
        if drawn := part.estimate.outlines:
            for name, corners in drawn.zones.items():
                piece = shapely.Polygon(on_sheet(place, np.divide(corners, drawn.size)))
                zones[label(name), name in drawn.excluded].append(piece.buffer(1))
    for (name, excluded), pieces in zones.items():
        for ring in shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(pieces))):
            sheet.zone(shapely.get_coordinates(ring), name + " (left out)" * excluded, excluded)
