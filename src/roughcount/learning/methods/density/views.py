"""The frozen encoder's output for each photo, at as many sizes as the budget allows."""

import time
from collections.abc import Sequence
from itertools import count, product, takewhile
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.utils.data import Dataset

from roughcount.counting.preprocessing import Preprocessing
from roughcount.inputs.photos import open_photo
from roughcount.learning.budget import FEWEST_IN_A_HURRY
from roughcount.learning.cache import FeatureCache
from roughcount.learning.context import Context
from roughcount.learning.data.crops import stitch
from roughcount.learning.data.loader import load
from roughcount.learning.data.remembering import Encode, remembering
from roughcount.learning.data.shares import Shares
from roughcount.learning.methods.density.assembly import SAMPLED_PHOTOS, as_tiles
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.overview import OverviewNetwork
from roughcount.learning.split import Example

# The share of a time budget that encoding is planned to take, and the share at which it stops.
_PLANNED_SHARE = 0.7
_LAST_SHARE = 0.85
# Fewer photos at this share of the area teach more than all of them at less.
_WORTHWHILE_AREA = 0.4
_ENOUGH_PHOTOS = 50
_PROBE_SIDE = 256
_SHIFT = 0.18
BATCH = 4

Shifts = dict[int, NDArray[np.float64]]
"""For each view's number, how far each feature moves, in its own deviations."""


class View(NamedTuple):
    """View 0 is the photo as it will be counted. Odd ones are encoded in a mirror."""

    example: Example
    number: int = 0
    zoom: float = 1.0

    @property
    def key(self) -> str:
        return f"{self.example.fingerprint}-{self.number}"


