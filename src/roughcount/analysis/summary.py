"""What each camera, zone and line saw, by the minute, hour or day."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import groupby, pairwise

from roughcount.analysis.tallies import QUARTER, Slot, Tally
from roughcount.core.limits import PEAK, WHOLE_PICTURE

_DAY = 86_400
# One photo from a camera whose clock was never set must not bring years of empty rows.
_LONGEST_LISTED_GAP = 31 * _DAY

STEPS = {"minute": 60, "hour": QUARTER, "day": QUARTER}
"""The slots that each kind of period is built from, in seconds."""

Clock = Callable[[float], datetime]


@dataclass(frozen=True)
class Period:
    """One row of a summary. What was not seen or not measured is `None`, never 0."""

    camera: str
    zone: str
    """A zone, a line, "total" for the whole picture, or "peak" for its densest spot."""
    start: datetime
    mean: float | None
    peak: float | None
    peak_time: datetime | None
    seconds_over: float | None
    entered: float | None
    left: float | None
    seen: float
    """The share of the period, from 0 to 1."""
    per_m2: float | None = None
    peak_per_m2: float | None = None
    limit: str | None = None
    seconds_over_2: float | None = None


def names_in(slots: Iterable[Slot]) -> list[str]:
    found = dict.fromkeys([WHOLE_PICTURE, *(name for each in slots for name in each.tallies)])
    return sorted(found, key=lambda name: (name != WHOLE_PICTURE, name != PEAK))


def periods(camera: str, slots: Sequence[Slot], by: str, clock: Clock) -> list[Period]:
    """By "minute", "hour" or "day", from slots of no more than that one's step."""
    step, names = STEPS[by], names_in(slots)
    found = defaultdict(list)
    for slot in sorted(slots, key=lambda each: each.first):
        found[int(slot.start)].append(slot.tallies)
    rows: dict[str, list[Period]] = {name: [] for name in names}
    for starts in _spans(sorted(found), by, clock):
        inside, start = [x for each in starts for x in found.get(each, ())], clock(starts[0])
        for name in names:
            tally = Tally()
            for tallies in inside:
                if name in tallies:
                    tally.add(tallies[name])
            rows[name].append(_period(camera, name, tally, start, step * len(starts), clock))
    return [row for name in names for row in rows[name]]


def _period(
    camera: str, name: str, tally: Tally, start: datetime, length: int, clock: Clock
) -> Period:
    count, per_m2 = tally.count, tally.per_m2
    highest = count or per_m2
    mean, density = (each.mean()[0] if each else math.nan for each in (count, per_m2))
    return Period(
        camera,
        name,
        start,
        mean=None if math.isnan(mean) else mean,
        peak=count.peak.value if count else None,
        peak_time=clock(highest.peak.time) if highest else None,
        seconds_over=tally.seconds_over and min(tally.seconds_over, length),
        entered=tally.entered,
        left=tally.left,
        seen=min(tally.seen / length, 1.0),
        per_m2=None if math.isnan(density) else density,
        peak_per_m2=per_m2.peak.value if per_m2 else None,
        limit=", then ".join(map(str, tally.limits)) or None,
        seconds_over_2=tally.seconds_over_2 and min(tally.seconds_over_2, length),
    )


def _spans(starts: list[int], by: str, clock: Clock) -> Iterator[list[int]]:
    """The slots of each period. So a day has 23 or 25 hours when the clocks change."""

    def period(start: int) -> object:
        if by == "minute":
            return start
        time = clock(start)
        return time.date() if by == "day" else (time.date(), time.hour, time.utcoffset())

    step, margin = STEPS[by], 2 * _DAY
    longest = _DAY if by == "minute" else _LONGEST_LISTED_GAP
    breaks = [pair for pair in pairwise(starts) if pair[1] - pair[0] > longest]
    ends = [*starts[:1], *(end for pair in breaks for end in pair), *starts[-1:]]
    for first, last in zip(ends[::2], ends[1::2], strict=True):
        for _, group in groupby(range(first - margin, last + margin, step), period):
            span = list(group)
            if span[-1] >= first and span[0] <= last:
                yield span


def clock_of(slots: Iterable[Slot], zone: tzinfo | None) -> Clock:
    """The rows' own, unless a time `zone` is given."""

    def in_zone(time: float) -> datetime:
        return datetime.fromtimestamp(time, UTC).astimezone(zone)

    stated = {
        each.start: timedelta(seconds=each.offset) for each in slots if each.offset is not None
    }
    # A zone's rules also say when the clocks changed during a gap.
    if zone or all(in_zone(start).utcoffset() == offset for start, offset in stated.items()):
        return in_zone
    starts = sorted(stated)

    def as_stated(time: float) -> datetime:
        offset = stated[starts[max(bisect_right(starts, time) - 1, 0)]]
        return datetime.fromtimestamp(time, timezone(offset))

    return as_stated
