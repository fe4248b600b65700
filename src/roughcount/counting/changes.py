"""Telling whether a picture has changed by more than a camera's noise."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Means of small blocks show a distant head, and means of large ones a dim figure.
_SMALL_BLOCK, _LARGE_BLOCK = 6, 24
# For each, in grey levels: a change that compression alone makes, and one that is never noise.
_BOUNDS = (6.0, 16.0), (3.0, 7.0)
_DEVIATIONS = 5.5
_FLICKER = 4.0


class Signature:
    """As much of a picture as is needed to compare another with it."""

    def __init__(self, image: Image.Image) -> None:
        self._size = image.size
        small = image.reduce(_SMALL_BLOCK).convert("F")
        self._means = np.asarray(small), np.asarray(small.reduce(_LARGE_BLOCK // _SMALL_BLOCK))

    def matches(self, other: "Signature") -> bool:
        if self._size != other._size:
            return False
        return all(map(_is_noise, self._means, other._means, _BOUNDS))

    def changed_share(self, other: "Signature") -> float:
        """How much of the picture is clearly different."""
        if self._size != other._size:
            return 1.0
        return float((np.abs(self._means[0] - other._means[0]) > _BOUNDS[0][1]).mean())


def _is_noise(
    before: NDArray[np.float32], after: NDArray[np.float32], bounds: tuple[float, float]
) -> bool:
    change = after - before
    if np.abs(change).max() > bounds[1] + _FLICKER or abs(shift := np.median(change)) > _FLICKER:
        return False
    change = np.abs(change - shift)
    # The median absolute deviation, which the few blocks that hold a person do not sway.
    deviation = 1.48 * np.median(change)
    return bool(change.max() <= np.clip(_DEVIATIONS * deviation, *bounds))
