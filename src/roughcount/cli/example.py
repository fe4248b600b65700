"""`roughcount example`."""

from pathlib import Path
from typing import Annotated

import typer

from roughcount.errors import RoughcountError


def example(
    output: Annotated[Path, typer.Argument(help="The picture to write.")] = Path("example.jpg"),
    people: Annotated[int, typer.Option(min=0, max=2000, help="How many to draw.")] = 120,
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another scene.")] = 0,
) -> None:
    """Draw a square with a known number of people, to try `count` without a photo."""
    from roughcount.files import atomic_file
    from roughcount.inputs.drawn_scene import draw_scene

    if output.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise RoughcountError(f"{output}: end the name in .jpg or .png.")
    with atomic_file(output) as scratch:
        draw_scene(people, seed).image.save(scratch, quality=92)
        if output.exists() and output.read_bytes() != scratch.read_bytes():
            raise RoughcountError(f"{output} exists and is another picture. Choose another name.")
    typer.echo(f"Drew {people:,} people in {output}")
