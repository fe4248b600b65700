"""Connects a batch of counts to the terminal and to the files that were asked for."""

import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from roughcount.analysis.records import Record
from roughcount.cli.console import console, terminal_progress
from roughcount.cli.count_job import CountJob, Records
from roughcount.cli.destinations import check_destinations
from roughcount.errors import RoughcountError
from roughcount.files import is_device, write_text
from roughcount.inputs.discovery import Item, Kind, discover
from roughcount.outputs.heatmaps import MARK
from roughcount.outputs.journal import Journal, open_journal
from roughcount.outputs.result_file import ResultFile
from roughcount.outputs.rows import Layout, describe_event, rows_for
from roughcount.outputs.text import printable, running_time
from roughcount.outputs.time_chart import TimeChart
from roughcount.pipeline.counter import load

if TYPE_CHECKING:
    from roughcount.inputs.zones import Zones

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Destinations:
    format: str
    output: Path | None
    heatmaps: Path | None
    chart: Path | None


@dataclass(frozen=True)
class Means:
    """How the work gets done. None of it changes the records."""

    device: str
    cluster: str | None
    resume: bool


def run(
    paths: list[str],
    model: str | None,
    zones: Path | None,
    to: Destinations,
    means: Means,
    **video: Any,
) -> None:
    counter = load(model, "cpu" if means.cluster else means.device)
    job = CountJob(_read_zones(zones), to.heatmaps, video)
    items = _find(paths)
    inputs = [Path(item.path) for item in items if item.kind in (Kind.PHOTO, Kind.VIDEO)]
    check_destinations([to.output, to.chart], [*inputs, zones, *counter.folder.path.iterdir()])
    has_video = any(item.kind in (Kind.VIDEO, Kind.STREAM) for item in items)
    if not has_video and (to.chart or video["limits"]):
        raise RoughcountError("--chart and --limit need a video or a stream among the inputs.")
    _check_means(means, to, items)
    if not counter.card.calibration.supported:
        console.print("This model had too few photos to calibrate its range, which is a guess.")
    # A service manager stops a stream with this signal, and deserves whole files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    failures = 0
    with ExitStack() as stack:
        # Rows on a terminal are their own progress, and a bar would be drawn over them.
        progress = stack.enter_context(
            terminal_progress(bool(to.output) or not sys.stdout.isatty())
        )
        batch = job.batch(counter, progress)
        count: Callable[[Sequence[Item]], Records] = partial(job.records, batch)
        stdout = sys.stdout
        if means.cluster:
            from roughcount.cli import cluster

            # Ray prints news of its nodes, which must not get among the results.
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.enter_context(cluster.connected(means.cluster, means.device))
            count = partial(cluster.records, job, counter.folder, means.device, progress=progress)
        zonings = [batch.zoning] if batch.zoning else []
        layout = Layout.of(has_video, zonings, bool(video["limits"]), bool(to.heatmaps))
        rows, sinks = rows_for(to.format, layout), _Sinks(stack, to, stdout, batch.every)
        sinks.write(rows.header())
        journal = None
        if to.output and not is_device(to.output) and (means.resume or len(inputs) > 1):
            file = stack.enter_context(open_journal(to.output))
            journal = Journal(file, job.signature(counter.card), items, means.resume)
        for record in _records(stack, count, items, journal):
            sinks.write(rows.row(record))
            sinks.follow(record)
            failures += record.error is not None
    if to.heatmaps and failures < len(items):
        console.print(f"Heat maps are in {to.heatmaps}")
    if failures:
        raise typer.Exit(1)


def _check_means(means: Means, to: Destinations, items: list[Item]) -> None:
    if means.resume and (not to.output or is_device(to.output)):
        raise RoughcountError("--resume needs the --output file of the run to go on with.")
    if means.cluster and any(item.kind is Kind.STREAM for item in items):
        raise RoughcountError("A cluster counts files. Count streams without --cluster.")


def _records(
    stack: ExitStack,
    count: Callable[[Sequence[Item]], Records],
    items: list[Item],
    journal: Journal | None,
) -> Iterator[Record]:
    if journal is None:
        return (record for _, record in stack.enter_context(closing(count(items))))
    pending = journal.pending
    if journal.outdated:
        console.print("The earlier run had another model or other settings, so none is skipped.")
    elif len(pending) < len(items):
        console.print(f"Resuming: {len(items) - len(pending):,} of {len(items):,} are counted.")
    return journal.merged(stack.enter_context(closing(count(pending))))


class _Sinks:
    """The open destinations. `stack` completes each of them, also after Ctrl-C."""

    def __init__(self, stack: ExitStack, to: Destinations, stdout: TextIO, every: float) -> None:
        self._chart = chart = TimeChart(every) if to.chart else None
        self._file = None
        self.write: Callable[[str], None] = partial(print, end="", file=stdout, flush=True)
        if to.heatmaps:
            to.heatmaps.mkdir(parents=True, exist_ok=True)
        if to.output:
            file = self._file = ResultFile(to.output)
            stack.callback(_mention_unfinished, file, to.output)
            self.write = stack.enter_context(file).write
        if chart and (chart_path := to.chart):
            stack.callback(lambda: write_text(chart_path, chart.svg()))

    def follow(self, record: Record) -> None:
        if record.error:
            console.print(printable(record.error), style="red")
        if record.time is None:
            return
        if self._file:
            self._file.publish()
        if self._chart:
            self._chart.add(record)
        for event in record.events:
            when = f"{record.path} at {running_time(record.time)}"
            console.print(printable(f"{when}: {describe_event(event)}"), style="yellow")


def _mention_unfinished(file: ResultFile, output: Path) -> None:
    if file.location.exists() and not file.location.samefile(output):
        console.print(f"{output} is unchanged. The rows of this run are in {file.location}")


def _read_zones(path: Path | None) -> "Zones | None":
    if path is None:
        return None
    from roughcount.inputs.zones import read_zones

    return read_zones(path)


def _find(paths: list[str]) -> list[Item]:
    """The inputs, less the heat maps of earlier runs that lie in a folder among them."""
    skipped: dict[str, list[str]] = defaultdict(list)
    named, items = set(paths), []
    for item in discover(paths, lambda path, reason: skipped[reason].append(str(path))):
        if item.path not in named and Path(item.path).stem.endswith(MARK):
            skipped["heat map"].append(item.path)
        else:
            items.append(item)
    for reason, names in skipped.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        console.print(printable(f"Skipped ({reason}): {', '.join(names[:_NAMES_SHOWN])}{more}"))
    return items
