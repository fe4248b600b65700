"""Text on pictures, in any script that an installed font has."""

from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import ImageDraw, ImageFont

# Up to here, DejaVu Sans has every letter: Latin with all its accents, and then common signs.
_LAST_LATIN = "\u024f"
_SIGNS = "–…"
_LONGEST_NAME = 40


def label(name: str) -> str:
    """A user's name, on one line and not too long."""
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def width(text: str, height: int) -> float:
    return sum(face.getlength(run) for run, face in _runs(text, height))


def write(
    pen: ImageDraw.ImageDraw, middle: Any, text: str, height: int, colour: Any, rim: int = 0
) -> None:
    """One line, centred on `middle`, with a black `rim` of so many pixels."""
    x, baseline = middle[0] - width(text, height) / 2, middle[1] + 0.36 * height
    for run, face in _runs(text, height):
        pen.text((x, baseline), run, colour, face, "ls", stroke_width=rim, stroke_fill="black")
        x += face.getlength(run)


def _runs(text: str, height: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    """Pillow draws with one font at a time, and one for Chinese or Thai may have no digits."""
    usual, runs = _dejavu(), []
    for known, group in groupby(text.encode(errors="replace").decode(), _is_usual):
        run = "".join(group)
        runs.append((run, _loaded(usual if known else _system_font(frozenset(run)), height)))
    return runs


def _is_usual(letter: str) -> bool:
    return letter <= _LAST_LATIN or letter in _SIGNS or _has(_dejavu(), letter)


@lru_cache(maxsize=64)
def _loaded(file: str, height: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, height)


@lru_cache
def _dejavu() -> str:
    # Importing matplotlib takes a third of a second, and most text needs only its font.
    package = find_spec("matplotlib")
    assert package and package.origin
    return str(Path(package.origin).with_name("mpl-data") / "fonts" / "ttf" / "DejaVuSans.ttf")


@lru_cache(maxsize=256)
def _system_font(letters: frozenset[str]) -> str:
    from matplotlib.font_manager import findSystemFonts

    # The last resort has every letter, as a box. Short names are those of the regular styles.
    files = sorted((x for x in findSystemFonts() if "LastResort" not in x), key=len)
    return next((x for x in files if all(_has(x, each) for each in letters)), _dejavu())


@lru_cache(maxsize=4096)
def _has(file: str, letter: str) -> bool:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        face = FT2Font(file)
        return face.scalable and face.get_char_index(ord(letter)) > 0
    return False
