"""`roughcount count`: its options. The work is in `count_run`, which loads only when it runs."""

import math
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.options import Device, Model, Processor, option, pairs

_VIDEO = "Video"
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
    model: Model = None,
    result_format: Annotated[
        Format | None,
        option("A table, unless --output ends in .csv or .jsonl.", None, "--format"),
    ] = None,
    output: Annotated[Path | None, option("Write the results here.", metavar="FILE")] = None,
    heatmaps: Annotated[
        Path | None, option("Draw where the people stand, for each input.", metavar="DIR")
    ] = None,
    zones: Annotated[
        Path | None, option("Also count in the polygons of this JSON file.", metavar="FILE")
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
        option('Report when a zone, or "total", stays above N.', _VIDEO, metavar="ZONE=N"),
    ] = None,
    hold: Annotated[
        float,
        option("How long it must stay there. The default is 5.", _VIDEO, metavar="SECONDS"),
    ] = 5.0,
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
    """
    try:
        limits = {zone: float(number) for zone, number in pairs("--limit", limit).items()}
    except ValueError:
        raise typer.BadParameter("write ZONE=NUMBER, as gate=50", param_hint="--limit") from None
    try:
        started = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise typer.BadParameter("write it as 2026-05-01T18:30", param_hint="--start") from None
    if chart and chart.suffix.lower() != ".svg":
        raise typer.BadParameter("the chart is SVG, so end its name in .svg", param_hint="--chart")
    chosen = result_format or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "")

    from roughcount.cli import count_run

    count_run.run(
        paths,
        model,
        zones,
        count_run.Destinations(chosen or Format.TABLE, output, heatmaps, chart),
        count_run.Means(device.value, cluster, resume),
        every=every,
        duration=duration,
        start=started,
        limits=limits,
        hold=hold,
    )
