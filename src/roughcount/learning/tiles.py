"""Labelled tiles for methods whose network reads squares of one size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from roughcount.counting.preprocessing import Pixels, Preprocessing, cut_tiles
from roughcount.learning.augment import cut_out, jitter
from roughcount.learning.split import Example
from roughcount.learning.targets import Box, Targets

# Labelled regions are joined into a tile if at least this many fit along its side.
_FINE_REGIONS = 3
_SLIVER_SHARE = 0.6
_TRIES = 8
_MOST_PIXELS = 16_000_000


@dataclass(frozen=True)
class Sample:
    """A box of one photo that holds `low` to `high`, to be read as `grid` (rows, columns) tiles."""

    photo: int
    box: Box
    low: float
    high: float
    grid: tuple[int, int] = (1, 1)


def count_tiles(examples: list[Example], preprocessing: Preprocessing) -> int:
    views = [preprocessing.input_size(each.photo.size) for each in examples]
    return sum(width * height for width, height in views) // preprocessing.multiple**2


def matched_to_labels(preprocessing: Preprocessing, targets: list[Targets]) -> Preprocessing:
    """If the table's tiles are too large to join, count at the scale that makes each one tile.

    Otherwise the network would train on people of one size and be asked about another.
    """
    tiled = [each for each in targets if each.tiles]
    if not tiled:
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
            "fixed_sides": None,
        }
    )


class TileSampler:
    """Draws tiles whose count follows from the labels. A lone large region comes whole."""

    def __init__(
        self, examples: list[Example], targets: list[Targets], preprocessing: Preprocessing
    ) -> None:
        self._examples, self._targets, self._preprocessing = examples, targets, preprocessing
        self.tiles_in_all = count_tiles(examples, preprocessing)

    @property
    def side(self) -> int:
        return self._preprocessing.multiple

    def draw(self, random: np.random.Generator) -> Sample:
        photo = int(random.integers(len(self._targets)))
        targets = self._targets[photo]
        size = _tile_size(self._preprocessing, targets)
        if targets.empty:
            left, top = random.random(2) * np.subtract(targets.size, size)
            return Sample(photo, (left, top, left + size[0], top + size[1]), 0, 0)
        if targets.tiles:
            return self._window(photo, np.arange(len(targets)), size, random)
        index = int(random.integers(len(targets)))
        columns, rows = np.maximum(1, np.round(targets.regions[index, 2:] / size)).astype(int)
        low, high = targets.low[index], targets.high[index]
        return Sample(photo, targets.box(index), low, high, (rows, columns))

    def quarter(self, sample: Sample, random: np.random.Generator) -> Sample | None:
        """A part of `sample` with half its sides, if the labels are fine enough to give one."""
        left, top, right, bottom = sample.box
        within = np.flatnonzero(self._targets[sample.photo].inside(sample.box))
        if len(within) < 4:
            return None
        return self._window(sample.photo, within, ((right - left) / 2, (bottom - top) / 2), random)

    def pixels(self, sample: Sample, random: np.random.Generator, augment: bool) -> Pixels:
        """Shape (tiles, side, side, 3), mirrored half of the time."""
        size = (sample.grid[1] * self.side, sample.grid[0] * self.side)
        image = cut_out(self._examples[sample.photo].photo, sample.box, size)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        view = np.array(jitter(image, random) if augment else image)
        return cut_tiles(view, self.side).reshape(-1, self.side, self.side, 3)

    def _window(
        self,
        photo: int,
        anchors: np.ndarray,
        size: tuple[float, float],
        random: np.random.Generator,
    ) -> Sample:
        targets = self._targets[photo]
        for _ in range(_TRIES):
            anchor = targets.anchor(size, random, anchors)
            box = targets.window(anchor, size, random)
            inside = targets.inside(box)
            area = (box[2] - box[0]) * (box[3] - box[1])
            # Regions that overlap or leave holes do not add up to the count of their bounds.
            if not np.isclose(targets.regions[inside, 2:].prod(axis=1).sum(), area, rtol=1e-3):
                box, inside = targets.box(anchor), np.arange(len(targets)) == anchor
            if min((box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]) >= _SLIVER_SHARE:
                break
        return Sample(photo, box, targets.low[inside].sum(), targets.high[inside].sum())


def _tile_size(preprocessing: Preprocessing, targets: Targets) -> tuple[float, float]:
    """The part of the photo that one tile shows when the photo is counted."""
    width, height = targets.size
    view = preprocessing.input_size((round(width), round(height)))
    return preprocessing.multiple * width / view[0], preprocessing.multiple * height / view[1]
