"""Training tiles as the tuned blocks' input: drawn afresh, or encoded once and kept on disk."""

import math
import time

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.errors import TrainingError
from roughcount.learning.job import Job
from roughcount.learning.memo import Encode
from roughcount.learning.methods.progrocc.clip import ImageTower
from roughcount.learning.methods.progrocc.estimation import PROMPTS
from roughcount.learning.tiles import Sample, TileSampler

_CHUNK = 8
_MOST_DRAWS = 200
# With a time budget, encoding leaves this share for training, and stops after this many passes.
_TRAINING_SHARE = 0.15
_MOST_PASSES = 4
_FEWEST_CHUNKS = 8

Batch = tuple[torch.Tensor, NDArray[np.float64]]
"""Tokens (tiles, tokens, width), and each tile's lowest and highest guess (tiles, 2)."""


def draw_countable(sampler: TileSampler, random: np.random.Generator) -> Sample:
    """A tile of at most 999. A fuller one is split, as it will be when it is counted."""
    for _ in range(_MOST_DRAWS):
        sample: Sample | None = sampler.draw(random)
        for _ in range(4):
            if sample is None:
                break
            if sample.high <= PROMPTS - 1:
                return sample
            sample = sampler.quarter(sample, random)
    raise TrainingError(f"The labelled tiles hold more than {PROMPTS - 1}. Label smaller tiles.")


class FreshTiles:
    def __init__(self, job: Job, sampler: TileSampler, lower: Encode) -> None:
        self._job, self._sampler, self._lower = job, sampler, lower
        self.size = sampler.tiles_in_all

    def batch(self, indices: NDArray[np.int64], random: np.random.Generator) -> Batch:
        samples = [draw_countable(self._sampler, random) for _ in indices]
        pixels = np.concatenate([self._sampler.pixels(each, random, False) for each in samples])
        with self._job.mixed_precision():
            tokens = self._lower(torch.from_numpy(pixels).to(self._job.device))
        return tokens, np.array([(each.low, each.high) for each in samples])


class CachedTiles:
    """One file of fixed-size records, so that an interrupted run goes on where it stopped."""

    def __init__(self, job: Job, fresh: FreshTiles, tower: ImageTower, held_out_tiles: int) -> None:
        self._device = job.device
        self._file = job.workspace.path / "tiles.bin"
        shape = tuple(tower.visual.positional_embedding.shape)
        self._record = np.dtype([("guesses", np.float64, 2), ("tokens", np.float16, shape)])
        if job.workspace.load("tiles") is None:
            self._fill(job, fresh, held_out_tiles)
        self.size: int = job.workspace.load("tiles")

    def counts(self) -> NDArray[np.float64]:
        """The middle of each tile's guesses."""
        guesses = np.empty((self.size, 2))
        with self._file.open("rb", buffering=0) as file:
            for index, row in enumerate(guesses):
                file.seek(index * self._record.itemsize)
                file.readinto(row.data)
        middles: NDArray[np.float64] = guesses.mean(axis=1)
        return middles

    def batch(self, indices: NDArray[np.int64], random: np.random.Generator) -> Batch:
        records = np.empty(len(indices), self._record)
        with self._file.open("rb", buffering=0) as file:
            for row, index in zip(
                records.view(np.uint8).reshape(len(indices), -1), indices, strict=True
            ):
                file.seek(int(index) * self._record.itemsize)
                file.readinto(row.data)
        return torch.from_numpy(records["tokens"]).to(self._device).float(), records["guesses"]

    @torch.no_grad()
    def _fill(self, job: Job, fresh: FreshTiles, held_out_tiles: int) -> None:
        passes = _MOST_PASSES if job.budget.minutes else 1
        chunks = max(_FEWEST_CHUNKS, passes * fresh.size // _CHUNK)
        training_seconds = _TRAINING_SHARE * 60 * (job.budget.minutes or 0)
        with self._file.open("ab") as file:
            first = done = file.tell() // (_CHUNK * self._record.itemsize)
            file.truncate(done * _CHUNK * self._record.itemsize)
            started, affordable = time.monotonic(), math.inf
            while done < _FEWEST_CHUNKS or done < min(chunks, affordable):
                random = np.random.default_rng([job.seed, done])
                tokens, guesses = fresh.batch(np.arange(_CHUNK), random)
                records = np.empty(_CHUNK, self._record)
                records["tokens"], records["guesses"] = tokens.half().cpu().numpy(), guesses
                file.write(records.tobytes())
                done += 1
                job.save_clock()
                # Validation encodes tiles too, at the same pace.
                pace = (time.monotonic() - started) / (done - first)
                spare = (job.budget.remaining() - training_seconds) / pace - held_out_tiles / _CHUNK
                affordable = done + spare
                job.progress.update("Encoding tiles", done / max(done, min(chunks, affordable)))
        job.workspace.save("tiles", done * _CHUNK)
