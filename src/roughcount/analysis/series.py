"""One camera's records as columns, in the order in which they happened."""

import math
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.timeline import SLOWEST_LIVE_STEP
from roughcount.core.events import Event
from roughcount.core.findings import Record
from roughcount.core.limits import PEAK, WHOLE_PICTURE, Limit

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_EVENT_FIELDS = set(Event.__dataclass_fields__)


class Figures(NamedTuple):
    """A count or a density with its range, in the `rows` that measured it."""

    rows: Rows
    values: Floats
    lows: Floats
    highs: Floats


class Crossed(NamedTuple):
    """Who crossed a line since the row before, and the share of that time that was watched."""

    rows: Rows
    entered: Floats
    left: Floats
    watched: Floats


@dataclass
class Series:
    times: Floats
    """In Unix time. They go back where the clock did."""
    offsets: Floats
    """Seconds by which each row's clock was ahead of UTC, or NaN if it did not say."""
    running: Floats
    """Seconds since each row's run began, or NaN for a photo."""
    seconds: Floats
    """How long each row stands for."""
    used: NDArray[np.bool_]
    """The others are there only as their neighbours' past and future."""
    counts: dict[str, Figures]
    densities: dict[str, Figures]
    lines: dict[str, Crossed]
    events: list[tuple[int, Event]]
    labels: dict[tuple[str, str], Rows]
    """The rows that have a "model", "subject", "caution", "too far" zone or "line gap", by name."""
    areas: dict[str, float]
    limits: dict[str, list[tuple[int, Limit | None]]] = field(default_factory=dict)
    """Each holds from its row until the next."""

    @property
    def run_starts(self) -> Rows:
        return np.flatnonzero(np.diff(self.running, prepend=np.inf) < 0)

    def figures(self, name: str, per_m2: bool) -> Figures:
        nothing = Figures(np.empty(0, np.intp), *np.empty((3, 0)))
        return (self.densities if per_m2 else self.counts).get(name, nothing)


class SeriesBuilder:
    """Collects records. A clock without an offset is read in `zone`.

    Records from files are sorted by their clocks. Those that come `in_order` stay as they are.
    """

    def __init__(self, zone: tzinfo | None = None, in_order: bool = False) -> None:
        self._zone, self._in_order = zone, in_order
        # Flat runs of numbers, since a month has millions of rows.
        self._clocks = array("d")
        self._counts: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._densities: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._totals: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._labels: dict[tuple[str, str], array[int]] = defaultdict(lambda: array("q"))
        self._events: list[tuple[int, Event]] = []
        self._areas: dict[str, float] = {}
        self._stated: list[tuple[int, Mapping[str, Limit]]] = []
        self._assumed: Mapping[str, Limit] = {}
        self._rows, self._last_time, self._every = 0, -math.inf, math.nan

    def configure(self, every: float, limits: Mapping[str, Limit], assumed: bool = False) -> None:
        """For the rows from here on. Events overrule limits that are only `assumed`."""
        self._every = every
        if assumed:
            self._assumed = limits
        else:
            self._stated.append((self._rows, limits))

    def add(self, record: Record, file: int = 0) -> None:
        """A row that an earlier `file` has too is taken once."""
        row, clock = self._rows, datetime.fromisoformat(record["clock"])
        offset, running = clock.utcoffset(), record.get("time", math.nan)
        time = self._unix_time(clock, running) if offset is None else clock.timestamp()
        ahead = math.nan if offset is None else offset.total_seconds()
        self._clocks.extend((time, ahead, running, self._every, "live" in record, file))
        self._rows, self._last_time = row + 1, time
        if record.get("count") is not None and not (record.get("blackout") or record.get("frozen")):
            self._add_figures(row, record)
        for line, totals in record.get("lines", {}).items():
            ways = totals.get("in") or 0, totals.get("out") or 0
            self._totals[line].extend((row, *ways, totals.get("unwatched", 0), "gap" in totals))
            if "gap" in totals:
                self._labels["line gap", totals["gap"]].append(row)
        for event in record.get("events", ()):
            self._events.append(
                (row, Event(**{key: event[key] for key in _EVENT_FIELDS & {*event}}))
            )

    def _add_figures(self, row: int, record: Record) -> None:
        self._counts[WHOLE_PICTURE].extend(_figure(row, record, "count", "low", "high"))
        if has_peak := record.get("peak_per_m2") is not None:
            self._densities[PEAK].extend(
                _figure(row, record, "peak_per_m2", "peak_low", "peak_high")
            )
        for name, zone in record.get("zones", {}).items():
            if name == WHOLE_PICTURE or (has_peak and name == PEAK):
                name = f"{name} (zone)"
            if zone.get("count") is not None:
                self._counts[name].extend(_figure(row, zone, "count", "low", "high"))
            if zone.get("per_m2") is not None:
                self._densities[name].extend(
                    _figure(row, zone, "per_m2", "per_m2_low", "per_m2_high")
                )
            if zone.get("area_m2"):
                self._areas[name] = float(zone["area_m2"])
            if zone.get("too_far"):
                self._labels["too far", name].append(row)
        for kind in ("model", "subject"):
            if kind in record:
                self._labels[kind, str(record[kind])].append(row)
        for caution in record.get("cautions", ()):
            self._labels["caution", str(caution)].append(row)

    def _unix_time(self, clock: datetime, running: float) -> float:
        # A video's clock runs straight on from its start, through any change of the clocks.
        into_video = 0 if math.isnan(running) else running
        start = (clock - timedelta(seconds=into_video)).replace(tzinfo=self._zone)
        time = start.timestamp() + into_video
        if time <= self._last_time:
            # On the night when clocks go back, this is the second time round.
            return max(time, start.replace(fold=1).timestamp() + into_video)
        return time

    def series(self) -> Series:
        table = np.array(self._clocks).reshape(-1, 6)
        order = np.arange(self._rows) if self._in_order else _order(*table.T[[0, 2, 5]])
        place = np.full(self._rows, -1)
        place[order] = np.arange(len(order))
        times, offsets, running, every, live, _ = table[order].T

        def placed(flat: "array[float]", width: int) -> tuple[Rows, Floats]:
            found = np.array(flat).reshape(-1, width)
            rows = place[found[:, 0].astype(np.intp)]
            kept = np.flatnonzero((rows >= 0) & np.isfinite(found[:, 1]))
            kept = kept[np.argsort(rows[kept])]
            return rows[kept], found[kept, 1:].T

        def figures(of: Mapping[str, "array[float]"]) -> dict[str, Figures]:
            found = {name: placed(flat, 4) for name, flat in of.items()}
            return {name: Figures(rows, *columns) for name, (rows, columns) in found.items()}

        events = [(int(place[row]), event) for row, event in self._events if place[row] >= 0]
        labels = {key: np.unique(place[np.array(rows)]) for key, rows in self._labels.items()}
        series = Series(
            times,
            offsets,
            running,
            _durations(times, running, every, live > 0),
            np.ones(len(times), bool),
            figures(self._counts),
            figures(self._densities),
            {name: _crossed(times, *placed(flat, 5)) for name, flat in self._totals.items()},
            sorted(events, key=lambda pair: pair[0]),
            {key: rows[rows >= 0] for key, rows in labels.items()},
            self._areas,
        )
        series.limits = self._limits(series)
        return series

    def _limits(self, series: Series) -> dict[str, list[tuple[int, Limit | None]]]:
        known_from = self._stated[0][0] if self._stated else self._rows
        limits: dict[str, list[tuple[int, Limit | None]]] = {
            name: [(0, limit)] for name, limit in self._assumed.items()
        }
        limits |= _limits_of_events(series, known_from)
        for name in {*limits, *(name for _, each in self._stated for name in each)}:
            limits.setdefault(name, []).extend((row, each.get(name)) for row, each in self._stated)
        return limits


