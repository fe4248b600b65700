"""Telling from its pictures that a camera has failed."""

from collections import deque
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Grey = NDArray[np.float32]

# Compression leaves a level or two of ripple on a flat picture.
_BLANK_SPREAD = 2
_SIDE = 320
_BLOCK = 8
# Block means keep an eighth of white noise, and far more of any scene, however crowded or dim.
_MOST_NOISE_SHARE = 0.2
# In grey levels: what compression leaves on a flat picture, and the faintest thing worth counting.
_RIPPLE = 0.8
_FAINTEST = 6
_CAPTION_HEIGHT = 0.12
_CAPTION_MARGIN = 0.2
_FEWEST_STROKES = 5

# Mean and greatest change of block means, in grey levels. A sensor's noise gives more.
_REPEATED = (0.1, 2)
_RECOMPRESSED = 6
_REMEMBERED_FRAMES = 8
# A snapshot may be renewed far less often than it is fetched. Webcams take up to ten minutes.
_UNKNOWN_REFRESH_SECONDS = 600.0
_MISSED_REFRESHES = 3


def is_blackout(image: Image.Image) -> bool:
    """Whether a picture holds nothing but even shading, noise and captions such as a clock."""
    if min(image.size) < 8 * _BLOCK:
        return is_blank(np.array(image.convert("L")))
    # Whole steps, since resampling would make neighbouring pixels of noise alike.
    step = max(1, min(round(max(image.size) / _SIDE), min(image.size) // (8 * _BLOCK)))
    whole_blocks = [side - side % (step * _BLOCK) for side in image.size]
    small = image.reduce(step, (0, 0, whole_blocks[0], whole_blocks[1])).convert("L")
    grey = np.array(small, np.float32)
    # Second differences remove shading roughly, which is enough for nearly every picture.
    coarse, fine = (_spread(np.diff(each, 2)) for each in (_block_means(grey, _BLOCK), grey[::4]))
    if coarse > max(6 * _RIPPLE, 2 * _MOST_NOISE_SHARE * fine):
        return False
    detail = _without_shading(grey)
    noise = _spread(detail)
    if _spread(_block_means(detail, _BLOCK)) > max(_RIPPLE, _MOST_NOISE_SHARE * noise):
        return False
    marks = np.abs(_block_means(detail, 2)) > max(_FAINTEST, 3.5 * noise)
    return all(
        _is_caption(image, 2 * step * top, 2 * step * bottom)
        for top, bottom in _runs(marks.sum(axis=1) > 0).tolist()
    )


def is_blank(pixels: NDArray[np.uint8]) -> bool:
    """Whether it is one flat colour. That is all that a small picture, or a piece, can show."""
    # A few pixels settle it for nearly every photo.
    samples = pixels[::16, ::16], pixels
    return all(np.ptp(each, axis=(0, 1)).max() <= _BLANK_SPREAD for each in samples)


class FreezeTimer:
    """Times how long one source has been repeating its picture."""

    def __init__(self) -> None:
        self._recent: deque[Grey] = deque(maxlen=_REMEMBERED_FRAMES)
        self._since = 0.0

    def update(self, time: float, image: Image.Image) -> float:
        """The seconds for which the picture has stood still, given the next frame."""
        blocks = np.array(image.reduce(_BLOCK).convert("L"), np.float32)
        changes = [np.abs(blocks - each) for each in self._recent if each.shape == blocks.shape]
        # A frozen picture that is compressed again goes round a few near copies of itself.
        repeated = any(
            each.mean() <= _REPEATED[0] and each.max() <= _REPEATED[1] for each in changes
        )
        if not repeated or changes[-1].max() > _RECOMPRESSED:
            self._since = time
        self._recent.append(blocks)
        return time - self._since


class Freezing:
    """Whether a camera has repeated its picture for longer than `hold` seconds.

    A snapshot must also have missed a few of its usual refreshes. A camera that starts `frozen`,
    as it was before a restart, stays so until it is seen to move.
    """

    def __init__(self, hold: float, frozen: bool = False) -> None:
        self._hold, self._frozen = hold, frozen
        self._timer, self._begun = FreezeTimer(), False
        self._changes: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)

    def update(self, time: float, image: Image.Image, snapshot: bool = False) -> bool:
        still = self._timer.update(time, image)
        if self._begun and not still:
            self._frozen = False
            self._changes.append(time)
        self._begun = True
        refresh = max((b - a for a, b in pairwise(self._changes)), default=_UNKNOWN_REFRESH_SECONDS)
        self._frozen |= still > max(self._hold, _MISSED_REFRESHES * refresh if snapshot else 0)
        return self._frozen


def _without_shading(grey: Grey) -> Grey:
    """What is left after a smooth surface is taken away, fitted so that captions do not bend it."""
    means = _block_means(grey, _BLOCK)
    down, across = (np.linspace(-1, 1, side) for side in grey.shape)
    centres = [each.reshape(-1, _BLOCK).mean(axis=1) for each in (down, across)]
    rows, columns = np.meshgrid(*centres, indexing="ij")
    terms, values = (
        np.polynomial.legendre.legvander2d(rows.ravel(), columns.ravel(), [4, 4]),
        means.ravel(),
    )
    misses = np.abs(values - np.median(values))
    for share in (0.85, 0.85, 0.9):
        kept = misses <= np.quantile(misses, share)
        weights = np.linalg.lstsq(terms[kept].T @ terms[kept], terms[kept].T @ values[kept])[0]
        misses = np.abs(values - terms @ weights)
    surface = np.polynomial.legendre.leggrid2d(down, across, weights.reshape(5, 5))
    return np.asarray(grey - surface, np.float32)


def _is_caption(image: Image.Image, top: int, bottom: int) -> bool:
    """Whether these rows hold a line of thin strokes, near the top or bottom or in the centre."""
    if bottom - top > _CAPTION_HEIGHT * image.height:
        return False
    band = np.array(image.crop((0, top, image.width, bottom)).convert("L"), np.float32)
    contrast = np.abs(band - np.median(band, axis=1, keepdims=True))
    ink = contrast > contrast.max() / 2
    strokes = _runs(ink[np.diff(ink).sum(axis=1).argmax()])
    if len(strokes) < _FEWEST_STROKES:
        return False
    thin = np.median(strokes[:, 1] - strokes[:, 0]) < 0.35 * (bottom - top)
    x, y = (strokes[0, 0] + strokes[-1, 1]) / 2 / image.width, (top + bottom) / 2 / image.height
    centred = abs(x - 0.5) < 0.05 and abs(y - 0.5) < 0.1
    return bool(thin and (centred or min(y, 1 - y) < _CAPTION_MARGIN))


def _runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and end of each stretch of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _block_means(grey: Grey, side: int) -> Grey:
    return np.array(Image.fromarray(grey).reduce(side))


def _spread(values: Grey) -> float:
    """A standard deviation that a caption does not sway."""
    quartile = 3 * values.size // 4
    return float(np.partition(np.abs(values), quartile, axis=None)[quartile]) / 1.15
