"""Counts what is waiting, one picture at a time, so that memory does not grow with the queue."""

import logging
import threading
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from roughcount.core.estimate import Estimate
from roughcount.core.text import running_time
from roughcount.errors import RoughcountError
from roughcount.inputs.discovery import Item
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings
from roughcount.project.catalogue import Catalogue, afresh
from roughcount.project.drawings import Drawings
from roughcount.project.entry import Entry
from roughcount.project.models import Models
from roughcount.project.pictures import Pictures
from roughcount.project.relay import Abandoned, Relay

MOST_ROWS = 10_000


class Worker:
    """A video gives way between two frames to any photo that is waiting."""

    def __init__(
        self, catalogue: Catalogue, models: Models, drawings: Drawings, pictures: Pictures
    ) -> None:
        self._catalogue, self._models = catalogue, models
        self._drawings, self._pictures = drawings, pictures
        self._begun: dict[str, tuple[Entry, Generator[None, None, None]]] = {}
        self._fractions: dict[str, float] = {}
        self._closed = False
        catalogue.put(*(afresh(each) for each in catalogue.kept() if each.state == "counting"))
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._catalogue.changed()
        self._thread.join()

    def fraction(self, entry: Entry) -> float | None:
        return self._fractions.get(entry.run)

    def stop(self, entries: Iterable[Entry]) -> None:
        """Keep what is counted so far, with word that it is not all."""

        def stopped(entry: Entry) -> Entry:
            if not (entry.rows and entry.is_video):
                return entry.but(state="done" if entry.rows else "offered")
            last = self._catalogue.store.estimate(entry.name, entry.rows - 1)
            error = f"{entry.title}: stopped at {running_time(last.time or 0)}"
            return entry.but(state="done", error=error)

        with self._catalogue.lock:
            keys = {each.id for each in entries}
            self._catalogue.put(*(stopped(x) for x in self._catalogue.pending() if x.id in keys))

    def let_go(self, entry: Entry) -> None:
        """Wait until a file that is no longer wanted is closed, and nothing more is drawn of it."""
        with self._catalogue.lock:
            self._catalogue.lock.wait_for(lambda: self._closed or entry.run not in self._begun)

    def _work(self) -> None:
        lock = self._catalogue.lock
        while not self._closed or self._begun:
            with lock:
                unwanted = [entry for entry, _ in self._begun.values() if not self._now(entry)]
                entry = min(self._catalogue.pending(), key=self._rank, default=None)
                if not unwanted and (entry is None or self._closed):
                    lock.wait_for(lambda: self._closed or self._catalogue.pending())
                    continue
                if not unwanted and entry and entry.run not in self._begun:
                    self._begun[entry.run] = entry, self._steps(entry)
            for each in unwanted:
                self._end(each)
            if entry and not unwanted:
                self._step(entry)

    def _rank(self, entry: Entry) -> tuple[object, ...]:
        """The photo asked for last is the one being looked at. Videos take turns as they came."""
        if entry.is_video:
            return 2 - entry.is_sent, entry.run not in self._begun, entry.asked
        return 0, not entry.is_sent, entry.asked if entry.is_sent else -entry.asked

    def _step(self, entry: Entry) -> None:
        try:
            next(self._begun[entry.run][1])
            return
        except (StopIteration, Abandoned):
            problem = None
        except (RoughcountError, OSError) as error:
            problem = str(error)
        except Exception as error:  # One file must not end all counting.
            logging.getLogger(__name__).exception("Counting %s failed", entry.name)
            problem = f"{entry.title}: counting failed ({error!r})"
        if entry.is_sent:
            with suppress(OSError):
                self._catalogue.home.path(entry.name).unlink()
        with self._catalogue.lock:
            if now := self._now(entry):
                done = now.but(state="done", error=problem and self._titled(entry, problem))
                try:
                    self._catalogue.put(done)
                except RoughcountError as error:
                    self._catalogue.show(done.but(error=str(error)))
        self._end(entry)

    def _end(self, entry: Entry) -> None:
        self._begun[entry.run][1].close()
        with self._catalogue.lock:
            del self._begun[entry.run]
            self._fractions.pop(entry.run, None)
            self._catalogue.changed()

    def _steps(self, entry: Entry) -> Generator[None, None, None]:
        with self._catalogue.lock:
            entry = self._wanted(entry).but(state="counting")
            model, zones = self._models.current, self._drawings.for_counting(entry)
            self._catalogue.put(entry)
        settings = Settings(zones, entry.interval, scale=entry.scale, zone_later=True)
        pipeline = Pipeline(model, settings, progress=Relay(partial(self._report, entry)))
        item = Item(str(self._catalogue.path(entry)), entry.kind)
        with closing(pipeline.run([item])) as estimates:
            for row, (_, estimate) in enumerate(estimates):
                if estimate.error or row == MOST_ROWS:
                    too_long = f"{entry.title}: stopped after {MOST_ROWS:,} counts"
                    raise RoughcountError(estimate.error or too_long)
                self._keep(entry, row, estimate)
                if entry.is_video:
                    yield

    def _keep(self, entry: Entry, row: int, estimate: Estimate) -> None:
        taken = estimate.map.cells.nbytes
        if estimate.picture and (row or entry.is_sent):
            taken += self._pictures.keep(entry, row, estimate.picture())
        with self._catalogue.lock:
            now = self._wanted(entry)
            taken += now.kept_bytes if row else 0
            now = now.but(rows=row + 1, size=now.size or estimate.map.size, kept_bytes=taken)
            self._catalogue.put(now, latest=replace(estimate, path=entry.title))

    def _report(self, entry: Entry, stage: str, fraction: float) -> None:
        self._wanted(entry)
        self._fractions[entry.run] = fraction
        self._catalogue.changed()

    def _now(self, entry: Entry) -> Entry | None:
        """The entry as it is by now, if this attempt at it is still wanted."""
        now = self._catalogue.find(entry.id)
        return now if now and now.run == entry.run and now.is_pending and not self._closed else None

    def _wanted(self, entry: Entry) -> Entry:
        if now := self._now(entry):
            return now
        raise Abandoned

    def _titled(self, entry: Entry, message: str) -> str:
        return message.replace(str(self._catalogue.home.path(entry.name)), entry.title)
