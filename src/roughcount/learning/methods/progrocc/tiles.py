"""Training tiles: those that the prompts can count, and a fixed set of them encoded once."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from roughcount.errors import TrainingError
from roughcount.learning.cache import FeatureCache
from roughcount.learning.context import Context
from roughcount.learning.data.crops import Crops
from roughcount.learning.data.loader import load
from roughcount.learning.data.remembering import Encode
from roughcount.learning.data.windows import Window, WindowSampler
from roughcount.learning.methods.progrocc.estimation import PROMPTS

_CHUNK = 8
_GUESSES = 10
_MOST_DRAWS = 200
_MOST_SPLITS = 3
# With a time budget, encoding leaves this share for training, and stops after this many passes.
_TRAINING_SHARE = 0.15
_MOST_PASSES = 4
_FEWEST_CHUNKS = 8


def draw_countable(
    sampler: WindowSampler, random: np.random.Generator, noise: float = 0.0
) -> Window:
    """One tile of at most 999. A fuller one is split, as it will be when it is counted.

    With `noise`, its label is made rough: ten guesses, each off by up to that share.
    """
    side = sampler.preprocessing.multiple
    for _ in range(_MOST_DRAWS):
        window = sampler.draw(random)
        for _ in range(_MOST_SPLITS + 1):
            if (1 + noise) * (targets := window.targets).high.sum() <= PROMPTS - 1:
                size = min(window.size[0], side), min(window.size[1], side)
                errors = 1 + random.uniform(-noise, noise, _GUESSES) if noise else np.ones(1)
                low, high = errors.min() * targets.low, errors.max() * targets.high
                return replace(window, size=size, targets=replace(targets, low=low, high=high))
            window = sampler.quarter(window, random)
    raise TrainingError(f"The labelled tiles hold more than {PROMPTS - 1}. Label smaller tiles.")


class EncodedTile(NamedTuple):
    tokens: torch.Tensor
    """The tuned blocks' input: (tokens, width)."""
    guesses: tuple[float, float]
    """The lowest and the highest."""


class EncodedTiles(Dataset[EncodedTile]):
    """As many as there are in the photos, or as the time budget allows."""

    def __init__(
        self,
        context: Context,
        draw: Callable[[np.random.Generator], Window],
        side: int,
        lower: Encode,
        tiles: int,
        held_out_tiles: int,
    ) -> None:
        self._draw, self._side, self._seed = draw, side, context.seed
        self._cache = FeatureCache(context.workspace.path / "tiles")
        if context.workspace.load("guesses") is None:
            context.workspace.save("guesses", self._fill(context, lower, tiles, held_out_tiles))
        self._guesses = context.workspace.load("guesses")

    def __len__(self) -> int:
        return len(self._guesses)

    def __getitem__(self, index: int) -> EncodedTile:
        return EncodedTile(
            torch.from_numpy(self._cache[str(index)]["tokens"]), self._guesses[index]
        )

    def _window(self, index: int) -> Window:
        return self._draw(np.random.default_rng([self._seed, index]))

    @torch.no_grad()
    def _fill(
        self, context: Context, lower: Encode, tiles: int, held_out_tiles: int
    ) -> list[tuple[float, float]]:
        """Encode the tiles that an interrupted run has not, and return the guesses at all."""
        passes = _MOST_PASSES if context.budget.minutes else 1
        most = _CHUNK * max(_FEWEST_CHUNKS, passes * tiles // _CHUNK)
        training_seconds = _TRAINING_SHARE * 60 * (context.budget.minutes or 0)
        first = done = 0
        while str(first + _CHUNK - 1) in self._cache:
            first = done = first + _CHUNK
        kept = (self._window(index).targets for index in range(first))
        guesses = [(each.low.sum(), each.high.sum()) for each in kept]
        chunks = ([*map(self._window, range(at, at + _CHUNK))] for at in range(first, most, _CHUNK))
        started, affordable = time.monotonic(), math.inf
        for crops in load(Crops(self._side), chunks, context.device):
            if done >= max(affordable, _FEWEST_CHUNKS * _CHUNK):
                break
            with context.mixed_precision():
                tokens = lower(torch.stack([each.pixels for each in crops]).to(context.device))
            for crop, encoded in zip(crops, tokens, strict=True):
                self._cache[str(done)] = {"tokens": encoded.cpu().numpy()}
                guesses.append((crop.targets.low.sum(), crop.targets.high.sum()))
                done += 1
            context.save_clock()
            # Validation encodes tiles too, at the same pace.
            pace = (time.monotonic() - started) / (done - first)
            affordable = (
                done + (context.budget.remaining() - training_seconds) / pace - held_out_tiles
            )
            context.progress.update("Encoding tiles", done / max(done, min(most, affordable)))
        return guesses
