"""One total for a crowd: what each picture added to it, and what it rests on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from roughcount.analysis.totals.homography import Floats
from roughcount.analysis.zoning import count_in
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import FEWEST_AT_THE_RIM, Estimate
from roughcount.core.findings import ZoneCount
from roughcount.core.text import headline, runs_out


@dataclass(frozen=True)
class Source:
    """A file that was given."""

    path: str
    sha256: str
    clock: datetime | None
    """When it was taken, if it says."""
    stands_still: bool = False
    """It is a video from a camera that does not move."""


@dataclass(frozen=True, eq=False)
class Part:
    """A photo, or a frame of a video."""

    source: Source
    estimate: Estimate
    """Of the whole picture. Small people were looked at closely only where it has a share."""
    shares: Floats
    """For each cell of the estimate's map, how much of it is counted from this picture."""
    zones: Mapping[str, ZoneCount] = field(default_factory=dict)
    """What it adds to each zone."""

    @property
    def counted(self) -> CountMap:
        return self.estimate.map.weighted(self.shares)

    @cached_property
    def figures(self) -> ZoneCount:
        """What it adds."""
        return count_in(self.estimate, lambda grid: float((grid * self.shares).sum()))

    @property
    def added(self) -> float:
        return self.figures.count


@dataclass(frozen=True, eq=False)
class Group:
    """Pictures that could be joined. `between[i, j]` is the homography from part i to part j."""

    parts: tuple[Part, ...]
    between: Floats
    at_the_rim: float
    """People at an edge beyond which no picture looks."""

    @cached_property
    def figures(self) -> ZoneCount:
        """Pictures of one crowd share its light, its angle and the model, so they err alike."""
        return ZoneCount.sum([part.figures for part in self.parts])

    @property
    def count(self) -> float:
        return self.figures.count

    @property
    def low(self) -> float:
        return self.figures.low

    @property
    def high(self) -> float:
        return self.figures.high


@dataclass(frozen=True, eq=False)
class Total:
    """`count`, `low` and `high` are `None` if several groups might show the same people."""

    groups: tuple[Group, ...]
    sources: tuple[Source, ...]
    model: str
    model_sha256: str
    release: str
    different_people: bool = False
    """The user has said that no two groups show the same people."""
    left_out: tuple[str, ...] = ()
    """A sentence for each picture or stretch of video that showed nothing to count."""
    failures: tuple[str, ...] = ()
    """A message for each video that could be read only in part."""
    excluded: tuple[str, ...] = ()
    """The zones that were left out."""
    areas_m2: Mapping[str, float | None] = field(default_factory=dict)
    """Of the other zones."""

    @property
    def count(self) -> float | None:
        return sum(group.count for group in self.groups) if self._adds_up else None

    @property
    def low(self) -> float | None:
        return sum(group.low for group in self.groups) if self._adds_up else None

    @property
    def high(self) -> float | None:
        return sum(group.high for group in self.groups) if self._adds_up else None

    @property
    def parts(self) -> list[Part]:
        return [part for group in self.groups for part in group.parts]

    @property
    def classes(self) -> Mapping[str, ZoneCount]:
        """The total of each class, if the model has several."""
        summed = ZoneCount.sum([group.figures for group in self.groups])
        return summed.classes if summed.classes and self._adds_up else {}

    @property
    def zones(self) -> Mapping[str, ZoneCount]:
        return {
            name: ZoneCount.sum([x.zones[name] for x in self.parts if x.zones]).over(area)
            for name, area in self.areas_m2.items()
        }

    @property
    def at_the_rim(self) -> float:
        """Those at an edge beyond which no picture looks, if they are enough to matter."""
        people = sum(group.at_the_rim for group in self.groups)
        return people if people >= FEWEST_AT_THE_RIM else 0

    @property
    def headline(self) -> str:
        """A sentence that can be quoted."""
        if self.count is None or self.low is None or self.high is None:
            return f"No total: {len(self.groups)} groups could not be joined"
        return self.worded(self.count, self.low, self.high, max(x.added for x in self.parts))

    def worded(self, count: float, low: float, high: float, part: float = math.inf) -> str:
        """The headline for these figures, such as those of a spot check."""
        what = self.parts[0].estimate.what
        still = all(source.stands_still for source in self.sources)
        seen = "visible at one moment" if still else "visible"
        words = headline(count, low, high, what, seen, part)
        pictures = "the pictures" if len(self.parts) > 1 and not still else "the picture"
        return f"{words}; {runs_out(what, pictures)}" if self.at_the_rim else words

    def __repr__(self) -> str:
        return f"<Total: {self.headline}>"

    def to_dict(self) -> dict[str, Any]:
        """What `roughcount total --format json` prints."""
        return {
            **_figures(self),
            **{
                key: {name: each.to_dict() for name, each in named.items()}
                for key, named in (("classes", self.classes), ("zones", self.zones))
                if named
            },
            "headline": self.headline,
            "groups": [
                {**_figures(group), "pictures": [_picture(part) for part in group.parts]}
                for group in self.groups
            ],
            "different_people": self.different_people,
            "sources": [
                {"path": s.path, "sha256": s.sha256, "clock": s.clock and s.clock.isoformat()}
                for s in self.sources
            ],
            "excluded": list(self.excluded),
            "left_out": list(self.left_out),
            "failures": list(self.failures),
            "model": self.model,
            "model_sha256": self.model_sha256,
            "release": self.release,
        }

    @property
    def _adds_up(self) -> bool:
        return len(self.groups) == 1 or self.different_people


def _figures(of: Total | Group | Estimate) -> dict[str, float | None]:
    figures = {"count": of.count, "low": of.low, "high": of.high}
    return {name: None if value is None else round(value, 3) for name, value in figures.items()}


def _picture(part: Part) -> dict[str, Any]:
    return {
        "path": part.source.path,
        **({} if part.estimate.time is None else {"time": round(part.estimate.time, 3)}),
        **_figures(part.estimate),
        "added": round(part.added, 3),
        "cautions": list(part.estimate.cautions),
    }
