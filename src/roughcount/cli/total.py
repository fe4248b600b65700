"""`roughcount total`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import console, terminal_progress
from roughcount.cli.evaluate import Format
from roughcount.cli.options import Blur, Device, Model, Processor, Scale, option, scale_from


def total(
    paths: Annotated[
        list[str],
        typer.Argument(
            help="Photos, videos or folders of one crowd.", metavar="PATH...", show_default=False
        ),
    ],
    model: Model = None,
    result_format: Annotated[
        Format, option("A table (the default), or one JSON object.", None, "--format")
    ] = Format.TABLE,
    report: Annotated[
        Path | None,
        option("Write a page with the joined picture and the method.", metavar="FILE.html"),
    ] = None,
    blur: Blur = False,
    zones: Annotated[
        Path | None,
        option(
            "Leave out or count the zones of this file, drawn on the first picture.", metavar="FILE"
        ),
    ] = None,
    different_people: Annotated[
        bool,
        option(
            "Add up pictures that cannot be joined: you know that they show different people.",
            None,
            "--different-people",
        ),
    ] = False,
    scale: Scale = None,
    device: Device = Processor.CPU,
) -> None:
    """Give one number for a crowd in overlapping photos or a panning video.

    Each place is counted once, from the picture that sees it best. Let photos overlap by a third:

        roughcount total left.jpg middle.jpg right.jpg --report rally.html
    """
    from roughcount.core.text import printable
    from roughcount.files import write_text
    from roughcount.outputs.destinations import check_destinations
    from roughcount.outputs.total_text import caveats, total_table
    from roughcount.pipeline import totalling
    from roughcount.pipeline.counter import load

    counter = load(model, device.value)
    check_destinations([report], [*map(Path, paths), zones, *counter.folder.path.iterdir()])
    with terminal_progress() as progress:
        result = totalling.total(
            paths,
            counter,
            different_people=different_people,
            zones=zones,
            scale=scale_from(scale),
            progress=progress,
        )
    if result_format is Format.JSON:
        typer.echo(json.dumps(result.to_dict()))
    else:
        typer.echo(total_table(result))
    for note in (*caveats(result), *map(printable, result.left_out)):
        console.print(note, style="yellow")
    if report:
        from roughcount.outputs.reports.total import total_html

        write_text(report, total_html(result, blur=blur))
    if result.count is None or result.failures:
        raise typer.Exit(1)
