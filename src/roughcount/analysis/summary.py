"""What each camera, zone and line saw, hour by hour or day by day."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import groupby, pairwise

from roughcount.analysis.tallies import QUARTER, Quarter, Tally
from roughcount.core.events import WHOLE_PICTURE

_DAY = 86_400
# One photo from a camera whose clock was never set must not bring years of empty rows.
_LONGEST_LISTED_GAP = 31 * _DAY

_Clock = Callable[[float], datetime]


@dataclass(frozen=True)
class Period:
    """One row of a summary. What was not seen or not measured is `None`, never 0."""

    camera: str
    zone: str
    """A zone, a line, or "total" for the whole picture."""
    start: datetime
    mean: float | None
    peak: float | None
    peak_time: datetime | None
    seconds_over: float | None
    entered: float | None
    left: float | None
    seen: float
    """The share of the period, from 0 to 1."""


def periods(
    camera: str, quarters: Sequence[Quarter], by: str, zone: tzinfo | None = None
) -> list[Period]:
    """By "hour" or "day", on the rows' own clock unless a time `zone` is given."""
    quarters = sorted(quarters, key=lambda quarter: quarter.start)
    names = list(dict.fromkeys([None, *(name for each in quarters for name in each.tallies)]))
    clock, found = _clock_of(quarters, zone), defaultdict(list)
    for quarter in quarters:
        found[quarter.start].append(quarter)
    rows: dict[str | None, list[Period]] = {name: [] for name in names}
    for starts in _spans(list(found), by, clock):
        inside, length = [each for start in starts for each in found[start]], QUARTER * len(starts)
        for name in names:
            tally = Tally()
            for quarter in inside:
                tally.add(quarter.tallies.get(name, Tally()))
            rows[name].append(_period(camera, name, tally, starts[0], length, clock))
    return [row for name in names for row in rows[name]]


def _period(
    camera: str, name: str | None, tally: Tally, start: int, length: int, clock: _Clock
) -> Period:
    seen, crossed = tally.seen > 0, tally.seen > 0 or tally.entered or tally.left
    return Period(
        camera,
        WHOLE_PICTURE if name is None else f"{name} (zone)" if name == WHOLE_PICTURE else name,
        clock(start),
        mean=tally.person_seconds / tally.seen
        if seen and tally.person_seconds is not None
        else None,
        peak=tally.peak[0] if tally.peak else None,
        peak_time=clock(tally.peak[1]) if tally.peak else None,
        seconds_over=tally.seconds_over and min(tally.seconds_over, length),
        entered=tally.entered if crossed else None,
        left=tally.left if crossed else None,
        seen=min(tally.seen / length, 1.0),
    )


def _spans(starts: list[int], by: str, clock: _Clock) -> Iterator[list[int]]:
    """The quarters of each period. So a day has 23 or 25 hours when the clocks change."""

    def period(start: int) -> object:
        time = clock(start)
        return time.date() if by == "day" else (time.date(), time.hour, time.utcoffset())

    breaks = [pair for pair in pairwise(starts) if pair[1] - pair[0] > _LONGEST_LISTED_GAP]
    ends = [*starts[:1], *(end for pair in breaks for end in pair), *starts[-1:]]
    for first, last in zip(ends[::2], ends[1::2], strict=True):
        for _, group in groupby(range(first - 2 * _DAY, last + 2 * _DAY, QUARTER), period):
            span = list(group)
            if span[-1] >= first and span[0] <= last:
                yield span


def _clock_of(quarters: Sequence[Quarter], zone: tzinfo | None) -> _Clock:
    def in_zone(time: float) -> datetime:
        return datetime.fromtimestamp(time, UTC).astimezone(zone)

    stated = {
        each.start: timedelta(seconds=each.offset) for each in quarters if each.offset is not None
    }
    # A zone's rules also say when the clocks changed during a gap.
    if zone or all(in_zone(start).utcoffset() == offset for start, offset in stated.items()):
        return in_zone
    starts = list(stated)

    def as_stated(time: float) -> datetime:
        offset = stated[starts[max(bisect_right(starts, time) - 1, 0)]]
        return datetime.fromtimestamp(time, timezone(offset))

    return as_stated
