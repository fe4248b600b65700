"""The policy for a model with a `factor`, given a photo of another size than it was taught on.

That may show more or less ground, or the same ground at another resolution. The model tries a
piece of it both ways, and doubts its marks less at the right scale.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.prediction import Network
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.view import View
from roughcount.inputs.photos import open_photo

# By side: a smaller change does no harm, and a larger one makes a mosaic.
_LEAST_CHANGE, _MOST_CHANGE = 1.3, 8.0
_TILES_A_SIDE = 2
_CLEARLY_LESS = 0.7


def is_resized(network: Network, preprocessing: Preprocessing, view: View) -> bool:
    """Whether the photo should be fitted to the taught area, rather than keep its scale."""
    kept = preprocessing.factor
    if kept is None or view.blackout or view.raster or view.georeference:
        return False
    fitted = math.sqrt(preprocessing.min_pixels / math.prod(view.size))
    if not _LEAST_CHANGE < max(kept / fitted, fitted / kept) < _MOST_CHANGE:
        return False
    sizes = np.multiply.outer([kept, fitted], view.size)
    width, height = np.ceil(sizes.max(axis=0)).astype(int).tolist()
    image = open_photo(view.source, lambda _: (width, height)).image
    doubts = []
    for size in sizes:
        tiles = (size / preprocessing.multiple).round().clip(1, _TILES_A_SIDE)
        piece = network(np.array(_middle(image, size, tiles * preprocessing.multiple)))
        # Finding nothing is no sign of the right scale.
        doubts.append(piece.features[0] + 1 / (piece.map.sum() + 1))
    return bool(doubts[1] < _CLEARLY_LESS * doubts[0])


def _middle(
    image: Image.Image, size: NDArray[np.float64], part: NDArray[np.float64]
) -> Image.Image:
    """So large a `part` of the picture as it would be at `size`."""
    left, top = (1 - part / size).clip(min=0) / 2 * image.size
    box = left, top, image.width - left, image.height - top
    return image.resize((int(part[0]), int(part[1])), Image.Resampling.BICUBIC, box).convert("RGB")
