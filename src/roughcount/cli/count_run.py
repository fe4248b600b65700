"""Connects a batch of counts to the terminal and to the files that were asked for."""

import signal
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from roughcount.cli.console import console, terminal_progress
from roughcount.cli.destinations import check_destinations
from roughcount.counting.batch import Batch
from roughcount.counting.counter import load
from roughcount.counting.records import Record
from roughcount.errors import RoughcountError
from roughcount.files import write_text
from roughcount.inputs.discovery import Item, Kind, discover
from roughcount.outputs.heatmap_folder import HeatmapFolder
from roughcount.outputs.heatmaps import MARK
from roughcount.outputs.result_file import ResultFile
from roughcount.outputs.rows import Layout, describe_event, rows_for
from roughcount.outputs.text import printable, running_time
from roughcount.outputs.time_chart import TimeChart

if TYPE_CHECKING:
    from roughcount.counting.zoning import Zoning

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Destinations:
    format: str
    output: Path | None
    heatmaps: Path | None
    chart: Path | None


def run(
    paths: list[str], model: str | None, zones: Path | None, to: Destinations, **video: Any
) -> None:
    counter, zoning = load(model), _zoning(zones)
    items = _find(paths)
    inputs = [Path(item.path) for item in items if item.kind in (Kind.PHOTO, Kind.VIDEO)]
    check_destinations([to.output, to.chart], [*inputs, zones, *counter.folder.path.iterdir()])
    has_video = any(item.kind in (Kind.VIDEO, Kind.STREAM) for item in items)
    if not has_video and (to.chart or video["limits"]):
        raise RoughcountError("--chart and --limit need a video or a stream among the inputs.")
    if not counter.card.calibration.supported:
        console.print("This model had too few photos to calibrate its range, which is a guess.")
    rows = rows_for(
        to.format,
        Layout.of(has_video, [zoning] if zoning else [], bool(video["limits"]), bool(to.heatmaps)),
    )
    # A service manager stops a stream with this signal, and deserves whole files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    failures = 0
    with ExitStack() as stack:
        # Rows on a terminal are their own progress, and a bar would be drawn over them.
        progress = stack.enter_context(
            terminal_progress(bool(to.output) or not sys.stdout.isatty())
        )
        batch = Batch(counter, zoning, progress=progress, **video)
        sinks = _Sinks(stack, to, batch)
        sinks.write(rows.header())
        for item, record, frame in stack.enter_context(closing(batch.run(items))):
            if sinks.heatmaps:
                record = sinks.heatmaps.add(item, record, frame)
            sinks.write(rows.row(record))
            sinks.follow(record)
            failures += record.error is not None
    if to.heatmaps and failures < len(items):
        console.print(f"Heat maps are in {to.heatmaps}")
    if failures:
        raise typer.Exit(1)


class _Sinks:
    """The open destinations. `stack` completes each of them, also after Ctrl-C."""

    def __init__(self, stack: ExitStack, to: Destinations, batch: Batch) -> None:
        self.heatmaps = None
        self._chart = chart = TimeChart(batch.every) if to.chart else None
        self._file = None
        self.write: Callable[[str], None] = lambda text: print(text, end="", flush=True)
        if to.heatmaps:
            zones = batch.zoning.zones if batch.zoning else None
            self.heatmaps = stack.enter_context(
                closing(HeatmapFolder(to.heatmaps, zones, batch.every))
            )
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


def _zoning(path: Path | None) -> "Zoning | None":
    if path is None:
        return None
    from roughcount.counting.zoning import Zoning
    from roughcount.inputs.zones import read_zones

    return Zoning(read_zones(path))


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
