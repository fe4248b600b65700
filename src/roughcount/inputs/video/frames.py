"""The frames of a video, wherever they come from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.errors import InputError
from roughcount.inputs.photos import open_photo

Picture: TypeAlias = Image.Image | NDArray[np.uint8]

# Timestamps are rounded to the container's tick, which is often a millisecond.
TICK = 1e-3


@dataclass(frozen=True)
class Frame(ABC):
    time: float
    """Seconds since the first frame."""
    snapshot: bool = field(default=False, kw_only=True)
    """It was asked for by itself, and is no part of a stream."""

    @property
    @abstractmethod
    def aspect(self) -> float:
        """Width over height, before any turn."""

    @abstractmethod
    def image(self, longest_side: int | None = None) -> Image.Image:
        """Upright RGB with square pixels, reduced to `longest_side` if it is larger."""


@dataclass(frozen=True)
class ImageFrame(Frame):
    picture: Picture
    bgr: bool = False

    @property
    def aspect(self) -> float:
        width, height = self.image().size
        return width / height

    def image(self, longest_side: int | None = None) -> Image.Image:
        image = open_photo(self.picture).image
        if longest_side and (scale := longest_side / max(image.size)) < 1:
            size = [max(1, round(side * scale)) for side in image.size]
            image = image.resize(size, Image.Resampling.BILINEAR)
        return Image.merge("RGB", image.split()[::-1]) if self.bgr else image


def is_picture(given: object) -> bool:
    """Whether it is one picture. An array may also be a stack of them."""
    if isinstance(given, np.ndarray):
        return given.ndim == 2 or (given.ndim == 3 and given.shape[2] <= 4)
    return isinstance(given, Image.Image)


def own_frames(pictures: Iterable[object], rate: float, bgr: bool = False) -> Iterator[Frame]:
    """A program's pictures, `rate` a second. Each is copied, since its buffer may be used again."""
    for number, picture in enumerate(pictures):
        if not isinstance(picture, np.ndarray | Image.Image):
            kind = type(picture).__name__
            raise InputError(f"frame {number} must be an array or a PIL image, not {kind}")
        if bgr and not isinstance(picture, np.ndarray):
            raise InputError("bgr=True is for arrays, not for PIL images")
        yield ImageFrame(number / rate, picture.copy(), bgr)


class Sampler:
    """Picks the first frame at or after each multiple of `every` seconds."""

    def __init__(self, every: float) -> None:
        self.every, self._last = every, -every

    def is_due(self, time: float) -> bool:
        return (time + TICK) // self.every > (self._last + TICK) // self.every

    def take(self, time: float) -> bool:
        """Whether this frame is due. If it is, the rest of its interval is not."""
        if due := self.is_due(time):
            self._last = time
        return due


def sampled(frames: Iterable[Frame], every: float) -> Iterator[Frame]:
    sampler = Sampler(every)
    return (frame for frame in frames if sampler.take(frame.time))
