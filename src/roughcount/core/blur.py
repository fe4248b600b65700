"""A picture that is safe to publish: all of it is blurred, by how large a head may be there."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.count_map import CountMap

# Sizes are shares of the picture's shorter side. Where nobody was found, a face may have been
# missed, as on a screen or close to the camera. Even in a crowd, a larger one may pass in front.
_UNKNOWN_HEAD = 1 / 3
_SMALLEST_HEAD = 1 / 12
_GRID = 24
# What is left of a head: the picture is reduced until one is this many pixels across.
_PIXELS_A_HEAD = 4.0
_STEP = math.sqrt(2)


def largest_heads(count_map: CountMap, sizes: NDArray[np.float32] | None) -> NDArray[np.float32]:
    """On a coarse grid, how large a head may be, as a share of the picture's shorter side.

    The model's `sizes` are believed only among people whom it found.
    """
    from scipy import ndimage

    side = min(count_map.size)
    columns, rows = (min(round(_GRID * each / side), 20 * _GRID) for each in count_map.size)
    if sizes is None or sizes.shape != count_map.shape or not count_map.sum() > 0:
        return np.full((rows, columns), _UNKNOWN_HEAD, np.float32)
    people = count_map.resampled(rows, columns).cells
    summed = CountMap(count_map.cells * sizes / np.float32(side), count_map.size)
    own = summed.resampled(rows, columns).cells / (people + 1e-9)
    found = ndimage.maximum_filter(np.where(people > 0.1, own, 0), 5)
    # A missed head needs room: it is no wider than twice the way to the nearest who were found.
    among = ndimage.uniform_filter(people, 3) * 9 > 1
    room = ndimage.distance_transform_edt(among == 0) / _GRID if among.any() else np.inf
    heads = np.maximum(found, np.clip(_SMALLEST_HEAD + 2 * room, None, _UNKNOWN_HEAD))
    return np.asarray(heads.clip(max=1), np.float32)


def blurred(image: Image.Image, heads: NDArray[np.float32]) -> Image.Image:
    """Reduced and enlarged again, which no sharpening undoes. `heads` is from `largest_heads`."""
    import cv2

    pixels, smallest = np.asarray(image.convert("RGB")), float(heads.min())
    levels = np.log(heads / smallest) / math.log(_STEP)
    # Blended at twice the finest size that is kept, which is far quicker than at the picture's.
    size = _reduced_size(image.size, smallest / 2)
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    levels = cv2.resize(levels, size)[..., None]
    blend = np.zeros(pixels.shape, np.float32)
    for level in range(math.ceil(levels.max()) + 1):
        kept = _reduced_size(image.size, smallest * _STEP**level)
        coarse = cv2.resize(pixels, kept, interpolation=cv2.INTER_AREA)
        smooth = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
        blend += smooth * (1 - np.abs(levels - level)).clip(min=0)
    soft = cv2.GaussianBlur(blend, (0, 0), 0.7).round().astype(np.uint8)
    return Image.fromarray(cv2.resize(soft, image.size, interpolation=cv2.INTER_CUBIC))


def _reduced_size(size: tuple[int, int], head: float) -> tuple[int, int]:
    scale = min(1, _PIXELS_A_HEAD / (head * min(size)))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
