"""Text on pictures, in any script that an installed font has."""

from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont

# Up to here, DejaVu Sans has every letter: Latin with all its accents.
_LAST_LATIN = "\u024f"
_LONGEST_NAME = 40


def font(text: str, height: int) -> ImageFont.FreeTypeFont:
    """One that can draw `text`."""
    rare = frozenset(each for each in text if each > _LAST_LATIN and each.isalnum())
    return _loaded(_file_with(rare), height)


def label(name: str) -> str:
    """A user's name, on one line and not too long."""
    name = " ".join(name.encode(errors="replace").decode().split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


@lru_cache(maxsize=64)
def _loaded(file: str, height: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, height)


@lru_cache(maxsize=256)
def _file_with(letters: frozenset[str]) -> str:
    """DejaVu Sans if it has these, else the system's font that lacks fewest."""
    # Importing matplotlib takes a third of a second, and most text needs only its font.
    package = find_spec("matplotlib")
    assert package and package.origin
    best = str(Path(package.origin).with_name("mpl-data") / "fonts" / "ttf" / "DejaVuSans.ttf")
    if not letters or not _lacking(best, letters):
        return best
    from matplotlib.font_manager import findSystemFonts

    # The last resort has every letter, as a box. Short names are those of the regular styles.
    files = sorted((x for x in findSystemFonts() if "LastResort" not in x), key=len)
    return min([best, *files], key=lambda file: _lacking(file, letters))


def _lacking(file: str, letters: frozenset[str]) -> int:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        if (face := FT2Font(file)).scalable:
            return sum(not face.get_char_index(ord(each)) for each in letters)
    return len(letters)
