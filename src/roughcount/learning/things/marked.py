"""From labels that hold points to sheets with marks, cut into parts for cross-validation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from roughcount.core.count_map import region_shares
from roughcount.core.labels import Region, class_names
from roughcount.counting.graph import TiledGraph
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.view import View
from roughcount.learning.split import Example
from roughcount.learning.things.regression import Mark
from roughcount.learning.things.sheets import Sheet, read_sheets

UNKNOWN = -1
"""The part of a cell that no label with points covers."""

# Dots that lie far apart say little of their size, which is taken to be at most this share of
# the photo's side.
_LARGEST_DOT = 1 / 8
_SMALLEST = 4.0


@dataclass(frozen=True, eq=False)
class MarkedPhoto:
    example: Example
    regions: tuple[Region, ...]
    """Where the things of every class are marked."""
    points: NDArray[np.float64]
    """(n, 4): x, y, size or NaN, and the class's layer."""

    @property
    def path(self) -> Path:
        return self.example.photo.path

    def covers(self, places: NDArray[np.float64]) -> NDArray[np.bool_]:
        inside, (x, y) = np.zeros(len(places), dtype=bool), places[:, :2].T
        for left, top, width, height in self.regions:
            inside |= (left <= x) & (x <= left + width) & (top <= y) & (y <= top + height)
        return inside

    @cached_property
    def gaps(self) -> NDArray[np.float64]:
        """From each point to the nearest other."""
        largest = _LARGEST_DOT * math.sqrt(math.prod(self.example.photo.size))
        places = self.points[:, :2]
        return np.asarray(KDTree(places).query(places, k=[2])[0][:, 0].clip(max=largest))


@dataclass(frozen=True, eq=False)
class MarkedSheet:
    sheet: Sheet
    path: Path
    marks: list[Mark]
    parts: NDArray[np.intp]
    """For each cell, the part of the labels that it is validated with."""

    def part_of(self, mark: Mark) -> int:
        return int(self.parts[mark.cell(self.parts.shape)])

    @cached_property
    def known_marks(self) -> list[Mark]:
        """Without those that only reach in from a margin, or from beyond it."""
        return [each for each in self.marks if self.part_of(each) != UNKNOWN]


def marked_photos(examples: Sequence[Example]) -> list[MarkedPhoto]:
    """Those of the photos in which some region has the points of every class."""
    names, photos = class_names(each.photo for each in examples), []
    for example in examples:
        photo = example.photo
        if regions := photo.merged(names).marked().regions:
            points = [
                (point.x, point.y, point.size or math.nan, layer)
                for layer, own in enumerate([photo.of_class(x) for x in names] or [photo])
                for point in own.marked().points
            ]
            marked = MarkedPhoto(example, regions, np.reshape(points, (-1, 4)))
            photos.append(replace(marked, points=marked.points[marked.covers(marked.points)]))
    return photos


def has_points(examples: Sequence[Example]) -> bool:
    return any(len(each.points) for each in marked_photos(examples))


def sizes_by_class(photos: Sequence[MarkedPhoto], layers: int) -> NDArray[np.float64]:
    """In pixels: that of the boxes, or else the usual gap between two dots."""
    points = np.concatenate([each.points for each in photos])
    gap = np.median(np.concatenate([each.gaps for each in photos]))
    sizes = [points[(points[:, 3] == x) & (points[:, 2] > 0), 2] for x in range(layers)]
    return np.maximum([np.median(each) if len(each) else gap for each in sizes], _SMALLEST)


def marked_sheets(
    graph: TiledGraph,
    preprocessing: Preprocessing,
    view: View,
    photo: MarkedPhoto,
    sizes: NDArray[np.float64],
) -> Iterator[MarkedSheet]:
    """All the known cells of each are part 0."""
    for sheet in read_sheets(graph, preprocessing, view, partial(_meets_any, photo.regions)):
        marks = []
        for (x, y), (*_, size, layer) in zip(
            sheet.in_cells(photo.points[:, :2]), photo.points, strict=True
        ):
            if -2 < x < sheet.joined.shape[1] + 2 and -2 < y < len(sheet.joined) + 2:
                width, height = (size if size > 0 else sizes[int(layer)]) / sheet.cell
                marks.append(Mark(x, y, width, height, int(layer)))
        known = _covered(sheet, photo.regions) & _covered(sheet, [sheet.core])
        halved = replace(sheet, joined=sheet.joined.astype(np.float16))
        if known.any():
            yield MarkedSheet(halved, photo.path, marks, np.where(known, 0, UNKNOWN))


def in_parts(sheets: Sequence[MarkedSheet], fewest: int) -> list[MarkedSheet]:
    """Each photo is a part. If that gives too few, each sheet is cut into blocks."""
    paths = [*dict.fromkeys(each.path for each in sheets)]
    side = math.ceil(math.sqrt(fewest / len(sheets)))
    parted, made = [], 0
    for each in sheets:
        parts, (rows, columns) = each.parts.copy(), np.nonzero(each.parts != UNKNOWN)
        if len(paths) >= fewest:
            parts[rows, columns] = paths.index(each.path)
        else:
            down, across = ((x - x.min()) * side // (np.ptp(x) + 1) for x in (rows, columns))
            parts[rows, columns] = made + np.unique(down * side + across, return_inverse=True)[1]
            made = parts.max() + 1
        parted.append(replace(each, parts=parts))
    return parted


def _covered(sheet: Sheet, regions: Sequence[Region]) -> NDArray[np.bool_]:
    boxes = np.subtract(regions, (*sheet.box[:2], 0, 0))
    rows, columns = region_shares(boxes, sheet.box[2:], sheet.joined.shape[:2])
    return np.asarray(rows.T @ columns >= 0.5)


def _meets_any(regions: Sequence[Region], core: Region) -> bool:
    return any(
        each.x < core.x + core.width
        and core.x < each.x + each.width
        and each.y < core.y + core.height
        and core.y < each.y + each.height
        for each in regions
    )
