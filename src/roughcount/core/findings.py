"""What is read from a count map besides its sum, and the record that all of it is written as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from roughcount.core.ground import Ground

Record: TypeAlias = dict[str, Any]
"""An estimate without its map, as JSON holds it. Rows, charts and the store take these."""

_DECIMALS = 3


@dataclass(frozen=True)
class ZoneCount:
    count: float
    low: float
    high: float
    per_m2: float | None = None
    smoothed: float | None = None
    per_m2_low: float | None = None
    per_m2_high: float | None = None
    area_m2: float | None = None
    too_far: bool = False
    """Some of it is too far for a density. The area and the density are of the rest."""
    classes: Mapping[str, "ZoneCount"] | None = None

    @classmethod
    def sum(cls, parts: Sequence["ZoneCount"]) -> "ZoneCount":
        """Of parts that err in the same direction, so that their bounds add up too."""
        count, low, high = np.sum([(x.count, x.low, x.high) for x in parts], axis=0).tolist()
        classes = [each.classes for each in parts if each.classes]
        summed = {name: cls.sum([x[name] for x in classes]) for name in chain(*classes[:1])}
        return cls(count, low, high, classes=summed or None)

    def over(self, m2: float | None, held: Sequence[float] | None = None) -> "ZoneCount":
        """With the density on an area, which has `held` this count and range, or else its own."""
        if not m2:
            return self
        per_m2, low, high = (each / m2 for each in held or (self.count, self.low, self.high))
        return replace(self, per_m2=per_m2, per_m2_low=low, per_m2_high=high, area_m2=m2)

    def to_dict(self) -> Record:
        classes = {name: each.to_dict() for name, each in (self.classes or {}).items()}
        return present(**vars(self) | {"too_far": self.too_far or None, "classes": classes or None})


@dataclass(frozen=True)
class Peak:
    """The highest density over 4 square metres, and its 90% range."""

    per_m2: float
    low: float
    high: float
    at: tuple[float, float] | None
    """In the picture's pixels, among the heads. `None` if nobody is there."""
    at_m: tuple[float, float] | None
    """On the ground."""

    def to_dict(self) -> Record:
        return present(
            peak_per_m2=self.per_m2,
            peak_low=self.low,
            peak_high=self.high,
            peak_at=self.at and [round(each, 1) for each in self.at],
            peak_at_m=self.at_m and [round(each, 2) for each in self.at_m],
        )


@dataclass(frozen=True, eq=False)
class Density:
    ground: Ground
    per_m2: NDArray[np.float32]
    """Around each cell of the count map, over 4 square metres. NaN is too far for a figure."""
    peak: Peak


def parts(record: Record) -> dict[str | None, dict[str, Any]]:
    """What a record counted: the whole picture under `None`, and each zone under its name."""
    if record.get("count") is None:
        return {}
    return {None: record, **record.get("zones", {})}


def present(**fields: Any) -> Record:
    """The fields that have a value, with their numbers rounded."""
    return {name: _rounded(name, value) for name, value in fields.items() if value is not None}


def _rounded(name: str, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    # A colony on a map may have one animal in a thousand square metres.
    small = name.startswith("per_m2") and value < 0.1
    return float(f"{value:.3g}") if small else round(value, _DECIMALS)
