"""The `roughcount` command."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import roughcount
from roughcount.cli.console import console
from roughcount.cli.convert import convert
from roughcount.cli.count import count
from roughcount.cli.distil import distil
from roughcount.cli.evaluate import evaluate
from roughcount.cli.example import example
from roughcount.cli.serve import serve
from roughcount.cli.summary import summary
from roughcount.cli.total import total
from roughcount.cli.train import train
from roughcount.cli.watch import watch
from roughcount.errors import RoughcountError

app = typer.Typer(
    help=(
        "Count crowds in photos and video, with an honest range, and teach the counter a new "
        "scene from one rough guess per photo.\n\n"
        "Start with: roughcount count photo.jpg --heatmaps heatmaps"
    ),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left alone, the last of two values would silently win."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for each in given:
            if given.count(each) > 1 and not (each.multiple or getattr(each, "is_flag", False)):
                raise typer.BadParameter("it is given twice", ctx, param_hint=each.opts[0])
        return super().parse_args(ctx, args)


for command in (count, total, watch, summary, train, evaluate, convert, distil, serve, example):
    app.command(cls=_Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"roughcount {roughcount.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the release.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit status 0: all done. 1: some input failed. 2: the command could not start."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results in a pipe are UTF-8 on every system, and no file name can fail to print.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app()
    except (RoughcountError, OSError) as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(2)
