"""A whole run of `roughcount count`: it is checked, counted, and written where it was asked."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from roughcount.analysis.timeline import SnapshotAlarms
from roughcount.core.events import Event
from roughcount.core.findings import Record
from roughcount.core.text import printable, running_time
from roughcount.counting.folder import BUNDLED_NAME, FAST_NAME
from roughcount.counting.model import Model
from roughcount.errors import InputError, RoughcountError
from roughcount.files import check_writable, is_device, sole_writer, write_text
from roughcount.inputs.clock import photo_clock
from roughcount.inputs.discovery import Item, Kind
from roughcount.outputs.destinations import check_destinations
from roughcount.outputs.result_file import ResultFile
from roughcount.outputs.rows import Columns, Rows, rows_for
from roughcount.pipeline.batch.recorder import Recorder, Records
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.sources import find_items
from roughcount.progress import Progress

_MANY_PHOTOS = 100

_Sink = Callable[[Record], None]


@dataclass(frozen=True)
class Batch:
    paths: Sequence[str]
    recorder: Recorder
    model: str | None = None
    format: str = "table"
    output: Path | None = None
    overwrite: bool = False
    chart: Path | None = None
    protected: Sequence[Path | None] = ()
    """Files that the run reads besides its inputs, and must not write over."""
    device: str = "cpu"
    cluster: str | None = None
    resume: bool = False
    like: Sequence[str] = ()
    unlike: Sequence[str] = ()
    """Boxes in the first photo, as they were typed."""
    save_model: Path | None = None

    def run(self, progress: Progress) -> int:
        """Without an `output`, rows go to standard output. Returns how many inputs failed."""
        settings = self.recorder.settings
        items = find_items(self.paths, progress, by_clock=bool(settings.limits))
        pipeline = self._pipeline(items, progress)
        self._check(items, pipeline)
        for note in settings.zones.notes if settings.zones else ():
            progress.warn(printable(note))
        snapshots, failures = SnapshotAlarms(settings.limits, settings.hold), 0
        with ExitStack() as stack:
            sinks = [self._rows(stack, items, pipeline, progress), *self._chart(stack)]
            for _, record in self._records(stack, items, pipeline, progress):
                if events := snapshots.events(record):
                    record = record | {"events": [event.to_dict() for event in events]}
                for sink in sinks:
                    sink(record)
                _announce(record, progress)
                failures += "error" in record
        if self.recorder.heatmaps and failures < len(items):
            progress.note(f"Heat maps are in {self.recorder.heatmaps}")
        if self.recorder.maps and failures < len(items):
            progress.note(f"Maps are in {self.recorder.maps}")
        return failures

    def _pipeline(self, items: list[Item], progress: Progress) -> Pipeline:
        model = Model.open(self.model, "cpu" if self.cluster else self.device)
        if self.like or self.unlike or self.save_model:
            model = self._from_examples(model, items[0], progress)
        if not model.card.range.supported:
            progress.note("This model had too few photos to calibrate its range, which is a guess.")
        photos = sum(item.kind is Kind.PHOTO for item in items)
        if model.name == BUNDLED_NAME and photos >= _MANY_PHOTOS:
            progress.note(f"This may take a while. --model {FAST_NAME} is quicker, and errs more.")
        return Pipeline(model, self.recorder.settings, progress=progress)

    def _from_examples(self, base: Model, first: Item, progress: Progress) -> Model:
        from roughcount.learning.things.exemplars import from_text
        from roughcount.learning.things.predictor import ExemplarPredictor

        if not self.like:
            raise RoughcountError("--unlike and --save-model need a box from --like.")
        if self.cluster:
            raise RoughcountError("Keep the model with --save-model, and give that to --cluster.")
        exemplars = [from_text(x) for x in self.like] + [from_text(x, False) for x in self.unlike]
        if first.error:
            raise InputError(first.error)
        if first.kind is not Kind.PHOTO:
            raise InputError("The boxes of --like lie in the first input, so it must be a photo.")
        model = ExemplarPredictor(base, first.path).fit(exemplars, progress)
        if self.save_model:
            model.save(self.save_model, overwrite=self.overwrite)
            progress.note(f"The model is in {self.save_model}")
        return model

    def _check(self, items: list[Item], pipeline: Pipeline) -> None:
        files = [Path(item.path) for item in items if item.kind in (Kind.PHOTO, Kind.VIDEO)]
        files += pipeline.model.folder.path.iterdir()
        check_destinations([self.output, self.chart], [*files, *self.protected])
        if self.recorder.heatmaps:
            check_writable(self.recorder.heatmaps, folder=True)
        if self.recorder.maps:
            check_writable(self.recorder.maps, folder=True)
            if not any(map(_is_georeferenced, items)):
                raise RoughcountError("--maps needs a georeferenced TIFF, and no input is one.")
        clocks = (photo_clock(item.path) for item in items if item.kind is Kind.PHOTO)
        timed = self.chart or self.recorder.settings.limits
        if timed and not _has_video(items) and not any(clocks):
            raise RoughcountError(
                "--chart and --limit need a video, a stream, or photos with a date and time in "
                "their EXIF data or their names."
            )
        if self.resume and (not self.output or is_device(self.output)):
            raise RoughcountError("--resume needs the --output file of the run to go on with.")
        if self.cluster and any(item.kind is Kind.STREAM for item in items):
            raise RoughcountError("A cluster counts files. Count streams without --cluster.")

    def _rows(
        self, stack: ExitStack, items: list[Item], pipeline: Pipeline, progress: Progress
    ) -> _Sink:
        recorder, settings = self.recorder, self.recorder.settings
        layout = Columns(
            _has_video(items),
            [settings.zones] if settings.zones else [],
            bool(settings.limits),
            bool(recorder.heatmaps),
            recorder.points,
            bool(recorder.maps),
            bool(pipeline.model.card.subject),
            classes=tuple(pipeline.model.card.classes),
            georeferenced=any(item.path.lower().endswith((".tif", ".tiff")) for item in items),
        )
        rows = rows_for(self.format, layout)
        if self.output is None:
            return _printer(rows, sys.stdout)
        if is_device(self.output):
            device = self.output.open("a", encoding="utf-8", errors="backslashreplace")
            return _printer(rows, stack.enter_context(device))
        stack.enter_context(sole_writer(self.output))
        streams = any(item.kind is Kind.STREAM for item in items)
        file = ResultFile(self.output, rows, progress, overwrite=self.overwrite, streams=streams)
        return stack.enter_context(file).add

    def _chart(self, stack: ExitStack) -> list[_Sink]:
        if not (target := self.chart):
            return []
        from roughcount.outputs.time_chart import TimeChart

        chart = TimeChart(self.recorder.settings.every, self.recorder.settings.start)
        stack.callback(lambda: write_text(target, chart.svg()) if chart else None)
        return [chart.add]

    def _records(
        self, stack: ExitStack, items: list[Item], pipeline: Pipeline, progress: Progress
    ) -> Records:
        count: Callable[[Sequence[Item]], Records] = partial(self.recorder.records, pipeline)
        if self.cluster:
            from roughcount.pipeline.batch import cluster

            # Ray prints news of its nodes, which must not get among the results.
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.enter_context(cluster.connected(self.cluster, self.device))
            count = partial(cluster.records, self.recorder, pipeline, self.device, progress)
        files = sum(item.kind in (Kind.PHOTO, Kind.VIDEO) for item in items)
        if not self.output or is_device(self.output) or not (self.resume or files > 1):
            return stack.enter_context(closing(count(items)))
        from roughcount.pipeline.batch.resume import Resumable, resume_store

        signature = self.recorder.signature(pipeline.model.name, pipeline.model.card)
        store = stack.enter_context(resume_store(self.output))
        run = Resumable(store, items, signature, skip=self.resume)
        return stack.enter_context(closing(run.records(count, progress)))


def _has_video(items: list[Item]) -> bool:
    return any(item.kind in (Kind.VIDEO, Kind.STREAM) for item in items)


def _is_georeferenced(item: Item) -> bool:
    """An unreadable input may be, and will give its own error."""
    from roughcount.inputs.photos.georeference import ground_resolution

    try:
        return bool(item.error or (item.kind is Kind.PHOTO and ground_resolution(item.path)))
    except InputError:
        return True


def _printer(rows: Rows, file: TextIO) -> _Sink:
    # It waits for the first row, so that a command that cannot start prints nothing.
    header = [rows.header()]

    def write(record: Record) -> None:
        print(*header, rows.row(record), sep="", end="", file=file, flush=True)
        header.clear()

    return write


def _announce(record: Record, progress: Progress) -> None:
    if "error" in record:
        progress.warn(printable(record["error"]))
    for event in record.get("events", ()):
        when = f" at {running_time(record['time'])}" if "time" in record else ""
        progress.warn(printable(f"{record['path']}{when}: {Event(**event)}"))