def _figure(row: int, part: Record, value: str, low: str, high: str) -> tuple[float, ...]:
    if part.get(low) is None or part.get(high) is None:
        return row, part[value], math.nan, math.nan
    return row, part[value], part[low], part[high]


def _order(times: Floats, running: Floats, files: Floats) -> Rows:
    """By the clock. Where a run went on while its clock went back, the rest comes after."""
    went_back = (np.diff(times, prepend=np.nan) < 0) & (np.diff(running, prepend=np.nan) >= 0)
    passes = np.cumsum(went_back & (np.diff(files, prepend=np.nan) == 0))
    _, first, same = np.unique(times, return_index=True, return_inverse=True)
    order = np.lexsort((times, passes))
    return np.extract((files == files[first][same])[order], order)


def _durations(times: Floats, running: Floats, every: Floats, live: NDArray[np.bool_]) -> Floats:
    """A row stands for the time until the next, or for one usual step if a gap follows."""
    steps = np.diff(times, append=np.inf)
    between = steps[(steps > 0) & (steps < np.inf)]
    typical = float(np.quantile(between, 0.5, method="lower")) if len(between) else 1.0
    usual = np.where(np.isnan(every), typical, every)
    runs_on = live & (np.abs(np.diff(running, append=np.nan) - steps) < 2)
    longest = np.maximum(1.5 * usual + 2, SLOWEST_LIVE_STEP * runs_on)
    return np.where((steps >= 0) & (steps <= longest), steps, usual)


def _crossed(times: Floats, rows: Rows, columns: Floats) -> Crossed:
    totals, gap = columns[:3], columns[3] > 0
    steps = np.diff(totals, prepend=0)
    # Totals begin again with each run, and each day of `watch`.
    entered, left, unwatched = np.where((steps < 0).any(axis=0), totals, steps)
    apart = np.diff(times[rows], prepend=np.nan)
    missed = np.divide(
        unwatched, apart, out=np.ones(len(rows)), where=(apart > 0) & (unwatched > 0)
    )
    return Crossed(rows, entered, left, 1 - gap * missed.clip(0, 1))


def _limits_of_events(series: Series, until: int) -> dict[str, list[tuple[int, Limit | None]]]:
    """A file names a limit only when it is passed. It held since its run began."""
    limits: dict[str, list[tuple[int, Limit | None]]] = defaultdict(list)
    known: dict[str, tuple[int, bool, dict[int, float]]] = {}
    starts = np.append(0, series.run_starts)
    for row, event in series.events:
        if row >= until or event.zone is None or not event.threshold or event.reason:
            continue
        level, per_m2 = event.level or 1, bool(event.limit_per_m2)
        last_row, was_per_m2, levels = known.get(event.zone, (-1, not per_m2, {}))
        if was_per_m2 == per_m2 and levels.get(level, event.threshold) == event.threshold:
            since = limits[event.zone].pop()[0]
        else:
            run_start = int(starts[np.searchsorted(starts, row, "right") - 1])
            since, levels = max(run_start, last_row + 1) if last_row >= 0 else 0, {}
        levels[level] = event.threshold
        known[event.zone] = row, per_m2, levels
        limits[event.zone].append((since, Limit(tuple(sorted(levels.values())), per_m2)))
    return dict(limits)
