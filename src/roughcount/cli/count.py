"""`roughcount count`: its options. The work is in `pipeline.job`, which loads when it runs."""

import math
import signal
import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import terminal_progress
from roughcount.cli.options import (
    Blur,
    Device,
    Overwrite,
    Processor,
    Scale,
    option,
    scale_from,
)

_VIDEO = "Video and snapshots"
_THINGS = "Other things than people"
_LARGE = "Large archives"


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


_FORMAT_OF_SUFFIX = {".csv": Format.CSV, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL}


def count(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Photos, videos, folders (searched recursively) or stream addresses.",
            show_default=False,
        ),
    ],
    model: Annotated[
        str | None,
        option(
            '"bundled" (the default), "fast", or a model folder that `train` wrote.',
            None,
            "--model",
            metavar="MODEL",
        ),
    ] = None,
    result_format: Annotated[
        Format | None,
        option("A table, unless --output ends in .csv or .jsonl.", None, "--format"),
    ] = None,
    output: Annotated[Path | None, option("Write the results here.", metavar="FILE")] = None,
    overwrite: Overwrite = False,
    heatmaps: Annotated[
        Path | None, option("Draw where the people stand, for each input.", metavar="DIR")
    ] = None,
    blur: Blur = False,
    maps: Annotated[
        Path | None,
        option("Write each GeoTIFF's density as GeoTIFF, and its marks as GeoJSON.", metavar="DIR"),
    ] = None,
    points: Annotated[
        bool, option("Add a mark for each person to CSV or JSON Lines.", None, "--points")
    ] = False,
    zones: Annotated[
        Path | None,
        option("Also count in the polygons of this JSON or GeoJSON file.", metavar="FILE"),
    ] = None,
    scale: Scale = None,
    like: Annotated[
        list[str] | None,
        option(
            "Count things like the one in this box of the first photo: left, top, width, height. "
            "Give about three. CLASS=X,Y,W,H names its class.",
            _THINGS,
            metavar="X,Y,W,H",
        ),
    ] = None,
    unlike: Annotated[
        list[str] | None, option("Do not count things like this.", _THINGS, metavar="X,Y,W,H")
    ] = None,
    save_model: Annotated[
        Path | None, option("Keep what --like taught, for --model.", _THINGS, metavar="DIR")
    ] = None,
    every: Annotated[
        float, option("Count a frame this often. The default is 1.", _VIDEO, metavar="SECONDS")
    ] = 1.0,
    duration: Annotated[
        float, option("Stop after this much of each video.", _VIDEO, metavar="SECONDS")
    ] = math.inf,
    start: Annotated[
        str | None,
        option("The clock at the first frame, as 2026-05-01T18:30.", _VIDEO, metavar="TIME"),
    ] = None,
    chart: Annotated[
        Path | None, option("Draw count over time.", _VIDEO, metavar="FILE.svg")
    ] = None,
    limit: Annotated[
        list[str] | None,
        option(
            'Report when a zone, "total" or "peak" stays above a count (gate=50) or a density '
            "(pit=4/m2). Give it twice for two levels.",
            _VIDEO,
            metavar="ZONE=N",
        ),
    ] = None,
    hold: Annotated[
        float,
        option("How long it must stay there. The default is 5.", _VIDEO, metavar="SECONDS"),
    ] = 5.0,
    ca_file: Annotated[
        Path | None, option("Trust this certificate, such as a camera's.", _VIDEO, metavar="FILE")
    ] = None,
    device: Device = Processor.CPU,
    resume: Annotated[
        bool, option("Skip the files that the last run to this --output did.", _LARGE, "--resume")
    ] = False,
    cluster: Annotated[
        str | None,
        option('Count on the Ray cluster at HOST:PORT, or "auto".', _LARGE, metavar="ADDRESS"),
    ] = None,
) -> None:
    """Count the people in photos and video, each with a 90% range.

    A count is of those visible in one picture. Pictures may overlap, so they are never added up.

        roughcount count square.jpg --heatmaps heatmaps

        roughcount count photos/ --output counts.csv

        roughcount count platform.mp4 --zones zones.json --chart platform.svg

        roughcount count logs.jpg --like 120,80,40,40 --like 300,95,42,42 --heatmaps marked
    """
    try:
        started = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise typer.BadParameter("write it as 2026-05-01T18:30", param_hint="--start") from None
    if chart and chart.suffix.lower() != ".svg":
        raise typer.BadParameter("the chart is SVG, so end its name in .svg", param_hint="--chart")
    chosen = result_format or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "")

    from roughcount.core.limits import typed_limits
    from roughcount.pipeline.batch.job import Batch
    from roughcount.pipeline.batch.recorder import Recorder
    from roughcount.pipeline.settings import Settings, load_zones

    drawn = load_zones(zones)
    limits = typed_limits(limit or ())
    settings = Settings(
        drawn, every, duration, started, limits, hold, ca_file, scale_from(scale), blur=blur
    )
    job = Batch(
        paths,
        Recorder(settings, heatmaps, points, maps),
        model,
        format=chosen or Format.TABLE,
        output=output,
        overwrite=overwrite,
        chart=chart,
        like=like or (),
        unlike=unlike or (),
        save_model=save_model,
        protected=[zones, ca_file],
        device=device.value,
        cluster=cluster,
        resume=resume,
    )
    # A service manager stops a stream with this signal, and deserves whole files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Rows on a terminal are their own progress, and a bar would be drawn over them.
    with terminal_progress(bool(output) or not sys.stdout.isatty()) as progress:
        failures = job.run(progress)
    if failures:
        raise typer.Exit(1)
