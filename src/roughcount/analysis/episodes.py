"""What a report lists one by one: each alert, and each stretch of time that was not seen."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from roughcount.analysis.alarms import Alarm
from roughcount.analysis.series import Figures, Series
from roughcount.analysis.tallies import Peak
from roughcount.analysis.timeline import SMOOTHED_FRAMES, Smoother
from roughcount.core.events import Event
from roughcount.core.limits import WHOLE_PICTURE, Limit
from roughcount.core.text import running_time

NOT_RUNNING = "Not running"
_NO_ROWS = "No picture was taken"
_FAULTS = {"lost": "Camera lost", "covered": "Camera covered", "frozen": "Picture frozen"}
# Clocks are written to the millisecond.
_TOUCHING = 0.01
# By less than this, a clock is corrected all the time.
_DRIFT = 2.0


@dataclass
class Alert:
    """One level of one limit, from when the figure passed it to when it last stood above."""

    name: str
    threshold: float
    per_m2: bool
    level: int | None
    began: float
    raised: float
    ended: float
    cleared: float | None = None
    length: float = 0.0
    age: float = 0.0
    """Seconds from its beginning to the last row so far, whatever the clock did."""
    peak: Peak | None = None
    replayed: bool = False
    """It was worked out afterwards, for a limit that was not set at the time."""

    def overlaps(self, other: "Alert") -> bool:
        return self.began < other.ended and other.began < self.ended


@dataclass(frozen=True)
class Outage:
    start: float
    end: float
    cause: str | None
    """`None` where it goes on from earlier rows, or nothing says why."""
    lines_only: bool = False


def alerts_of(series: Series, still_on: Iterable[Alert] | None = None) -> list[Alert]:
    """Those that the used rows raise, and those of `watch` that are `still_on` from before.

    Without `still_on` the rows are from `count`, whose alarms end with their run.
    """
    used = np.flatnonzero(series.used)
    if not len(used):
        return list(still_on or ())
    start, stop, runs = int(used[0]), int(used[-1]) + 1, series.run_starts
    steps = np.diff(series.times, append=-np.inf)
    elapsed = np.append(0, np.cumsum(np.where(steps < 0, series.seconds, steps)))
    alerts = [replace(each) for each in still_on or ()]
    on = {(each.name, each.level or 1): (each, start) for each in alerts}
    cleared_at: dict[tuple[str, int], int] = {}

    def follow(alert: Alert, first: int, until: int, cleared: bool) -> None:
        if not cleared and still_on is None:
            until = int(runs[(runs > first) & (runs < until)].min(initial=until))
        rows, values, lows, highs = series.figures(alert.name, alert.per_m2)
        begin, end = np.searchsorted(rows, (first, until))
        if len(over := begin + np.flatnonzero(values[begin:end] > alert.threshold)):
            top, last = over[np.argmax(values[over])], rows[over[-1]]
            if alert.peak is None or values[top] > alert.peak.value:
                found = values[top], series.times[rows[top]], lows[top], highs[top]
                alert.peak = Peak(*map(float, found))
            alert.ended = float(series.times[last] + series.seconds[last])
            alert.length = alert.age + float(elapsed[last] + series.seconds[last] - elapsed[first])
        alert.age += float(elapsed[until] - elapsed[first])

    for row, event in series.events:
        if not start <= row < stop or event.zone is None or not event.threshold:
            continue
        key, time = (event.zone, event.level or 1), float(series.times[row])
        if key in on:
            alert, first = on.pop(key)
            follow(alert, first, row, cleared := event.state == "clear")
            alert.cleared = time if cleared or still_on is not None else None
            cleared_at[key] = row if cleared else first + 1
        if event.state == "above":
            per_m2 = bool(event.limit_per_m2)
            figures = series.figures(event.zone, per_m2)
            first = _passed_at(series, figures, event.threshold, row, cleared_at.get(key, 0))
            began = float(series.times[first])
            alerts.append(
                Alert(event.zone, event.threshold, per_m2, event.level, began, time, time)
            )
            on[key] = alerts[-1], first
    for alert, first in on.values():
        follow(alert, first, stop, cleared=False)
    return alerts


def _passed_at(series: Series, figures: Figures, threshold: float, row: int, earliest: int) -> int:
    """An alarm waits for the smoothing and the hold. This is the row that started them."""
    first, at = row, int(np.searchsorted(figures.rows, row))
    for index in range(at - 1, -1, -1):
        before = int(figures.rows[index])
        apart = series.times[before + 1] - series.times[before] - series.seconds[before]
        if before < earliest or figures.rows[index + 1 :][:1].tolist() != [before + 1]:
            break
        recent = figures.values[max(index + 1 - SMOOTHED_FRAMES, 0) : index + 1]
        if abs(apart) > _TOUCHING or max(recent[-1], float(np.median(recent))) <= threshold:
            break
        first = before if recent[-1] > threshold else first
    return first


def replayed(series: Series, name: str, limit: Limit, hold: float) -> list[Alert]:
    """The alerts that this limit would have raised in the used rows."""
    every = series.figures(name, limit.per_m2)
    rows, values, _, _ = figures = Figures._make(x[series.used[every.rows]] for x in every)
    if not len(rows):
        return []
    times, ends = series.times[rows], (series.times + series.seconds)[rows]
    after_gap = np.append(True, np.abs(times[1:] - ends[:-1]) > _TOUCHING)
    alarm, events = Alarm(name, limit, hold), []
    smooth = Smoother(float(np.median(series.seconds)))
    photos = np.isnan(series.running[rows])
    columns = (each.tolist() for each in (rows, times, values, after_gap, photos))
    for row, time, value, gap, photo in zip(*columns, strict=False):
        if gap:
            alarm.interrupt()
            smooth.clear()
        figure = value if photo else smooth(time, name, value)
        events += [(row, event) for event in alarm.update(time, figure)]
    alone = replace(series, events=events, counts={name: figures}, densities={name: figures})
    return [replace(each, replayed=True) for each in alerts_of(alone, ())]


def outages_of(series: Series) -> Iterator[Outage]:
    """Of the used rows, and of the time from each to the next row. They need to be `joined`."""
    times, number = series.times, len(series.times)
    steps, ran = np.diff(times, append=np.nan), np.diff(series.running, append=np.nan)
    unseen = np.ones(number, bool)
    unseen[series.figures(WHOLE_PICTURE, False).rows] = False
    # A camera that is down may give few rows, while its run goes on.
    ends = times + np.where(unseen & (np.abs(ran - steps) < _DRIFT), steps, series.seconds)
    broken = ~(np.abs(times + steps - ends) <= _TOUCHING)
    faults = {row: _cause(event) for row, event in series.events if event.state in _FAULTS}
    for first, last in _stretches(unseen & series.used, broken, list(faults)):
        yield Outage(float(times[first]), float(ends[last]), faults.get(first))
    for (kind, reason), rows in series.labels.items():
        if kind == "line gap":
            missed = np.zeros(number, bool)
            missed[rows] = True
            for first, last in _stretches(missed & ~unseen & series.used, broken, []):
                cause = f"Lines not watched: {reason}"
                yield Outage(float(times[first]), float(ends[last]), cause, lines_only=True)
    for row in np.flatnonzero(broken & series.used & ~np.isnan(steps)):
        end, following = float(ends[row]), float(times[row + 1])
        if -_DRIFT < steps[row] < 0:
            continue
        if steps[row] < 0:
            yield Outage(end, end, f"The clock went back by {running_time(round(end - following))}")
        elif not math.isnan(ran[row]) and abs(ran[row] - steps[row]) >= _DRIFT:
            yield Outage(end, following, NOT_RUNNING)
        else:
            yield Outage(end, following, _NO_ROWS)


def _cause(event: Event) -> str:
    return _FAULTS[event.state] + (f": {event.reason}" if event.reason else "")


def _stretches(chosen: np.ndarray, broken: np.ndarray, cuts: list[int]) -> list[tuple[int, int]]:
    """The first and last of each run of chosen rows, which ends at one that is `broken`."""
    starts = np.append(True, broken[:-1] | (chosen[1:] != chosen[:-1]))
    starts[cuts] = True
    edges = [*np.flatnonzero(starts).tolist(), len(chosen)]
    return [(first, after - 1) for first, after in pairwise(edges) if chosen[first]]


def joined(outages: Iterable[Outage]) -> list[Outage]:
    """In order, with the pieces of one outage made one."""
    whole: list[Outage] = []
    for each in sorted(outages, key=lambda each: (each.lines_only, each.start)):
        last = whole[-1] if whole and whole[-1].lines_only == each.lines_only else None
        if last and each.start <= last.end + _TOUCHING and each.cause in (None, last.cause):
            whole[-1] = replace(last, end=max(last.end, each.end))
        else:
            whole.append(each)
    return sorted(whole, key=lambda each: each.start)
