"""The estimate: what was found in one picture. It stands alone, and needs no model."""

import io
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.blur import blurred, largest_heads
from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.drawing import CLASS_COLOURS, Layer, Outlines, overlaid
from roughcount.core.events import Event
from roughcount.core.findings import Density, Peak, Record, ZoneCount, present
from roughcount.core.georeference import Georeference
from roughcount.core.interval import Interval, Measure
from roughcount.core.marks import distinct, find_marks
from roughcount.core.text import PEOPLE, count_and_range, headline, running_time, runs_out
from roughcount.core.tracks import Track

RIM = 0.03
FEWEST_AT_THE_RIM = 3
"""With this many within that share of an edge, a crowd probably goes on beyond it."""


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A count, its 90% range, and the map that sums to it.

    An input that failed, or a frame that shows nothing, is not `counted`: its numbers are NaN.
    """

    map: CountMap
    interval: Interval = field(default_factory=Interval)
    unfamiliarity: float = 0.0
    """Above 1, the photo is unlike those that calibrated the model, and the range is wider."""
    cautions: tuple[str, ...] = ()
    """Reasons to doubt the count: "unfamiliar" or "too_small"."""
    blackout: bool = False
    """There is nothing to see."""
    model: str | None = None
    subject: str | None = None
    """What was counted, if the model names it."""
    of_people: bool = False
    """The model is known to count people, though it names no subject."""

    path: str | None = None
    """The file, or the stream's address without its secrets."""
    time: float | None = None
    """Seconds into the video."""
    clock: datetime | None = None
    zones: Mapping[str, ZoneCount] = field(default_factory=dict)
    density: Density | None = None
    """If the zones give the ground, or lie on a GeoTIFF."""
    lines: Mapping[str, Crossings] = field(default_factory=dict)
    """Running totals since the first frame."""
    tracks: tuple[Track, ...] = ()
    """The paths of the people whom the lines follow, since the previous row."""
    smoothed: float | None = None
    live: bool = False
    """It comes from a stream that is running, and could not be counted again."""
    frozen: bool = False
    """The stream's picture has stopped changing."""
    events: tuple[Event, ...] = ()
    error: str | None = None

    picture: Callable[[], Image.Image] | None = None
    """Gives the upright picture, perhaps reduced, when it is to be drawn."""
    outlines: Outlines | None = None
    georeference: Georeference | None = None
    marks: NDArray[np.float64] | None = None
    """The `points`, if they were read from a finer map than the one that is kept."""
    sizes: NDArray[np.float32] | None = None
    """For each cell of the map, how many of the picture's pixels a head is across there."""
    class_intervals: Mapping[str, Interval] = field(default_factory=dict)

    @classmethod
    def without_count(cls, size: tuple[int, int] = (1, 1), **fields: Any) -> "Estimate":
        return cls(CountMap(np.full((1, 1), np.nan, np.float32), size), **fields)

    @cached_property
    def count(self) -> float:
        return float(self.map.sum())

    @property
    def counted(self) -> bool:
        return not math.isnan(self.count)

    @property
    def low(self) -> float:
        return self.interval.range(self.count)[0] if self.counted else math.nan

    @property
    def high(self) -> float:
        return self.interval.range(self.count)[1] if self.counted else math.nan

    @property
    def peak(self) -> Peak | None:
        return self.density.peak if self.density else None

    @property
    def what(self) -> str | None:
        return self.subject or (PEOPLE if self.of_people else None)

    @property
    def headline(self) -> str:
        """A sentence that can be quoted."""
        if self.blackout or not self.counted:
            return "Blacked out" if self.blackout else "Not counted"
        inner = np.multiply((RIM, RIM, 1 - 2 * RIM, 1 - 2 * RIM), self.map.size * 2)
        cut = self.count - self.map.region_counts(inner)[0] >= FEWEST_AT_THE_RIM
        words = headline(self.count, self.low, self.high, self.what)
        return f"{words}; {runs_out(self.what)}" if cut else words

    @cached_property
    def classes(self) -> Mapping[str, "Estimate"]:
        """Each class by itself, with its own count, range and marks, if the model has several."""
        return {
            name: replace(
                self,
                map=self.map.of_class(name),
                interval=self.class_intervals.get(name, Interval()),
                subject=name,
                zones={key: zone.classes[name] for key, zone in self.zones.items() if zone.classes},
                density=None,
                marks=None,
            )
            for name in self.map.classes
        }

    @cached_property
    def points(self) -> NDArray[np.float64]:
        """A mark for each person, left to right: (n, 2) as x, y in the upright picture's pixels."""
        if self.classes:
            marks = np.concatenate([each.points for each in self.classes.values()])
        elif self.marks is not None:
            marks = self.marks
        else:
            marks = find_marks(self.map) if self.counted else np.empty((0, 2))
        return marks[np.argsort(marks[:, 0], kind="stable")]

    def part(self, measure: Measure) -> tuple[float, float, float]:
        """The count, low and high of a part of the picture, such as a zone."""
        count = measure(self.map.cells)
        low, high = self.interval.part_range(count, measure)
        return count, low, max(count, min(high, self.high))

    def masked(self, kept: NDArray[np.floating[Any]]) -> "Estimate":
        """With only the share of each cell that is `kept`, and only the doubt about those."""
        count_map = self.map.weighted(kept)
        return replace(
            self,
            map=count_map,
            density=None,
            interval=self.interval.masked(kept, float(count_map.sum())),
            class_intervals={
                name: interval.masked(kept, float(count_map.of_class(name).sum()))
                for name, interval in self.class_intervals.items()
            },
        )

    def to_dict(self, points: bool = False) -> Record:
        """The record that `--format jsonl` prints. Fields that do not apply are left out."""
        clock = self.clock.isoformat(timespec="milliseconds") if self.clock else None
        record = present(path=self.path, time=self.time, clock=clock, error=self.error)
        if self.error:
            return record
        if self.counted:
            record |= present(
                **self._counts(points),
                smoothed=self.smoothed,
                classes={name: each._counts(points) for name, each in self.classes.items()} or None,
                **(self.peak.to_dict() if self.peak else {}),
                zones={name: zone.to_dict() for name, zone in self.zones.items()} or None,
            )
        else:
            record |= {"count": None, "low": None, "high": None}
        lines = {name: each.to_dict() for name, each in self.lines.items()}
        return record | present(
            lines=lines or None,
            blackout=self.blackout or None,
            live=self.live or None,
            frozen=self.frozen or None,
            cautions=list(self.cautions) or None,
            events=[event.to_dict() for event in self.events] or None,
            model=self.model,
            subject=self.subject,
        )

    def _counts(self, points: bool) -> Record:
        marks = self.points.round(1).tolist() if points else None
        return present(count=self.count, low=self.low, high=self.high, points=marks)

    def plot(
        self, blur: bool = False, caption: str | None = None, highlight: str | None = None
    ) -> Image.Image:
        """The picture with its heat, its zones, and numbered marks where people stand apart.

        `caption` takes the place of the headline, and `highlight` names a zone to stand out.
        """
        image = self.picture() if self.picture else Image.new("RGB", self.map.size)
        layer = self.layer(image.size, caption=caption, highlight=highlight)
        return overlaid(self.blurred(image) if blur else image, layer)

    def blurred(self, image: Image.Image) -> Image.Image:
        """A picture of this view, at any size, in which nobody can be recognised."""
        return blurred(image, self._head_sizes)

    @cached_property
    def _head_sizes(self) -> NDArray[np.float32]:
        return largest_heads(self.map, self.sizes)

    @property
    def shows_density(self) -> bool:
        """Whether its heat is on the scale for crowds, which would not suit a map of trees."""
        return self.density is not None and (self.what == PEOPLE or not self.georeference)

    def layer(
        self,
        size: tuple[int, int],
        marks: bool = True,
        caption: str | None = None,
        highlight: str | None = None,
    ) -> Image.Image:
        """What `plot` draws, on a clear RGBA picture of `size`."""
        layer = Layer(self.map, size, self.density if self.shows_density else None)
        if self.outlines:
            layer.outlines(self.outlines, self.lines, self.zones, highlight)
        layer.legend(
            (CLASS_COLOURS[index % len(CLASS_COLOURS)], f"{name}: {each._figures}")
            for index, (name, each) in enumerate(self.classes.items())
        )
        layer.caption(caption or self.headline)
        for index, each in enumerate((self.classes or {"": self}).values() if marks else ()):
            colour = CLASS_COLOURS[index % len(CLASS_COLOURS)] if self.classes else "white"
            layer.marks(each.points, distinct(each.map, each.points), colour)
        return layer.image

    @property
    def _figures(self) -> str:
        return "{} ({})".format(*count_and_range(self.count, self.low, self.high))

    def __repr__(self) -> str:
        if self.error:
            return f"<Estimate failed: {self.error}>"
        found = self._figures if self.counted else "no count"
        where = f" in {self.path}" if self.path else ""
        when = "" if self.time is None else f" at {running_time(self.time)}"
        notes = [*self.cautions, *(name for name in ("blackout", "frozen") if getattr(self, name))]
        return f"<Estimate {', '.join([found + where + when, *notes])}>"

    def _repr_jpeg_(self) -> bytes | None:
        """What a notebook shows."""
        if self.picture is None:
            return None
        self.plot().save(encoded := io.BytesIO(), "JPEG", quality=90)
        return encoded.getvalue()
