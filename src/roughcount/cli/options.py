"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated, Any, Literal

import typer


class Processor(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


class Scaling(StrEnum):
    KEEP = "keep"
    FIT = "fit"


Blur = Annotated[
    bool, typer.Option("--blur", help="Blur every picture, so that nobody can be recognised.")
]
Device = Annotated[
    Processor,
    typer.Option(help="cuda is an NVIDIA GPU. If it cannot be used, that is an error."),
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help='"bundled" (the default), "fast", or a model folder that `train` wrote.',
        show_default=False,
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that holds something else.")
]
Scale = Annotated[
    Scaling | None,
    typer.Option(
        help="For a picture of another size than the model was taught on: keep if it shows more "
        "ground at the same scale, fit if it is such a view at another resolution.",
        show_default=False,
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE",
        help="Use only these rows of the tables, such as species=gull. May be repeated.",
        show_default=False,
    ),
]


def option(text: str, panel: str | None = None, *names: str, metavar: str | None = None) -> Any:
    """An option whose help `text` says what its default is, if it has one."""
    return typer.Option(
        *names, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )


def scale_from(choice: Scaling | None) -> Literal["keep", "fit"] | None:
    return None if choice is None else "keep" if choice is Scaling.KEEP else "fit"


def pairs(flag: str, items: list[str] | None) -> dict[str, str]:
    """Read repeated NAME=VALUE arguments of `flag`."""
    split = [item.rpartition("=") for item in items or []]
    for name, equals, value in split:
        if not name or not equals:
            raise typer.BadParameter(
                f"write NAME=VALUE, not {name + equals + value!r}", param_hint=flag
            )
    return {name.strip(): value.strip() for name, _, value in split}
