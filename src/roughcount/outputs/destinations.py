"""Keeping results from overwriting what a command reads."""

from collections.abc import Iterable
from pathlib import Path

from roughcount.errors import RoughcountError
from roughcount.files import check_writable
from roughcount.inputs.suffixes import PHOTO_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES


def check_destinations(targets: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse a result file that is an input, a photo or video, another result, or unwritable."""
    chosen = [target for target in targets if target]
    if len({target.resolve() for target in chosen}) < len(chosen):
        raise RoughcountError("Two results cannot go to the same file.")
    existing = [source for source in inputs if chosen and source and source.exists()]
    for target in chosen:
        check_writable(target)
        if target.exists() and any(target.samefile(source) for source in existing):
            raise RoughcountError(f"{target} is one of the inputs. Write to another file.")
        if target.suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES:
            raise RoughcountError(
                f"{target} is the name of a photo or video. Write to another file."
            )


def first_line(path: Path) -> str | None:
    """Of a file that has something in it. It tells earlier results from other people's work."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(10**8)


def not_results(path: Path) -> RoughcountError:
    return RoughcountError(
        f"{path} holds something other than earlier results of this kind. Write to another file, "
        "or add --overwrite."
    )
