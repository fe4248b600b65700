"""The `convert` command."""

from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import console, terminal_progress


def convert(
    dataset: Annotated[
        Path,
        typer.Argument(
            metavar="ANNOTATIONS", help="A labelling tool's file or folder, or a benchmark's."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the tables.")
    ],
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="NAME", help="Keep only this class. May be repeated."),
    ] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Count the classes as one.")] = False,
    photos: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the photos are, if not near the annotations."),
    ] = None,
    unmarked_empty: Annotated[
        bool, typer.Option("--unmarked-empty", help="Photos without annotations show nothing.")
    ] = False,
    points: Annotated[
        bool, typer.Option("--points", help="Keep a benchmark's head points, not only counts.")
    ] = False,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PIXELS", help="Count each square of this size."),
    ] = None,
    stride: Annotated[
        int | None,
        typer.Option(
            metavar="PIXELS", help="The step between tiles. Less than --tile makes them overlap."
        ),
    ] = None,
    noise: Annotated[
        float,
        typer.Option(
            metavar="FRACTION", help="Simulate guesses: 0.05 puts each within 5% of the truth."
        ),
    ] = 0.0,
    bias: Annotated[
        float,
        typer.Option(
            metavar="FRACTION", help="Simulate a steady error: -0.2 makes each guess 20% too low."
        ),
    ] = 0.0,
    guesses: Annotated[
        int,
        typer.Option(metavar="N", help="Guesses at each photo or tile. ProgRoCC's paper has 10."),
    ] = 1,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed, the same guesses.")] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace tables that are already there.")
    ] = False,
) -> None:
    """Turn dots, boxes or a public benchmark into label tables for train and evaluate.

    Reads COCO, YOLO, Pascal VOC, CVAT, Label Studio, labelme, VIA, makesense.ai, DotDotGoose,
    ImageJ's Cell Counter and a CSV of points or boxes, and the benchmarks ShanghaiTech, UCF-QNRF,
    JHU-Crowd++, NWPU-Crowd and EoCo.
    Writes train.csv and, where there are such splits, val.csv and test.csv.
    Tiles and guesses are for train.csv; the others hold one exact count a photo.

    The dots of each species:

      roughcount convert survey.pnt --output labels

    One rough guess for each photo:

      roughcount convert part_A --output labels --noise 0.05

    Exact counts of overlapping tiles:

      roughcount convert part_A --output labels --tile 224 --stride 112
    """
    from roughcount.inputs import conversion

    with terminal_progress() as progress:
        result = conversion.convert(
            dataset,
            output,
            points=points,
            tile=tile,
            stride=stride,
            noise=noise,
            bias=bias,
            guesses=guesses,
            seed=seed,
            classes=classes or (),
            merge=merge,
            photos=photos,
            unmarked_empty=unmarked_empty,
            overwrite=overwrite,
            progress=progress,
        )
    for message in (f"Converted {result.benchmark}.", *result.notes):
        console.print(message)
    for table in result.tables:
        kind = "exact counts" if table.exact else "guesses"
        marks = f", {table.points:,} points" if table.points else ""
        typer.echo(f"{table.path}: {table.photos:,} photos, {table.rows:,} {kind}{marks}")
