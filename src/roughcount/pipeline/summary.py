"""`summary`: from stores and result files to each camera's periods, and its report."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import partial
from itertools import pairwise
from pathlib import Path

from roughcount.analysis.alarms import HOLD
from roughcount.analysis.episodes import Alert, Outage, alerts_of, joined, outages_of, replayed
from roughcount.analysis.series import Series, SeriesBuilder
from roughcount.analysis.summary import STEPS, Clock, Period, clock_of, names_in, periods
from roughcount.analysis.tallies import QUARTER, Slot, merged, slots_of
from roughcount.analysis.timeline import camera_of
from roughcount.core.findings import Record
from roughcount.core.limits import PEAK, WHOLE_PICTURE, LimitSource, fitted_limits, read_limits
from roughcount.errors import InputError
from roughcount.outputs.reports.account import Account, Scene
from roughcount.outputs.result_reader import read_results
from roughcount.pipeline.history import History, watched_cameras
from roughcount.pipeline.store import Store, is_store
from roughcount.progress import Progress

_CHART_STEPS = (1, 2, 5, 10, 15, 30, 60, QUARTER, 3600, 6 * 3600, 86_400)
_MOST_CHART_SLOTS = 1000


@dataclass
class _Source:
    """One camera in one store, or in all the result files."""

    rows: Series
    quarters: list[Slot] = field(default_factory=list)
    """Sums of the time that the `rows` do not cover."""
    store: Path | None = None
    all_rows: bool = True

    def slots(self, step: int) -> list[Slot]:
        return [*self.quarters, *slots_of(self.rows, step)]


class Summary:
    """`limits` replace those that the results name, and `zone` the clock that they are on.

    `records` are further results, which are in no file. `since`, `until` and `cameras` choose a
    part of the results.
    """

    def __init__(
        self,
        results: Iterable[Path],
        limits: Mapping[str, LimitSource],
        zone: tzinfo | None,
        progress: Progress,
        records: Iterable[Record] = (),
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        cameras: Sequence[str] = (),
    ) -> None:
        self._zone, self._progress, self._without_clock = zone, progress, 0
        self._builders: dict[str, SeriesBuilder] = defaultdict(lambda: SeriesBuilder(zone))
        self._sources: dict[str, list[_Source]] = defaultdict(list)
        self._window = -math.inf, math.inf
        self._limits = read_limits(limits)
        stores, paths = [], list({each.resolve(): each for each in results}.values())
        for number, path in enumerate(progress.track("Reading", paths)):
            if is_store(path):
                stores.append(path)
            else:
                read_results(path, partial(self._add, path, number))
        for record in records:
            self._add(Path("photos"), len(paths), record)
        for camera, builder in self._builders.items():
            self._sources[camera].append(_Source(builder.series()))
        self._builders.clear()
        for path in stores:
            with Store(path, read_only=True) as store, store.transaction():
                for camera, history in watched_cameras(store).items():
                    rows, quarters = (
                        history.unsummed(*self._window),
                        history.quarters(*self._window),
                    )
                    self._sources[camera].append(_Source(rows, quarters, path, not quarters))
        self._choose(cameras, since, until)
        self._set_limits()

    def periods(self, by: str) -> list[Period]:
        """By "minute", "hour" or "day"."""
        return [row for camera in self._sources for row in self._periods(camera, by)]

    def report(self, by: str = "hour", scene: Scene | None = None) -> str:
        """A page that needs no other file. A `scene` replaces the store's zones and picture."""
        from roughcount.outputs.reports.event import event_html

        if scene and len(self._sources) > 1:
            raise InputError(
                "--zones and --picture are for one camera. Choose it with --camera: "
                f"{', '.join(self._sources)}."
            )
        return event_html([self._account(camera, by, scene) for camera in self._sources], by)

    def _add(self, file: Path, number: int, record: Record) -> None:
        if "clock" in record:
            # Photos that were counted from inside their folder are named after the results.
            self._builders[camera_of(record) or file.stem].add(record, number)
        else:
            self._without_clock += "error" not in record

    def _choose(
        self, cameras: Sequence[str], since: datetime | None, until: datetime | None
    ) -> None:
        advice = "A photo needs a date and time in its EXIF data or name; give a video --start."
        found = {name: slots for name in self._sources if (slots := self._slots(name, QUARTER))}
        if not found:
            raise InputError(f"There is no row with a clock to summarise. {advice}")
        if self._without_clock:
            self._progress.warn(
                f"Rows without a clock are left out: {self._without_clock:,}. {advice}"
            )
        for name in set(cameras) - set(found):
            raise InputError(f"There is no camera {name!r}. Choose from: {', '.join(found)}.")
        self._sources = {name: self._sources[name] for name in cameras or found}
        if not (since or until):
            return
        slots = [slot for name in self._sources for slot in found[name]]
        clock = clock_of(slots, self._zone)
        first, last = min(each.first for each in slots), max(each.last for each in slots)
        self._window = start, end = (
            _unix_time(since, clock) if since else -math.inf,
            _unix_time(until, clock) if until else math.inf,
        )
        for camera, sources in self._sources.items():
            for source in sources:
                source.rows.used &= (source.rows.times >= start) & (source.rows.times < end)
                source.quarters = [x for x in source.quarters if start <= x.start < end]
            if any(math.isfinite(edge) and edge % QUARTER for edge in self._window):
                self._read_all_rows(camera)
        self._sources = {n: each for n, each in self._sources.items() if self._slots(n, QUARTER)}
        if not self._sources:
            raise InputError(
                f"There is no row in that time. They run from {clock(first):%Y-%m-%d %H:%M} to "
                f"{clock(last):%Y-%m-%d %H:%M %Z}."
            )

    def _set_limits(self) -> None:
        if not self._limits:
            return
        for camera in self._sources:
            self._read_all_rows(camera)
        sources = [source for each in self._sources.values() for source in each]
        counted = {name for each in sources for name in each.rows.counts} - {WHOLE_PICTURE}
        counted |= set(names_in(slot for each in sources for slot in each.quarters))
        dense = {name for each in sources for name in each.rows.densities}
        has_peak = PEAK in dense and all(PEAK not in each.rows.counts for each in sources)
        own = {WHOLE_PICTURE, *[PEAK] * has_peak}
        zones = {name.removesuffix(" (zone)"): name in dense for name in sorted(counted - own)}
        self._limits = fitted_limits(self._limits, zones, has_peak)
        for source in sources:
            source.rows.limits |= {name: [(0, limit)] for name, limit in self._limits.items()}
            for slot in source.quarters:
                for name in self._limits.keys() & slot.tallies.keys():
                    slot.tallies[name] = replace(
                        slot.tallies[name], limits=(), seconds_over=None, seconds_over_2=None
                    )

    def _read_all_rows(self, camera: str) -> None:
        """In place of the store's quarters, as far as it still has them."""
        for source in self._sources[camera]:
            if source.all_rows:
                continue
            with _history(source, camera) as history:
                source.rows, source.all_rows = history.rows(*self._window), True
                source.quarters = [x for x in source.quarters if x.start < history.thinned_to]
            if source.quarters:
                until = clock_of(source.quarters, self._zone)(history.thinned_to)
                self._progress.warn(
                    f"{camera}: before {until:%Y-%m-%d %H:%M}, keep_days has left only sums by the "
                    "quarter of an hour. They give no minutes, and no time over another limit."
                )

    def _slots(self, camera: str, step: int) -> list[Slot]:
        """Of two sources that saw the same time, as a store and its backup do, the fuller."""
        found = [source.slots(step) for source in self._sources[camera]]
        if len(found) == 1:
            return found[0]
        taken: dict[float, list[Slot]] = defaultdict(list)
        slots = [slot for own in found for slot in merged(own, step)]
        for slot in sorted(slots, key=lambda each: each.first - each.last):
            if all(
                min(x.last, slot.last) - max(x.first, slot.first) < 1 for x in taken[slot.start]
            ):
                taken[slot.start].append(slot)
        return [slot for start in sorted(taken) for slot in taken[start]]

    def _periods(self, camera: str, by: str) -> list[Period]:
        if STEPS[by] < QUARTER:
            self._read_all_rows(camera)
        slots = self._slots(camera, STEPS[by])
        if STEPS[by] < QUARTER:
            thinned = {x.start for source in self._sources[camera] for x in source.quarters}
            slots = [slot for slot in slots if slot.start not in thinned]
        return periods(camera, slots, by, clock_of(slots, self._zone))

    def _account(self, camera: str, by: str, scene: Scene | None) -> Account:
        quarters = self._slots(camera, QUARTER)
        since, until = self._window
        start = since if since > -math.inf else min(each.first for each in quarters)
        end = until if until < math.inf else max(each.last for each in quarters)
        fitting = (each for each in _CHART_STEPS if (end - start) / each <= _MOST_CHART_SLOTS)
        if (step := next(fitting, _CHART_STEPS[-1])) < QUARTER:
            self._read_all_rows(camera)
        slots = merged(self._slots(camera, step) if step < QUARTER else quarters, step)
        [whole], clock = merged(slots), clock_of(quarters, self._zone)
        account = Account(
            self._public_name(camera),
            clock,
            start,
            end,
            whole,
            self._periods(camera, by),
            slots,
            step,
        )
        account.hours = account.periods if by == "hour" else self._periods(camera, "hour")
        alerts, outages, covered = [], [], [(-math.inf, start), (end, math.inf)]
        for source in self._sources[camera]:
            if own := source.slots(QUARTER):
                covered.append((min(x.first for x in own), max(x.last for x in own)))
                raised, unseen = self._episodes(camera, source, account)
                alerts += raised
                outages += unseen
        once = {(x.name, x.threshold, x.raised): x for x in sorted(alerts, key=lambda x: x.length)}
        inside = (x for x in once.values() if x.began < end and (x.cleared or x.ended) > start)
        account.alerts = sorted(inside, key=lambda each: (each.began, each.level or 0))
        account.outages = _outages_within(outages, covered, start, end)
        if scene:
            kept = account.scenes[-1] if account.scenes else Scene()
            account.scenes = [Scene(scene.zones or kept.zones, scene.picture or kept.picture)]
        return account

    def _public_name(self, camera: str) -> str:
        """A report is passed on, so it leaves out the folders that a video or photos lay in."""
        name = Path(camera).name
        if "://" in camera or any(source.store for source in self._sources[camera]):
            return camera
        return name if name and sum(Path(x).name == name for x in self._sources) == 1 else camera

    def _episodes(
        self, camera: str, source: _Source, account: Account
    ) -> tuple[list[Alert], list[Outage]]:
        """It also gives the `account` the settings and scenes of the store's runs."""
        if source.store is None:
            everything = replace(source.rows, used=source.rows.used | True)
            alerts, outages = alerts_of(everything), list(outages_of(everything))
        else:
            with _history(source, camera) as history:
                alerts, outages = history.episodes()
                runs = [(after, run) for after, run in history.runs if "since" in run]
                for (after, run), (_, later) in pairwise([*runs, (0, {"since": math.inf})]):
                    if run["since"] < account.end and later["since"] > account.start:
                        account.add_run(run, history.picture(after))
        hold = account.runs[-1]["hold"] if account.runs else HOLD
        for name, limit in self._limits.items():
            real = [x for x in alerts if (x.name, x.per_m2) == (name, limit.per_m2)]
            alerts += [
                each
                for each in replayed(source.rows, name, limit, hold)
                if not any(x.threshold == each.threshold and x.overlaps(each) for x in real)
            ]
        return alerts, outages


