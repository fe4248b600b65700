"""Counts what is waiting, one picture at a time, so that memory does not grow with the queue."""

from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from roughcount.core.estimate import Estimate
from roughcount.core.text import running_time
from roughcount.errors import RoughcountError, ScaleError
from roughcount.inputs.discovery import Item
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.file_state import FileState
from roughcount.project.models import Models
from roughcount.project.pictures import Pictures
from roughcount.project.tasks import Cancelled, Task, TaskRunner, explained

MOST_ROWS = 10_000


class CountingQueue:
    """A video gives way between two frames to any photo that is waiting."""

    def __init__(
        self,
        catalogue: Catalogue,
        tasks: TaskRunner,
        models: Models,
        drawings: Drawings,
        pictures: Pictures,
    ) -> None:
        self._catalogue, self._models = catalogue, models
        self._drawings, self._pictures = drawings, pictures
        self._begun: dict[str, tuple[FileState, Generator[None, None, None]]] = {}
        self._progress: dict[str, Task] = {}
        self._task = Task(catalogue.changed)
        catalogue.put(*(each.afresh() for each in catalogue.kept() if each.state == "counting"))
        tasks.start("counting", self._work)

    def fraction(self, file: FileState) -> float | None:
        progress = self._progress.get(file.run)
        return progress.fraction if progress else None

    def stop(self, files: Iterable[FileState]) -> None:
        """Keep what is counted so far, with word that it is not all."""

        def stopped(file: FileState) -> FileState:
            if not (file.rows and file.is_video):
                return file.but(state="done" if file.rows else "offered")
            last = self._catalogue.estimate(file, file.rows - 1)
            error = f"{file.title}: stopped at {running_time(last.time or 0)}"
            return file.but(state="done", error=error)

        with self._catalogue.lock:
            keys = {each.id for each in files}
            self._catalogue.put(*(stopped(x) for x in self._catalogue.pending() if x.id in keys))

    def let_go(self, file: FileState) -> None:
        """Wait until a file that is no longer wanted is closed, and nothing more is drawn of it."""
        with self._catalogue.lock:
            self._catalogue.lock.wait_for(lambda: self._closed or file.run not in self._begun)

    @property
    def _closed(self) -> bool:
        return self._task.cancelled

    def _work(self, task: Task) -> None:
        self._task, task.on_cancel, lock = task, self._catalogue.changed, self._catalogue.lock
        while not self._closed or self._begun:
            with lock:
                unwanted = [file for file, _ in self._begun.values() if not self._now(file)]
                file = min(self._catalogue.pending(), key=self._rank, default=None)
                if not unwanted and (file is None or self._closed):
                    lock.wait_for(lambda: self._closed or self._catalogue.pending())
                    continue
                if not unwanted and file and file.run not in self._begun:
                    self._begun[file.run] = file, self._steps(file)
            for each in unwanted:
                self._end(each)
            if file and not unwanted:
                self._step(file)

    def _rank(self, file: FileState) -> tuple[object, ...]:
        """The photo asked for last is the one being looked at. Videos take turns as they came."""
        if file.is_video:
            return 2 - file.is_sent, file.run not in self._begun, file.asked
        return 0, not file.is_sent, file.asked if file.is_sent else -file.asked

    def _step(self, file: FileState) -> None:
        try:
            next(self._begun[file.run][1])
            return
        except (StopIteration, Cancelled):
            problem, needs_scale = None, False
        except ScaleError as error:
            problem, needs_scale = str(error) if file.is_sent else error.cause, True
        except Exception as error:  # One file must not end all counting.
            problem, needs_scale = explained(error), False
        if file.is_sent:
            with suppress(OSError):
                self._catalogue.home.path(file.name).unlink()
        with self._catalogue.lock:
            if now := self._now(file):
                done = now.but(
                    state="done",
                    error=problem and self._titled(file, problem),
                    needs_scale=needs_scale,
                )
                try:
                    self._catalogue.put(done)
                except RoughcountError as error:
                    self._catalogue.show(done.but(error=str(error)))
        self._end(file)

    def _end(self, file: FileState) -> None:
        self._begun[file.run][1].close()
        with self._catalogue.lock:
            del self._begun[file.run]
            self._progress.pop(file.run, None)
            self._catalogue.changed()

    def _steps(self, file: FileState) -> Generator[None, None, None]:
        with self._catalogue.lock:
            file = self._wanted(file).but(state="counting")
            model, zones = self._models.current, self._drawings.for_counting(file)
            self._catalogue.put(file)
        settings = Settings(zones, file.interval, scale=file.scale, zone_later=True)
        self._progress[file.run] = progress = Task(partial(self._report, file))
        pipeline = Pipeline(model, settings, progress=progress)
        item = Item(str(self._catalogue.path(file)), file.kind)
        with closing(pipeline.one(item)) as estimates:
            for row, estimate in enumerate(estimates):
                if row == MOST_ROWS:
                    raise RoughcountError(f"{file.title}: stopped after {MOST_ROWS:,} counts")
                self._keep(file, row, estimate)
                if file.is_video:
                    yield

    def _keep(self, file: FileState, row: int, estimate: Estimate) -> None:
        taken = estimate.map.cells.nbytes
        if estimate.picture and (row or file.is_sent):
            taken += self._pictures.keep(file, row, estimate.picture())
        with self._catalogue.lock:
            now = self._wanted(file)
            taken += now.kept_bytes if row else 0
            now = now.but(rows=row + 1, size=now.size or estimate.map.size, kept_bytes=taken)
            self._catalogue.put(now, latest=replace(estimate, path=file.title))

    def _report(self, file: FileState) -> None:
        self._wanted(file)
        self._catalogue.changed()

    def _now(self, file: FileState) -> FileState | None:
        """The file as it is by now, if this attempt at it is still wanted."""
        now = self._catalogue.find(file.id)
        return now if now and now.run == file.run and now.is_pending and not self._closed else None

    def _wanted(self, file: FileState) -> FileState:
        if now := self._now(file):
            return now
        raise Cancelled

    def _titled(self, file: FileState, message: str) -> str:
        return message.replace(str(self._catalogue.home.path(file.name)), file.title)
