"""`roughcount distil`."""

from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import console, terminal_progress
from roughcount.cli.options import option


def distil(
    photos: Annotated[
        list[Path], typer.Argument(help="Photos, or folders of them.", show_default=False)
    ],
    output: Annotated[Path, typer.Option(metavar="FILE.pth", help="The checkpoint to write.")],
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="convmlp_s, convmlp_m or convmlp_l.")
    ] = "convmlp_s",
    teacher: Annotated[
        str, typer.Option(metavar="NAME", help="A pretrained, convolutional timm encoder.")
    ] = "convnext_atto.d2_in1k",
    minutes: Annotated[
        float | None, option("Fit the run to this much wall-clock time.", metavar="N")
    ] = None,
    epochs: Annotated[int | None, option("Train this long, repeatably.", metavar="N")] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Fixes all chance.")] = 0,
    overwrite: Annotated[
        bool, option("Replace the file, or another run's state.", None, "--overwrite")
    ] = False,
) -> None:
    """Pretrain SR2's ConvMLP encoder on photos without labels.

    It learns to give the features of a public encoder. This needs PyTorch:

        roughcount distil photos/ --output convmlp.pth --minutes 30

        roughcount train tiles.csv --method sr2 --set checkpoint=convmlp.pth --output my-model

    If a run is interrupted, the same command resumes it.
    """
    from roughcount.learning.allocator import reuse_freed_memory
    from roughcount.learning.budget import Budget
    from roughcount.learning.training import require_pytorch

    budget = Budget(minutes, epochs)
    require_pytorch("distil")
    from roughcount.learning.methods.sr2 import distillation

    reuse_freed_memory()
    try:
        with terminal_progress() as progress:
            steps, explained = distillation.distil(
                photos,
                output,
                backbone=backbone,
                teacher=teacher,
                budget=budget,
                seed=seed,
                overwrite=overwrite,
                progress=progress,
            )
    except KeyboardInterrupt:
        console.print("Interrupted. Repeat the command to resume.")
        raise
    typer.echo(
        f"Saved {output} after {steps:,} steps. It explains {explained:.0%} of the variance of "
        "the teacher's features."
    )