@contextmanager
def _history(source: _Source, camera: str) -> Iterator[History]:
    assert source.store
    with Store(source.store, read_only=True) as store, store.transaction():
        yield History(store, camera, store.states()[camera])


def _unix_time(time: datetime, clock: Clock) -> float:
    """One without an offset is on the rows' clock."""
    if time.tzinfo is None:
        # The offset is that of the time itself, which a first guess comes near enough to.
        guess = time.replace(tzinfo=clock(time.timestamp()).tzinfo)
        time = time.replace(tzinfo=clock(guess.timestamp()).tzinfo)
    return time.timestamp()


def _outages_within(
    outages: list[Outage], covered: list[tuple[float, float]], start: float, end: float
) -> list[Outage]:
    """With the time that no source covers, unless one of them says why."""
    found = joined(
        replace(each, start=max(each.start, start), end=min(each.end, end))
        for each in outages
        if (each.start < end and each.end > start) or start <= each.start == each.end <= end
    )
    reached = -math.inf
    for first, last in sorted([*covered, *((x.start, x.end) for x in found if not x.lines_only)]):
        if first - reached >= 1 and reached > -math.inf:
            found.append(Outage(reached, first, "No rows"))
        reached = max(reached, last)
    return sorted(found, key=lambda each: each.start)
