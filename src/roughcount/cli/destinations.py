"""Keeping results from overwriting what a command reads."""

from collections.abc import Iterable
from pathlib import Path

from roughcount.errors import RoughcountError
from roughcount.inputs.suffixes import PHOTO_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES


def check_destinations(targets: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse a result file that is an input, a photo or video, a folder, or another result."""
    chosen = [target for target in targets if target]
    if len({target.resolve() for target in chosen}) < len(chosen):
        raise RoughcountError("Two results cannot go to the same file.")
    existing = [source for source in inputs if source and source.exists()]
    for target in chosen:
        if target.is_dir():
            raise RoughcountError(f"{target} is a folder. Give the name of a file to write.")
        if target.exists() and any(target.samefile(source) for source in existing):
            raise RoughcountError(f"{target} is one of the inputs. Write to another file.")
        if target.suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES:
            raise RoughcountError(
                f"{target} is the name of a photo or video. Write to another file."
            )
