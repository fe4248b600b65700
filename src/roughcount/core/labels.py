"""What a label is: a region of a photo, a class, a range for their count, and perhaps points."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np


class Region(NamedTuple):
    """A rectangle in pixels of the upright photo at its full size."""

    x: float
    y: float
    width: float
    height: float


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
    """`None` where the labels know only one kind of thing."""
    points: tuple[Point, ...] | None = None
    """Every thing that it counts, if their places are known."""

    @property
    def midpoint(self) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo with every label that the tables give it. `size` is upright (width, height)."""

    path: Path
    size: tuple[int, int]
    labels: tuple[Label, ...]
    group: str | None = None

    def labels_by_region(self) -> dict[Region, list[Label]]:
        """The guesses at each region. An exact count displaces the guesses beside it."""
        whole = Region(0, 0, *self.size)
        grouped: dict[Region, list[Label]] = defaultdict(list)
        for label in self.labels:
            grouped[label.region or whole].append(label)
        return {
            region: [label for label in labels if label.exact] or labels
            for region, labels in grouped.items()
        }

    def consensus(self) -> dict[Region, Label]:
        """One label per region: the median guess, which one wild guess cannot move far."""
        return {
            region: labels[0]
            if len(labels) == 1
            else Label(
                low=median(label.low for label in labels),
                high=median(label.high for label in labels),
                region=labels[0].region,
                exact=labels[0].exact,
            )
            for region, labels in self.labels_by_region().items()
        }

    def total(self) -> "LabelledCount":
        """The most of the photo that its labels cover without counting anyone twice."""
        consensus = self.consensus()
        regions = sorted(consensus, key=lambda region: -region.width * region.height)
        left, top, width, height = np.array(regions, dtype=np.float64).T
        right, bottom = left + width, top + height
        free = np.ones(len(regions), dtype=bool)
        kept = []
        for index, region in enumerate(regions):
            if free[index]:
                kept.append(region)
                free &= (
                    (left >= right[index])
                    | (right <= left[index])
                    | (top >= bottom[index])
                    | (bottom <= top[index])
                )
        return LabelledCount(
            regions=tuple(kept),
            count=sum(consensus[region].midpoint for region in kept),
            exact=all(consensus[region].exact for region in kept),
        )


@dataclass(frozen=True)
class LabelledCount:
    """Regions that do not overlap, and the sum of their labels' midpoints."""

    regions: tuple[Region, ...]
    count: float
    exact: bool
