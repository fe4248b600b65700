"""A camera's rows added up in slots of time, from which any minute, hour or day is built."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from roughcount.analysis.series import Floats, Rows, Series
from roughcount.core.limits import WHOLE_PICTURE, Limit

QUARTER = 900
"""In seconds. Every time zone's hours begin on one."""


class Peak(NamedTuple):
    value: float
    time: float
    low: float = math.nan
    high: float = math.nan

    def figure(self) -> tuple[float, float, float]:
        return self.value, self.low, self.high


class Sums(NamedTuple):
    """A figure and the ends of its range, each times the `seconds` for which it stood."""

    seconds: float
    peak: Peak
    value: float
    low: float = math.nan
    high: float = math.nan

    def mean(self) -> tuple[float, float, float]:
        """With its range."""
        seconds = self.seconds or math.nan
        return self.value / seconds, self.low / seconds, self.high / seconds

    def plus(self, other: "Sums | None") -> "Sums":
        if other is None:
            return self
        return Sums(
            self.seconds + other.seconds,
            self.peak if self.peak.value > other.peak.value else other.peak,
            self.value + other.value,
            self.low + other.low,
            self.high + other.high,
        )


@dataclass
class Tally:
    """What one zone or line saw. `None` is what was not measured."""

    seen: float = 0.0
    first: float = math.inf
    last: float = -math.inf
    """When it began and ceased to be seen."""
    count: Sums | None = None
    per_m2: Sums | None = None
    area_m2: float | None = None
    limits: tuple[Limit, ...] = ()
    """Those that held, the latest last."""
    seconds_over: float | None = None
    seconds_over_2: float | None = None
    entered: float | None = None
    left: float | None = None

    def add(self, other: "Tally") -> None:
        """Add what came later."""
        self.seen += other.seen
        self.seconds_over = _sum(self.seconds_over, other.seconds_over)
        self.seconds_over_2 = _sum(self.seconds_over_2, other.seconds_over_2)
        self.entered, self.left = _sum(self.entered, other.entered), _sum(self.left, other.left)
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.count = other.count.plus(self.count) if other.count else self.count
        self.per_m2 = other.per_m2.plus(self.per_m2) if other.per_m2 else self.per_m2
        self.area_m2 = other.area_m2 or self.area_m2
        if other.limits != self.limits:
            self.limits = (*(x for x in self.limits if x not in other.limits), *other.limits)


def _sum(one: float | None, other: float | None) -> float | None:
    return one if other is None else other if one is None else one + other


@dataclass
class Slot:
    start: float
    """In Unix time."""
    offset: float | None
    """Seconds by which the rows' clock was ahead of UTC, if it said."""
    first: float
    last: float
    """When its rows begin and end, whether or not they saw anything."""
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many rows had each of a series' labels."""

    def add(self, other: "Slot") -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.labels.update(other.labels)
        for name, tally in other.tallies.items():
            self.tallies[name].add(tally)


def merged(slots: Iterable[Slot], step: float = math.inf, ahead: float = 0) -> list[Slot]:
    """Into slots of `step` seconds, in order, or else into one.

    They begin where a clock that is `ahead` of UTC by so many seconds has them begin.
    """
    found: dict[float, Slot] = {}
    for slot in sorted(slots, key=lambda each: each.first):
        start = step * ((slot.start + ahead) // step) - ahead if step < math.inf else 0
        if start not in found:
            found[start] = Slot(start, slot.offset, slot.first, slot.last)
        found[start].add(slot)
    return [found[start] for start in sorted(found)]


def slots_of(series: Series, step: int) -> list[Slot]:
    """A row belongs to the slot in which it was taken."""
    slots = {}
    for group in _groups(series, step, np.arange(len(series.times))):
        offset = float(series.offsets[group.top])
        stated = None if math.isnan(offset) else offset
        slots[group.start] = Slot(group.start, stated, group.first, group.last)
    for label, rows in series.labels.items():
        for group in _groups(series, step, rows, np.ones(len(rows))):
            slots[group.start].labels[label] = round(group.sums[0])
    for tallies in (_measured, _over_limits, _crossed):
        for start, name, tally in tallies(series, step):
            slots[start].tallies[name].add(tally)
    return list(slots.values())


_Tallies = Iterator[tuple[float, str, Tally]]


def _measured(series: Series, step: int) -> _Tallies:
    for per_m2, measured in ((False, series.counts), (True, series.densities)):
        for name, (rows, *figure) in measured.items():
            seconds = series.seconds[rows]
            weighted = [seconds * each for each in figure]
            for group in _groups(series, step, rows, seconds, *weighted, highest=figure[0]):
                value, low, high = (float(each[group.top]) for each in figure)
                peak = Peak(value, float(series.times[rows[group.top]]), low, high)
                sums = Sums(group.sums[0], peak, *group.sums[1:])
                tally = Tally(area_m2=series.areas.get(name))
                tally.count, tally.per_m2 = (None, sums) if per_m2 else (sums, None)
                if not (per_m2 and name in series.counts):
                    tally.seen, tally.first, tally.last = sums.seconds, group.first, group.last
                yield group.start, name, tally


def _over_limits(series: Series, step: int) -> _Tallies:
    for name, changes in series.limits.items():
        for (since, limit), (until, _) in pairwise([*changes, (len(series.times), None)]):
            if limit is None:
                continue
            rows, values, _, _ = series.figures(name, limit.per_m2)
            held = slice(*np.searchsorted(rows, (since, until)))
            over = [series.seconds[rows[held]] * (values[held] > each) for each in limit.levels]
            for group in _groups(series, step, rows[held], *over):
                tally = Tally(limits=(limit,), seconds_over=group.sums[0])
                tally.seconds_over_2 = group.sums[1] if len(over) > 1 else None
                yield group.start, name, tally


def _crossed(series: Series, step: int) -> _Tallies:
    shown = np.zeros(len(series.times))
    shown[series.figures(WHOLE_PICTURE, False).rows] = 1
    for name, line in series.lines.items():
        watched = (series.seconds * shown)[line.rows] * line.watched
        for group in _groups(series, step, line.rows, watched, line.entered, line.left):
            tally = Tally()
            if any(group.sums):
                tally.entered, tally.left = group.sums[1:]
                if name not in series.counts:
                    tally.seen, tally.first, tally.last = group.sums[0], group.first, group.last
            yield group.start, name, tally


class _Group(NamedTuple):
    start: float
    first: float
    last: float
    top: int
    """Where among the given rows the highest is."""
    sums: list[float]


def _groups(
    series: Series, step: int, rows: Rows, *columns: Floats, highest: Floats | None = None
) -> Iterator[_Group]:
    """The `rows` that are used, slot by slot, with the sums of the `columns` beside them."""
    used = np.flatnonzero(series.used[rows])
    if not len(used):
        return iter(())
    starts = step * (series.times[rows] // step)
    order = used[np.lexsort((used if highest is None else -highest[used], starts[used]))]
    edges = np.flatnonzero(np.diff(starts[order], prepend=-np.inf))
    times, seconds = series.times[rows[order]], series.seconds[rows[order]]
    sums = np.reshape([np.add.reduceat(each[order], edges) for each in columns], (-1, len(edges)))
    found = (
        starts[order[edges]],
        np.minimum.reduceat(times, edges),
        np.maximum.reduceat(times + seconds, edges),
        order[edges],
        sums.T,
    )
    return map(_Group, *(each.tolist() for each in found))
