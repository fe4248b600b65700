"""One camera's rows, added up by the quarter of an hour, from which any hour or day is built."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from roughcount.core.events import WHOLE_PICTURE
from roughcount.core.findings import Record, parts

QUARTER = 900
"""In seconds. Every time zone's hours begin on one."""


@dataclass
class Tally:
    """What one zone or line saw. `None` is what was not measured."""

    seen: float = 0.0
    person_seconds: float | None = None
    peak: tuple[float, float] | None = None
    """The count, and its Unix time."""
    seconds_over: float | None = None
    entered: float | None = None
    left: float | None = None

    def add(self, other: "Tally") -> None:
        for name in ("seen", "person_seconds", "seconds_over", "entered", "left"):
            if (value := getattr(other, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0.0) + value)
        if other.peak and (not self.peak or other.peak[0] > self.peak[0]):
            self.peak = other.peak


@dataclass
class Quarter:
    start: int
    """In Unix time."""
    offset: float | None
    """Seconds by which the rows' clock was ahead of UTC, if it said."""
    tallies: dict[str | None, Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By zone or line, with the whole picture under `None`."""


class CameraRows:
    """Collects the records of one camera. A clock without an offset is read in `zone`."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self._zone = zone
        self._times, self._offsets = array("d"), array("d")
        # Flat runs of (row, count) and (row, in, out), since a month has millions.
        self._counts: dict[str | None, array[float]] = defaultdict(lambda: array("d"))
        self._totals: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._limits: dict[str, float] = {}

    def add(self, record: Record) -> None:
        row, clock = len(self._times), datetime.fromisoformat(record["clock"])
        offset = clock.utcoffset()
        time = (
            self._unix_time(clock, record.get("time", 0)) if offset is None else clock.timestamp()
        )
        self._times.append(time)
        self._offsets.append(np.nan if offset is None else offset.total_seconds())
        if not (record.get("blackout") or record.get("frozen")):
            for zone, part in parts(record).items():
                self._counts[zone].extend((row, part["count"]))
        for line, totals in record.get("lines", {}).items():
            self._totals[line].extend((row, totals["in"], totals["out"]))
        for event in record.get("events", ()):
            if event.get("limit"):
                self._limits[event["zone"]] = event["limit"]

    def quarters(self, limits: Mapping[str, float], every: float | None = None) -> list[Quarter]:
        """`limits` are added to those that events name. `every` is the usual step between rows."""
        times = np.array(self._times)
        starts, first, slots = np.unique(times // QUARTER, return_index=True, return_inverse=True)
        quarters = [
            Quarter(QUARTER * int(start), None if np.isnan(offset) else float(offset))
            for start, offset in zip(starts, np.array(self._offsets)[first], strict=True)
        ]
        seconds, limits = _durations(times, every), {**self._limits, **limits}

        def put(name: str | None, rows: NDArray[np.intp], **values: NDArray[np.float64]) -> None:
            for measure, each in values.items():
                sums = np.bincount(slots[rows], each)
                for slot in np.unique(slots[rows]):
                    setattr(quarters[slot].tallies[name], measure, float(sums[slot]))

        for zone, flat in self._counts.items():
            rows, [counts] = _in_order(flat, 2, times)
            put(zone, rows, seen=seconds[rows], person_seconds=seconds[rows] * counts)
            if zone != WHOLE_PICTURE and (limit := limits.get(zone or WHOLE_PICTURE)):
                put(zone, rows, seconds_over=seconds[rows] * (counts > limit))
            highest_first = np.argsort(-counts, kind="stable")
            for peak in highest_first[np.unique(slots[rows][highest_first], return_index=True)[1]]:
                tally = quarters[slots[rows[peak]]].tallies[zone]
                tally.peak = float(counts[peak]), float(times[rows[peak]])
        shown = np.zeros(len(times))
        shown[np.array(self._counts.get(None, ()), np.intp)[::2]] = 1
        for line, flat in self._totals.items():
            rows, totals = _in_order(flat, 3, times)
            steps = np.diff(totals, prepend=0)
            # Totals begin again with each run, and each day of `watch`.
            entered, left = np.where((steps < 0).any(axis=0), totals, steps)
            put(line, rows, entered=entered, left=left)
            if line not in self._counts:
                put(line, rows, seen=(seconds * shown)[rows])
        return quarters

    def _unix_time(self, clock: datetime, into_video: float) -> float:
        # A video's clock runs straight on from its start, through any change of the clocks.
        start = (clock - timedelta(seconds=into_video)).replace(tzinfo=self._zone)
        time = start.timestamp() + into_video
        if self._times and time <= self._times[-1]:
            # On the night when clocks go back, this is the second time round.
            again = start.replace(fold=1).timestamp() + into_video
            return max(time, again)
        return time


def _durations(times: NDArray[np.float64], every: float | None) -> NDArray[np.float64]:
    """A row stands for the time until the next, or for one usual step if a gap follows."""
    order = np.argsort(times, kind="stable")
    steps = np.diff(times[order], append=np.inf)
    between = steps[(steps > 0) & (steps < np.inf)]
    usual = every or (float(np.quantile(between, 0.5, method="lower")) if len(between) else 1.0)
    durations = np.empty(len(times))
    durations[order] = np.where(steps <= 1.5 * usual + 2, steps, usual)
    return durations


def _in_order(
    flat: "array[float]", width: int, times: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Row numbers, and the columns of values beside them, in the order of their times."""
    table = np.array(flat).reshape(-1, width)
    table = table[np.argsort(times[table[:, 0].astype(np.intp)], kind="stable")]
    return table[:, 0].astype(np.intp), table[:, 1:].T
