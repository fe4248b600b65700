"""`summary`: from stores and result files to each camera's quarters of an hour."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from roughcount.analysis.summary import Period, periods
from roughcount.analysis.tallies import CameraRows, Quarter, Tally
from roughcount.analysis.timeline import camera_of
from roughcount.core.findings import Record
from roughcount.core.limits import fitted_limits, read_limits
from roughcount.errors import InputError
from roughcount.outputs.result_reader import read_results
from roughcount.pipeline.store import Store, is_store
from roughcount.progress import Progress


class Summary:
    """`limits` replace those that the results name, and `zone` the clock that they are on.

    `records` are further results, which are in no file.
    """

    def __init__(
        self,
        results: Iterable[Path],
        limits: Mapping[str, Any],
        zone: tzinfo | None,
        progress: Progress,
        records: Iterable[Record] = (),
    ) -> None:
        limits = {name: each.levels[0] for name, each in read_limits(limits).items()}
        self._zone, self._without_clock = zone, 0
        self._rows: dict[str, CameraRows] = defaultdict(lambda: CameraRows(zone))
        self._quarters: dict[str, list[Quarter]] = defaultdict(list)
        for path in progress.track(
            "Reading", list({each.resolve(): each for each in results}.values())
        ):
            if not is_store(path):
                read_results(path, partial(self._add, path))
                continue
            with Store(path, read_only=True) as store:
                for camera, state in store.states().items():
                    if "every" in state:
                        self._quarters[camera] += _stored_quarters(store, camera, state, limits)
        for record in records:
            self._add(Path("photos"), record)
        for camera, rows in self._rows.items():
            self._quarters[camera] += rows.quarters(limits)
        self._check(limits, progress)

    def periods(self, by: str) -> list[Period]:
        cameras = self._quarters.items()
        return [row for name, found in cameras for row in periods(name, found, by, self._zone)]

    def _add(self, file: Path, record: Record) -> None:
        if "clock" in record:
            # Photos that were counted from inside their folder are named after the results.
            self._rows[camera_of(record) or file.stem].add(record)
        else:
            self._without_clock += "error" not in record

    def _check(self, limits: Mapping[str, float], progress: Progress) -> None:
        advice = "A photo needs a date and time in its EXIF data or name; give a video --start."
        if not any(self._quarters.values()):
            raise InputError(f"There is no row with a clock to summarise. {advice}")
        if self._without_clock:
            progress.warn(f"Rows without a clock are left out: {self._without_clock:,}. {advice}")
        names = {
            name for found in self._quarters.values() for each in found for name in each.tallies
        }
        fitted_limits(read_limits(limits), dict.fromkeys(sorted(filter(None, names)), True), False)


def unrolled_quarters(store: Store, camera: str, state: Mapping[str, Any]) -> list[Quarter]:
    """A watched camera's quarters that the store does not hold added up yet."""
    rows, since = CameraRows(), state.get("rolled_up_to", -math.inf)
    for record in store.records(camera, since):
        rows.add(record)
    return [each for each in rows.quarters(state["limits"], state["every"]) if each.start >= since]


def roll_up(store: Store, camera: str, state: dict[str, Any], until: int) -> None:
    """Keep the finished quarters added up, so that a summary need not read a month of rows."""
    for quarter in unrolled_quarters(store, camera, state):
        if quarter.start < until:
            tallies = [[name, asdict(tally)] for name, tally in quarter.tallies.items()]
            store.add_quarter(camera, quarter.start, {"offset": quarter.offset, "tallies": tallies})
    state["rolled_up_to"] = until


def _stored_quarters(
    store: Store, camera: str, state: dict[str, Any], limits: Mapping[str, float]
) -> list[Quarter]:
    if limits:  # Time over another limit needs every row again.
        return unrolled_quarters(
            store, camera, {"every": state["every"], "limits": state["limits"] | dict(limits)}
        )
    rolled = [
        Quarter(start, each["offset"], {name: Tally(**tally) for name, tally in each["tallies"]})
        for start, each in store.quarters(camera)
        # A running `watch` may have added one since the state was read.
        if start < state["rolled_up_to"]
    ]
    return rolled + unrolled_quarters(store, camera, state)
