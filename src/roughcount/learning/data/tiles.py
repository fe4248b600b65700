"""The scale of counting, for methods whose network reads squares of one size."""

import numpy as np

from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.data.targets import Targets
from roughcount.learning.split import Example

# Labelled regions are joined into a tile if at least this many fit along its side.
_FINE_REGIONS = 3
_MOST_PIXELS = 16_000_000


def count_tiles(examples: list[Example], preprocessing: Preprocessing) -> int:
    views = [preprocessing.input_size(each.photo.size) for each in examples]
    return sum(width * height for width, height in views) // preprocessing.multiple**2


def matched_to_labels(preprocessing: Preprocessing, targets: list[Targets]) -> Preprocessing:
    """If the table's tiles are too large to join, count at the scale that makes each one tile.

    Otherwise the network would train on people of one size and be asked about another. Fixed
    sides are the user's choice, and stay.
    """
    tiled = [each for each in targets if each.tiles]
    if not tiled or preprocessing.fixed_sides:
        return preprocessing
    side = float(np.median([each.regions[:, 2:].max() for each in tiled]))
    usual = np.median([min(_tile_size(preprocessing, each)) for each in tiled])
    if side * _FINE_REGIONS <= usual:
        return preprocessing
    return preprocessing.model_copy(
        update={
            "min_pixels": _MOST_PIXELS,
            "max_pixels": _MOST_PIXELS,
            "max_enlargement": preprocessing.multiple / side,
        }
    )


def _tile_size(preprocessing: Preprocessing, targets: Targets) -> tuple[float, float]:
    """The part of the photo that one tile shows when the photo is counted."""
    width, height = targets.size
    view = preprocessing.input_size((round(width), round(height)))
    return preprocessing.multiple * width / view[0], preprocessing.multiple * height / view[1]
