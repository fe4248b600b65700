"""Limits on a count or a density, as the cameras file, `--limit` and Python write them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

from roughcount.core.findings import Record
from roughcount.errors import RoughcountError

WHOLE_PICTURE = "total"
"""What limits, events and summaries call the whole picture."""
PEAK = "peak"
"""And its densest spot."""

LimitSource: TypeAlias = "Limit | float | Sequence[float] | Mapping[str, float | Sequence[float]]"
"""Such as `50`, `[200, 250]`, `{"per_m2": 4}` or `{"per_m2": [4, 5]}`."""

_DENSITY_UNIT = re.compile(r"(?:/|per)[ _]*m\^?[2²]$", re.IGNORECASE)


@dataclass(frozen=True)
class Limit:
    levels: tuple[float, ...]
    """One or two, rising."""
    per_m2: bool = False

    @classmethod
    def of(cls, written: Any) -> "Limit":
        if isinstance(written, Limit):
            return written
        per_m2 = isinstance(written, Mapping) and set(written) == {"per_m2"}
        given = written["per_m2"] if per_m2 else written
        levels = list(given) if isinstance(given, list | tuple) else [given]
        if not all(isinstance(each, Real) and not isinstance(each, bool) for each in levels):
            raise RoughcountError("must be a count such as 50, or a density: { per_m2 = 4 }")
        if not all(0 < each < 1e15 for each in levels):
            raise RoughcountError("must be a number above 0")
        if len(rising := sorted(set(map(float, levels)))) not in (1, 2):
            raise RoughcountError("must have one level or two")
        return cls(tuple(rising), per_m2)

    def written(self) -> Any:
        """As a cameras file has it."""
        levels = self.levels[0] if len(self.levels) == 1 else list(self.levels)
        return {"per_m2": levels} if self.per_m2 else levels

    def __str__(self) -> str:
        return " and ".join(map(plain, self.levels)) + (" per m²" if self.per_m2 else "")


def plain(number: float) -> str:
    """Every digit that was typed, and no exponent for a large crowd."""
    return f"{number:.12g}"


def two_places(per_m2: float) -> str:
    """Enough to tell a density from its limit, also where it is as low as on a map."""
    return f"{per_m2:.2g}" if 0 < per_m2 < 0.1 else f"{per_m2:.2f}"


def read_limits(written: Mapping[str, LimitSource] | None) -> dict[str, Limit]:
    if not isinstance(written, Mapping | None):
        raise RoughcountError('Give limits by name, as {"total": 50, "pit": {"per_m2": 4}}.')
    limits = {}
    for name, each in (written or {}).items():
        try:
            limits[name] = Limit.of(each)
        except RoughcountError as error:
            raise RoughcountError(f"The limit for {name!r} {error}.") from None
    return limits


def typed_limits(items: Iterable[str]) -> dict[str, Limit]:
    """From such as "gate=50" and "pit=4/m2". A name that comes twice has two levels."""
    levels: dict[str, list[float]] = defaultdict(list)
    per_m2: dict[str, bool] = {}
    for item in items:
        name, _, value = (each.strip() for each in item.rpartition("="))
        number, units = _DENSITY_UNIT.subn("", value)
        try:
            levels[name].append(float(number if name else ""))
        except ValueError:
            raise RoughcountError(
                f"Write --limit gate=50 or --limit pit=4.5/m2, not {item!r}. For two levels, "
                "give it twice."
            ) from None
        if per_m2.setdefault(name, bool(units)) != bool(units):
            raise RoughcountError(f"The levels for {name!r} must both be counts or densities.")
    return read_limits({n: {"per_m2": each} if per_m2[n] else each for n, each in levels.items()})


def fitted_limits(
    limits: Mapping[str, Limit], zones: Mapping[str, bool], has_peak: bool
) -> dict[str, Limit]:
    """Refuses a limit that could never be passed. `zones` says of each whether it has a density."""
    own = [WHOLE_PICTURE, PEAK] if has_peak else [WHOLE_PICTURE]
    for name, limit in limits.items():
        if name in own and name in zones:
            raise RoughcountError(
                f"A limit on {name!r} is ambiguous: that is "
                f"{'the densest spot' if name == PEAK else 'the whole picture'}, and also one "
                "of the zones. Rename the zone."
            )
        if name not in (known := [*own, *zones]):
            if name == PEAK:
                raise RoughcountError('A limit on the peak needs a zones file with a "ground".')
            raise RoughcountError(f"There is no zone {name!r}. Choose from: {', '.join(known)}.")
        if limit.per_m2 and name == WHOLE_PICTURE:
            raise RoughcountError(f"A limit per square metre is for a zone, or for {PEAK!r}.")
        if limit.per_m2 and not zones.get(name, True):
            raise RoughcountError(
                f'A limit per square metre on {name!r} needs its "area_m2", or a "ground", in '
                "the zones file."
            )
    # The peak has no count, so a bare number can mean only one thing.
    return {
        name: replace(limit, per_m2=True) if name == PEAK and has_peak else limit
        for name, limit in limits.items()
    }


def limited_part(record: Record, name: str) -> Record:
    """What a limit called `name` is on, with its `count` or `per_m2` where those were measured."""
    if name == WHOLE_PICTURE:
        return record
    part: Record | None = record.get("zones", {}).get(name)
    return part or ({"per_m2": record.get("peak_per_m2")} if name == PEAK else {})


def limited_figure(record: Record, name: str, limit: Limit) -> float:
    """NaN where it was not measured."""
    figure = limited_part(record, name).get("per_m2" if limit.per_m2 else "count")
    return math.nan if figure is None else figure
