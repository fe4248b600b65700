"""One total for a crowd: what each picture added to it, and what it rests on."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from roughcount.analysis.totals.homography import Floats
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.text import count_and_range


@dataclass(frozen=True)
class Source:
    """A file that was given."""

    path: str
    sha256: str
    clock: datetime | None
    """When it was taken, if it says."""


@dataclass(frozen=True, eq=False)
class Part:
    """A photo, or a frame of a video."""

    source: Source
    estimate: Estimate
    """Of the whole picture, on its own."""
    shares: Floats
    """For each cell of the estimate's map, how much of it is counted from this picture."""

    @property
    def counted(self) -> CountMap:
        whole = self.estimate.map
        return CountMap((whole.cells * self.shares).astype(whole.cells.dtype), whole.size)

    @property
    def added(self) -> float:
        return float(self.counted.sum())

    @property
    def range(self) -> tuple[float, float]:
        """Its share of the picture's range: by its people or, where there are few, by its area."""
        whole, added = self.estimate, self.added
        share = (added + float(self.shares.mean())) / (whole.count + 1)
        below, above = whole.count - whole.low, whole.high - whole.count
        return max(added - share * below, 0.0), added + share * above


@dataclass(frozen=True, eq=False)
class Group:
    """Pictures that could be joined. `between[i, j]` is the homography from part i to part j."""

    parts: tuple[Part, ...]
    between: Floats
    at_the_rim: float
    """People at an edge beyond which no picture looks."""

    @property
    def count(self) -> float:
        return sum(part.added for part in self.parts)

    # Pictures of one crowd share its light, its angle and the model, so they err the same way.
    # Their bounds are therefore added, and more pictures do not narrow the range.
    @property
    def low(self) -> float:
        return sum(part.range[0] for part in self.parts)

    @property
    def high(self) -> float:
        return sum(part.range[1] for part in self.parts)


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
    def headline(self) -> str:
        if self.count is None or self.low is None or self.high is None:
            return f"No total: {len(self.groups)} groups could not be joined"
        return "About {} (90% range {})".format(*count_and_range(self.count, self.low, self.high))

    def __repr__(self) -> str:
        return f"<Total: {self.headline}>"

    def to_dict(self) -> dict[str, Any]:
        """What `roughcount total --format json` prints."""
        return {
            **_figures(self),
            "groups": [
                {**_figures(group), "pictures": [_picture(part) for part in group.parts]}
                for group in self.groups
            ],
            "different_people": self.different_people,
            "sources": [
                {"path": s.path, "sha256": s.sha256, "clock": s.clock and s.clock.isoformat()}
                for s in self.sources
            ],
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
