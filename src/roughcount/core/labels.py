"""What a label is: a region of a photo, a class, a range for their count, and perhaps points."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


class Region(NamedTuple):
    """A rectangle in pixels of the upright photo at its full size."""

    x: float
    y: float
    width: float
    height: float

    @property
    def area(self) -> float:
        return self.width * self.height

    def holds(self, x: float, y: float, slack: float = 0.0) -> bool:
        """Its left and top edges belong to it, and the other two to its neighbours."""
        return (
            -slack <= x - self.x < self.width + slack and -slack <= y - self.y < self.height + slack
        )


class Point(NamedTuple):
    """Where one thing is, in pixels of the upright photo at its full size."""

    x: float
    y: float
    size: float | None = None
    """How many pixels it is across, if that is known."""


@dataclass(frozen=True, slots=True)
class Label:
    """`region` holds between `low` and `high`. A region of `None` is the whole photo."""

    low: float
    high: float
    region: Region | None = None
    exact: bool = False
    class_name: str | None = None
    """`None` stands for all that is counted, be that one class or several."""
    points: tuple[Point, ...] | None = None
    """Every thing that it counts, if their places are known."""

    @classmethod
    def of_points(
        cls, points: Iterable[Point], region: Region | None = None, class_name: str | None = None
    ) -> Self:
        """The exact count of things that were marked one by one."""
        points = tuple(points)
        return cls(len(points), len(points), region, True, class_name, points)

    @property
    def midpoint(self) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class LabelledCount:
    """Regions that do not overlap, and the sum of their labels' midpoints."""

    regions: tuple[Region, ...]
    count: float
    exact: bool


@dataclass(frozen=True)
class Marked:
    """The regions in which the place of every thing is known, and those places, each once."""

    regions: tuple[Region, ...]
    points: tuple[Point, ...]


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo with every label that the tables give it. `size` is upright (width, height)."""

    path: Path
    size: tuple[int, int]
    labels: tuple[Label, ...]
    group: str | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return class_names([self])

    def of_class(self, name: str) -> Self:
        """The labels of one class, as if it were the only one. There may be none."""
        labels = tuple(
            replace(label, class_name=None)
            for label in self.labels
            # Where there is nothing at all, there is nothing of this class.
            if label.class_name == name or (label.class_name is None and not label.high)
        )
        return replace(self, labels=labels)

    def merged(self, classes: Sequence[str] | None = None) -> Self:
        """The sum of `classes`, by default its own, in each region where all are labelled."""
        if not self.classes:
            return self
        names = classes or self.classes
        if len(names) == 1:
            labels = [each for each in self.labels if each.class_name in (None, *names)]
            return replace(self, labels=tuple(replace(each, class_name=None) for each in labels))
        layers = [self.of_class(name).consensus() for name in names]
        labels = [label for label in self.labels if label.class_name is None]
        for region in dict.fromkeys(chain(*layers)):
            parts = [_filling(region, layer) for layer in layers]
            if all(parts):
                whole = region == (0, 0, *self.size)
                labels.append(_sum(list(chain(*parts)), None if whole else region))
        return replace(self, labels=tuple(labels))

    def labels_by_region(self) -> dict[Region, list[Label]]:
        """The guesses at each region's total. An exact count displaces the guesses beside it."""
        whole = Region(0, 0, *self.size)
        grouped: dict[Region, list[Label]] = defaultdict(list)
        for label in self.merged().labels:
            grouped[label.region or whole].append(label)
        return {
            region: [label for label in labels if label.exact] or labels
            for region, labels in grouped.items()
        }

    def consensus(self) -> dict[Region, Label]:
        """One label per region: the median guess, which one wild guess cannot move far."""
        return {
            region: labels[0] if len(labels) == 1 else _median(labels)
            for region, labels in self.labels_by_region().items()
        }

    def total(self) -> LabelledCount:
        """The most of the photo that its labels cover without counting anyone twice."""
        consensus = self.consensus()
        kept = _disjoint(consensus)
        return LabelledCount(
            regions=tuple(kept),
            count=sum(consensus[region].midpoint for region in kept),
            exact=all(consensus[region].exact for region in kept),
        )

    def marked(self) -> Marked:
        """Where two regions overlap, the larger one's points stand."""
        known = {
            region: label.points or ()
            for region, label in self.consensus().items()
            if label.points is not None or not label.high
        }
        regions = _largest_first(known)
        points: list[Point] = []
        for index, (region, meets) in enumerate(zip(regions, _overlaps(regions), strict=True)):
            earlier = [regions[other] for other in np.flatnonzero(meets[:index])]
            points += [
                point
                for point in known[region]
                if not any(other.holds(point.x, point.y) for other in earlier)
            ]
        return Marked(tuple(regions), tuple(points))


def class_names(photos: Iterable[LabelledPhoto]) -> tuple[str, ...]:
    """In the order that they first appear. Labels of one kind of thing name none."""
    names = (label.class_name for photo in photos for label in photo.labels)
    return tuple(dict.fromkeys(filter(None, names)))


def _median(labels: Sequence[Label]) -> Label:
    low, high = median(each.low for each in labels), median(each.high for each in labels)
    agreed = [each.points for each in labels if each.points is not None and each.low == low == high]
    return replace(labels[0], low=low, high=high, points=agreed[-1] if agreed else None)


def _sum(labels: Sequence[Label], region: Region | None) -> Label:
    known = [each.points for each in labels if each.points is not None]
    return Label(
        low=sum(each.low for each in labels),
        high=sum(each.high for each in labels),
        region=region,
        exact=all(each.exact for each in labels),
        points=tuple(chain(*known)) if len(known) == len(labels) else None,
    )


def _filling(region: Region, labels: Mapping[Region, Label]) -> list[Label]:
    """The label of `region`, or those of its parts if they fill it, or else none."""
    if region in labels:
        return [labels[region]]
    parts = _disjoint(
        each
        for each in labels
        if region.holds(each.x, each.y)
        and region.holds(each.x + each.width, each.y + each.height, slack=1e-6)
    )
    filled = math.isclose(sum(each.area for each in parts), region.area)
    return [labels[each] for each in parts] if filled else []


def _disjoint(regions: Iterable[Region]) -> list[Region]:
    """Each region, from the largest down, unless it overlaps one that is already kept."""
    ordered = _largest_first(regions)
    taken = np.zeros(len(ordered), dtype=bool)
    kept = []
    for index, meets in enumerate(_overlaps(ordered)):
        if not taken[index]:
            kept.append(ordered[index])
            taken |= meets
    return kept


def _largest_first(regions: Iterable[Region]) -> list[Region]:
    return sorted(regions, key=lambda region: -region.area)


def _overlaps(regions: Sequence[Region]) -> Iterator[NDArray[np.bool_]]:
    """For each region, which of them all it overlaps."""
    left, top, width, height = np.array(regions, dtype=np.float64).reshape(-1, 4).T
    right, bottom = left + width, top + height
    for each in regions:
        across = (left < each.x + each.width) & (right > each.x)
        yield across & (top < each.y + each.height) & (bottom > each.y)
