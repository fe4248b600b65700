"""The size and texture of the photos that taught a model.

A picture of another size may show more ground at the same scale, or the same view in more pixels.
In the first case its pieces have the taught texture, and in the second its reduced whole has.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import PositiveInt

from roughcount.counting.part import Part
from roughcount.inputs.photos import PhotoSource, Size, open_photo

Scale = Literal["keep", "fit"]

_SAME_AREA = 1.1
_SAME_SHAPE = 1.03
_OCTAVES = 5
_LONGEST_SIDE = 1024
_MOST_PHOTOS = 40
_PIECES_A_SIDE = 4
# As a copy is that was enlarged and reduced again.
_SOFTENING = 0.45
# Distances are in units that hold nine in ten of the taught photos.
_ALIKE_PIECES, _ALIKE_WHOLE = 1.0, 1.5
_CLEARLY = 1.5


class TaughtScale(Part):
    """Part of a model's card."""

    size: tuple[PositiveInt, PositiveInt]
    """The width and height of the median photo."""
    areas: tuple[PositiveInt, PositiveInt]
    """Pictures with pixels between these are counted as the taught ones were."""
    texture: tuple[float, ...]
    whitening: tuple[tuple[float, ...], ...]
    """Turns a difference from `texture` into a vector whose length is the distance."""

    @classmethod
    def of(cls, photos: Sequence[PhotoSource], sizes: Sequence[Size]) -> "TaughtScale":
        """From three or more photos."""
        import cv2

        size, textures = sorted(sizes, key=math.prod)[len(sizes) // 2], []
        for photo in photos[:: math.ceil(len(photos) / _MOST_PHOTOS)]:
            grey = _whole(open_photo(photo, lambda own: _studied(own, size)).image, size)
            softened = np.asarray(cv2.GaussianBlur(grey, (3, 3), _SOFTENING), np.float32)
            textures.append([_texture(grey), _texture(softened)])
        pairs, distances = np.array(textures), []
        for index, pair in enumerate(pairs):
            centre, whitening = _gaussian(np.delete(pairs, index, axis=0))
            distances.append(np.linalg.norm(whitening @ (pair[0] - centre)))
        centre, whitening = _gaussian(pairs)
        whitening /= max(float(np.quantile(distances, 0.9)), 1.0)
        # Photos of many sizes teach a model to allow for more.
        least, lower, upper, most = np.quantile(np.prod(sizes, axis=1), [0, 0.25, 0.75, 1])
        allowance = max(_SAME_AREA, upper / lower)
        return cls(
            size=size,
            areas=(math.ceil(least / allowance), math.ceil(most * allowance)),
            texture=centre.round(4).tolist(),
            whitening=whitening.round(4).tolist(),
        )

    def is_usual(self, size: Size) -> bool:
        """Whether the model was taught on pictures as large as this."""
        return self.areas[0] <= math.prod(size) <= self.areas[1]

    def recognise(self, photo: PhotoSource, any_scale: bool) -> Scale | None:
        """How a picture of an unusual size comes to look like the taught ones, if that is clear.

        A model that counts at `any_scale` may well be shown another camera's picture, so another
        shape does not say that this one was cut or joined.
        """
        shrink = min(1.0, _LONGEST_SIDE / max(self.size))
        opened = open_photo(photo, lambda own: (round(own[0] * shrink), round(own[1] * shrink)))
        pieces = self._distance_of_pieces(opened.image, opened.size, shrink)
        shapes = [max(each) / min(each) for each in (opened.size, self.size)]
        one_size = self.areas[1] <= _SAME_AREA**3 * self.areas[0]
        if one_size and max(shapes) > _SAME_SHAPE * min(shapes) and not any_scale:
            return "keep" if pieces <= _ALIKE_PIECES else None
        if math.prod(opened.size) < self.areas[0]:
            # Enlarging would not bring the taught texture back, so only a piece can be ruled out.
            return "fit" if pieces > _CLEARLY * _ALIKE_PIECES else None
        whole = self._distance(_whole(opened.image, self.size))
        if pieces <= min(_ALIKE_PIECES, whole / _CLEARLY):
            return "keep"
        return "fit" if whole <= min(_ALIKE_WHOLE, pieces / _CLEARLY) else None

    def _distance_of_pieces(self, image: Image.Image, size: Size, shrink: float) -> float:
        piece = min(size[0], self.size[0]), min(size[1], self.size[1])
        seen = max(1, round(piece[0] * shrink)), max(1, round(piece[1] * shrink))
        places = (
            np.unique(np.linspace(0, whole // part - 1, _PIECES_A_SIDE).round())
            for whole, part in zip(size, piece, strict=True)
        )
        distances = []
        for x, y in product(*places):
            box = np.multiply([(x, y), (x + 1, y + 1)], piece) * image.size / size
            left, top, right, bottom = box.ravel()
            part = image.resize(seen, Image.Resampling.BICUBIC, (left, top, right, bottom))
            distances.append(self._distance(np.array(part.convert("L"), np.float32)))
        return float(np.median(distances))

    def _distance(self, grey: NDArray[np.float32]) -> float:
        return float(np.linalg.norm(np.array(self.whitening) @ (_texture(grey) - self.texture)))


def with_area_of(size: Size, other: Size) -> Size:
    factor = math.sqrt(math.prod(other) / math.prod(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _studied(size: Size, taught: Size) -> Size:
    shrink = min(1.0, _LONGEST_SIDE / max(taught))
    return with_area_of(size, (math.ceil(taught[0] * shrink), math.ceil(taught[1] * shrink)))


def _whole(image: Image.Image, taught: Size) -> NDArray[np.float32]:
    grey = image.convert("L").resize(_studied(image.size, taught), Image.Resampling.BICUBIC)
    return np.array(grey, np.float32)


def _texture(grey: NDArray[np.float32]) -> NDArray[np.float64]:
    """How detail falls from octave to octave, how patchy each is, and the contrast."""
    import cv2

    bands = []
    for _ in range(_OCTAVES):
        half = np.asarray(cv2.pyrDown(grey), np.float32)
        detail = np.abs(grey - cv2.pyrUp(half, dstsize=(grey.shape[1], grey.shape[0])))
        bands.append((detail.mean(), np.sqrt((detail * detail).mean())))
        grey = half
    mean, root_mean_square = np.log(np.array(bands, np.float64) + 0.05).T
    return np.concatenate([np.diff(mean), root_mean_square - mean, [mean.mean()]])


def _gaussian(pairs: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    textures = np.concatenate(pairs)
    covariance = np.cov(textures.T)
    covariance += np.diag(0.01 * np.diag(covariance) + 1e-4)
    return textures.mean(axis=0), np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float64)