class ViewEncoder:
    def __init__(self, context: Context, network: DensityNetwork, name: str) -> None:
        """`name` holds whatever shapes the encoder's output, besides its weights."""
        self._context = context
        self._network = network
        # An overview network's `joined` has weights besides the encoder's.
        fixed = network.tile_encoder() if isinstance(network, OverviewNetwork) else network.encoder
        self._joined = remembering(network.joined, name, fixed.state_dict().values())
        self.cache = FeatureCache(context.workspace.path / "features")

    def read(self, example: Example, number: int = 0) -> torch.Tensor:
        """Shape (rows, columns, width), float32."""
        return _cells(self.cache, View(example, number)).to(self._context.device)

    def further_views(self, example: Example) -> list[int]:
        """Those for which there was time."""
        return list(takewhile(lambda number: View(example, number).key in self.cache, count(1)))

    def affordable_area(self, preprocessing: Preprocessing, examples: list[Example]) -> float:
        """The share of the usual area at which the time budget can encode the photos."""
        if self._context.budget.minutes is None:
            return 1.0
        side = preprocessing.multiple * max(1, _PROBE_SIDE // preprocessing.multiple)
        probe = torch.zeros(1, side, side, 3, dtype=torch.uint8, device=self._context.device)
        timings = []
        for _ in range(4):
            started = time.monotonic()
            self._embed(probe, self._network.joined)
            timings.append(time.monotonic() - started)
        affordable = _PLANNED_SHARE * self._context.budget.remaining() * side**2 / min(timings)
        affordable -= min(len(examples), SAMPLED_PHOTOS) * side**2

        share = 1.0
        while share > 0.05:
            smaller = preprocessing.at_area(share)
            needed = examples if share > _WORTHWHILE_AREA else examples[:_ENOUGH_PHOTOS]
            if sum(np.prod(smaller.input_size(each.photo.size)) for each in needed) <= affordable:
                break
            share *= 0.9
        return share

    def fill(self, preprocessing: Preprocessing, examples: list[Example], required: int) -> int:
        """Encode photos in order until time runs short, and return how many are done.

        The first `required` are encoded whatever the time.
        """
        views = [View(each) for each in examples]
        fewest = required + FEWEST_IN_A_HURRY
        return self._encode("Encoding photos", preprocessing, views, fewest, _LAST_SHARE)

    def add_views(
        self, preprocessing: Preprocessing, examples: list[Example], zooms: Sequence[float]
    ) -> None:
        """Encode the photos again at each of `zooms` times the size, while there is time."""
        work = product(enumerate(zooms, start=1), examples)
        views = [View(example, number, zoom) for (number, zoom), example in work]
        self._encode("Encoding other sizes", preprocessing, views, 0, _PLANNED_SHARE)

    def _encode(
        self, stage: str, preprocessing: Preprocessing, views: list[View], fewest: int, share: float
    ) -> int:
        """Stops after the `fewest`, once this `share` of the time is spent."""
        context = self._context
        missing = [index for index, each in enumerate(views) if each.key not in self.cache]
        pictures = load(
            _Pictures(preprocessing, views), ([each] for each in missing), context.device
        )
        for index in context.progress.track(stage, missing):
            if index >= fewest and context.budget.has_spent(share):
                return index
            view, [pixels] = views[index], next(pictures)
            if view.key not in self.cache:  # A table may name two copies of one photo.
                tiles, rows = as_tiles(pixels.to(context.device), preprocessing)
                encoded = [self._embed(row, self._joined) for row in tiles.chunk(rows)]
                cells = stitch(torch.cat(encoded), rows)
                cells = cells.flip(1) if view.number % 2 else cells
                self.cache[view.key] = {"cells": cells.numpy()}
                context.save_clock()
        return len(views)

    @torch.no_grad()
    def _embed(self, pixels: torch.Tensor, join: Encode) -> torch.Tensor:
        with self._context.mixed_precision():
            joined = join(pixels)
        cells: torch.Tensor = self._network.projection(joined.float())
        return cells.half().cpu()


def _cells(cache: FeatureCache, view: View) -> torch.Tensor:
    return torch.from_numpy(cache[view.key]["cells"]).float()


class _Pictures(Dataset[torch.Tensor]):
    def __init__(self, preprocessing: Preprocessing, views: list[View]) -> None:
        self._preprocessing, self._views = preprocessing, views

    def __getitem__(self, index: int) -> torch.Tensor:
        (example, number, zoom), step = self._views[index], self._preprocessing.multiple
        width, height = (
            max(1, round(zoom * side / step)) * step
            for side in self._preprocessing.input_size(example.photo.size)
        )
        image = open_photo(example.photo.path, at_least=lambda _: (width, height)).image
        pixels = torch.from_numpy(np.array(image.resize((width, height), Image.Resampling.BICUBIC)))
        return pixels.flip(1) if number % 2 else pixels


class ViewedPhoto(NamedTuple):
    photo: int
    views: list[torch.Tensor]
    """The cells of view 0, and of one more if there is any."""


class ShiftedViews(Dataset[ViewedPhoto]):
    """Each view has one shift of all its features, as another camera or light would give.

    Noise per cell would average out in the sum, and dropout makes the counts low.
    """

    def __init__(self, encoder: ViewEncoder, examples: list[Example]) -> None:
        self._cache, self._examples = encoder.cache, examples
        self._further = [encoder.further_views(each) for each in examples]
        self._shares = Shares.of(examples)
        self._width = encoder.read(examples[0]).shape[-1]

    def draw(self, random: np.random.Generator) -> list[tuple[int, Shifts]]:
        keys = []
        photos = random.permutation(len(self._examples))[:BATCH].tolist()
        if self._shares:
            photos = [int(random.choice(self._shares.table(random))) for _ in photos]
        for photo in photos:
            shifts = {0: random.normal(0, _SHIFT, self._width)}
            if self._further[photo]:
                number = int(random.choice(self._further[photo]))
                shifts[number] = random.normal(0, _SHIFT, self._width)
            keys.append((photo, shifts))
        return keys

    def __getitem__(self, key: tuple[int, Shifts]) -> ViewedPhoto:
        (photo, shifts), views = key, []
        for number, shift in shifts.items():
            cells = _cells(self._cache, View(self._examples[photo], number))
            spread = cells[::3, ::3].std(dim=(0, 1), correction=0)
            views.append(cells.add_(torch.from_numpy(shift).float() * spread))
        return ViewedPhoto(photo, views)
