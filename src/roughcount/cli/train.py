"""`roughcount train`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from roughcount.cli.console import console, terminal_progress
from roughcount.cli.options import Where, option, pairs

if TYPE_CHECKING:
    from roughcount.learning.request import TrainingResult

_START, _BUDGET, _MORE = "Training a whole network, with PyTorch", "How long", "More"


def train(
    labels: Annotated[
        list[Path], typer.Argument(help="Label tables: CSV, TSV or XLSX.", show_default=False)
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    subject: Annotated[
        str | None, option("What is counted, such as seals.", None, metavar="TEXT")
    ] = None,
    ground_resolution: Annotated[
        float | None,
        option(
            "The ground that a pixel covers. GeoTIFFs say it themselves.", None, metavar="METRES"
        ),
    ] = None,
    method: Annotated[
        str | None, option("density, progrocc or sr2.", _START, metavar="NAME")
    ] = None,
    from_model: Annotated[
        str | None,
        option(
            'Continue "bundled" or a folder. A taught one needs no PyTorch.',
            _START,
            "--from",
            metavar="MODEL",
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        option("Start from a public encoder that has never seen a count.", _START, metavar="NAME"),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        option("Photos for the model in --set teacher=MODEL to label.", _START, metavar="DIR"),
    ] = None,
    shares: Annotated[
        list[str] | None,
        option("How often a table's photos are drawn.", _START, "--share", metavar="TABLE=N"),
    ] = None,
    minutes: Annotated[
        float | None, option("Fit the run to this much wall-clock time.", _BUDGET, metavar="N")
    ] = None,
    epochs: Annotated[
        int | None, option("Train this long, repeatably.", _BUDGET, metavar="N")
    ] = None,
    val: Annotated[
        list[Path] | None,
        option("Validate on this table, not on held-out photos.", _MORE, metavar="LABELS"),
    ] = None,
    seed: Annotated[int, option("Fixes the split and all chance.", _MORE, metavar="N")] = 0,
    where: Where = None,
    preset: Annotated[
        str | None, option("A named set of settings, such as paper or fast.", _MORE, metavar="NAME")
    ] = None,
    settings: Annotated[
        list[str] | None,
        option("A setting, such as base=fast.", _MORE, "--set", metavar="K=V"),
    ] = None,
    licence: Annotated[
        str | None, option("The model's licence, for its card.", _MORE, metavar="TEXT")
    ] = None,
    notes: Annotated[
        str, option("Credit and other notes on the data, for the card.", _MORE, metavar="TEXT")
    ] = "",
    overwrite: Annotated[
        bool, option("Replace the model, or another run's state, in DIR.", _MORE, "--overwrite")
    ] = False,
) -> None:
    """Learn a new scene, or a new kind of thing, from one rough guess per photo.

    A label table has the columns image and count. A count may be a number (120), a range
    (300-400) or a guess (~1,200). A few dozen photos are enough for one camera:

        roughcount train guesses.csv --output my-model

        roughcount count photos/ --model my-model

    That fits a small head on a shipped model, offline and without PyTorch.
    If a run is interrupted, the same command resumes it.
    """
    from roughcount.inputs.label_table import parse_where
    from roughcount.learning import training
    from roughcount.learning.allocator import reuse_freed_memory

    reuse_freed_memory()
    try:
        with terminal_progress() as progress:
            result = training.train(
                labels,
                output,
                method=method,
                from_model=from_model,
                backbone=backbone,
                val=val,
                unlabelled=unlabelled,
                shares={name: _share(text) for name, text in pairs("--share", shares).items()},
                minutes=minutes,
                epochs=epochs,
                seed=seed,
                preset=preset,
                settings={name: _value(text) for name, text in pairs("--set", settings).items()},
                where=parse_where(where or []),
                overwrite=overwrite,
                licence=licence,
                notes=notes,
                subject=subject,
                ground_resolution=ground_resolution,
                progress=progress,
            )
    except KeyboardInterrupt:
        console.print("Interrupted. Repeat the command to resume.")
        raise
    if result.leads:
        typer.echo(_summary(result))


def _value(text: str) -> Any:
    """Numbers, true, false, null and lists as in JSON. Anything else is text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number", param_hint="--share") from None


def _summary(result: "TrainingResult") -> str:
    run = result.card.history[-1]
    scores = run.validation
    taken = f"{run.minutes:.1f} minutes" if run.minutes >= 2 else f"{60 * run.minutes:.0f} seconds"
    lines = [
        f"Saved {result.folder}, trained on {run.photos:,} photos in {taken}.",
        f"Mean error against the labels of {scores.photos:,} held-out photos:",
        f"  this model          {scores.mae:10,.1f}",
    ]
    if scores.parent_mae is not None:
        lines.append(f"  the starting model  {scores.parent_mae:10,.1f}")
    lines.append(f"  a constant guess    {scores.constant_mae:10,.1f}")
    if scores.mae >= scores.constant_mae:
        lines.append("The model is no better than a constant guess. Add photos.")
    return "\n".join([*lines, *result.remarks])
