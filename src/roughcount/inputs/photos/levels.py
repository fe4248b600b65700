"""Choosing black and white for samples of more than 8 bits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# Cameras on instruments store this many bits in a 16-bit file, and rarely say so.
_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_OUTLYING_PERCENT = 0.5
# Neighbours in pure noise differ by 0.19 of the span of its values, and far less in a scene.
_NOISE_STEP = 0.14


@dataclass(frozen=True)
class Levels:
    black: float
    white: float

    @classmethod
    def of(cls, samples: NDArray[Any], valid: NDArray[np.bool_] | bool = True) -> Self:
        """From a picture (bands, height, width), or from a sample of its pixels on a grid."""
        picture = np.where(valid & np.isfinite(samples), samples, np.nan)
        picture = _without_fill(picture)
        values = picture[~np.isnan(picture)]
        if not values.size:
            return cls(0, 1)
        low, high = _bulk(values)
        lowest, highest = _extremes(picture, values, low, high)
        bulk = values[(values >= low) & (values <= high)] if low < high else values
        floating, whole = samples.dtype.kind == "f", not np.mod(bulk, 1).any()
        # An 8-bit picture saved as 16-bit holds multiples of one of these, however dark it is.
        for step in (257, 256):
            if not floating and 0 <= lowest <= highest < 2**16 and not np.mod(bulk, step).any():
                return cls(0, 255 * step)
        depths = [2**depth - 1 for depth in _SENSOR_DEPTHS] if whole else []
        top = high if highest - high <= (high - low) else highest
        white = next((each for each in [1] * floating + depths if top <= each), None)
        fills_it = white and (white == 255 or highest - lowest >= white / 2 or lowest == highest)
        if white and low >= 0 and fills_it:
            return cls(0, white)
        return cls(lowest, highest) if lowest < highest else cls(0, abs(highest))

    def apply(self, samples: NDArray[Any]) -> NDArray[np.uint8]:
        """NaN becomes black."""
        clipped = np.clip(samples.astype(np.float64), self.black, self.white)
        levels = (clipped - self.black) * (255 / (self.white - self.black))
        return np.nan_to_num(levels, copy=False).round().astype(np.uint8)


def _bulk(values: NDArray[Any]) -> tuple[float, float]:
    ends = (_OUTLYING_PERCENT, 100 - _OUTLYING_PERCENT)
    low, high = np.percentile(values, ends, method="nearest")
    return float(low), float(high)


def _without_fill(picture: NDArray[Any]) -> NDArray[Any]:
    """Drop an untagged no-data value: the lowest or highest, if it lies far from all the rest."""
    for extreme in (np.fmin, np.fmax):
        fill = float(extreme.reduce(picture, axis=None))
        rest = picture[(picture != fill) & ~np.isnan(picture)]
        if rest.size > picture.size / 10:
            low, high = _bulk(rest)
            if 0 < high - low < max(low - fill, fill - high):
                picture = np.where(picture == fill, np.nan, picture)
    return picture


def _extremes(
    picture: NDArray[Any], values: NDArray[Any], low: float, high: float
) -> tuple[float, float]:
    """The darkest and brightest values that belong to the scene."""
    span = high - low
    steps = np.abs(np.diff(picture.astype(np.float64)))
    steps = steps[~np.isnan(steps)]
    if steps.size and np.median(steps) >= _NOISE_STEP * span:
        # The bulk is mere background, so the outliers are the subject, unless they are specks.
        corners = [picture[:, y:, x:] for y in (0, 1) for x in (0, 1)]
        squares = np.stack(
            [each[:, : picture.shape[1] - 1, : picture.shape[2] - 1] for each in corners]
        )
        return (
            float(np.fmin.reduce(squares.max(axis=0), axis=None, initial=low)),
            float(np.fmax.reduce(squares.min(axis=0), axis=None, initial=high)),
        )
    near = values[(values >= low - span / 8) & (values <= high + span / 8)]
    return float(near.min()), float(near.max())
