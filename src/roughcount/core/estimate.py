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

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.drawing import Layer, Outlines, overlaid
from roughcount.core.events import Event
from roughcount.core.findings import Record, ZoneCount
from roughcount.core.georeference import Georeference
from roughcount.core.interval import Interval, Measure
from roughcount.core.marks import distinct, find_marks
from roughcount.core.text import count_and_range, running_time

_DECIMALS = 3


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

    path: str | None = None
    """The file, or the stream's address without its secrets."""
    time: float | None = None
    """Seconds into the video."""
    clock: datetime | None = None
    zones: Mapping[str, ZoneCount] = field(default_factory=dict)
    lines: Mapping[str, Crossings] = field(default_factory=dict)
    """Running totals since the first frame."""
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

    @cached_property
    def classes(self) -> Mapping[str, "Estimate"]:
        """Each class by itself, with its own count, range and marks, if the model has several."""
        return {
            name: replace(
                self,
                map=self.map.of_class(name),
                interval=self.class_intervals.get(name, Interval()),
                subject=name,
                zones={},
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
        interval = self.interval.masked(kept, float(count_map.sum()))
        return replace(self, map=count_map, interval=interval)

    def to_dict(self, points: bool = False) -> Record:
        """The record that `--format jsonl` prints. Fields that do not apply are left out."""
        clock = self.clock.isoformat(timespec="milliseconds") if self.clock else None
        record = _present(path=self.path, time=self.time, clock=clock, error=self.error)
        if self.error:
            return record
        if self.counted:
            record |= _present(
                count=self.count,
                low=self.low,
                high=self.high,
                smoothed=self.smoothed,
                zones={name: _present(**vars(zone)) for name, zone in self.zones.items()} or None,
                points=self.points.round(1).tolist() if points else None,
            )
        else:
            record |= {"count": None, "low": None, "high": None}
        lines = {
            name: _present(**{"in": each.entered, "out": each.left})
            for name, each in self.lines.items()
        }
        return record | _present(
            lines=lines or None,
            blackout=self.blackout or None,
            live=self.live or None,
            frozen=self.frozen or None,
            cautions=list(self.cautions) or None,
            events=[event.to_dict() for event in self.events] or None,
            model=self.model,
            subject=self.subject,
        )

    def plot(self) -> Image.Image:
        """The picture with its heat, its zones, and numbered marks where people stand apart."""
        image = self.picture() if self.picture else Image.new("RGB", self.map.size)
        return overlaid(image, self.layer(image.size))

    def layer(self, size: tuple[int, int], marks: bool = True) -> Image.Image:
        """What `plot` draws, on a clear RGBA picture of `size`."""
        layer = Layer(self.map, size)
        if self.outlines:
            layer.outlines(self.outlines, self.lines)
        if marks and len(self.points):
            layer.marks(self.points, distinct(self.map, self.points))
        if self.blackout or not self.counted:
            layer.caption("Blacked out" if self.blackout else "Not counted")
        else:
            count, spread = count_and_range(self.count, self.low, self.high)
            counted = f"{count} {self.subject}" if self.subject else count
            layer.caption(f"About {counted}  (90% range {spread})")
        return layer.image

    def __repr__(self) -> str:
        if self.error:
            return f"<Estimate failed: {self.error}>"
        found = "no count"
        if self.counted:
            found = "{} ({})".format(*count_and_range(self.count, self.low, self.high))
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


def _present(**fields: Any) -> Record:
    return {name: _rounded(name, value) for name, value in fields.items() if value is not None}


def _rounded(name: str, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    # A colony on a map may have one animal in a thousand square metres.
    return float(f"{value:.3g}") if name == "per_m2" and value < 0.1 else round(value, _DECIMALS)
