"""Batches through PyTorch's `DataLoader`. A step's batch depends only on the seed and the step."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

_MOST_WORKERS = 8

Draw = Callable[[np.random.Generator], Sequence[Any]]


@dataclass(frozen=True)
class Data:
    dataset: Dataset[Any]
    """Does the slow part, perhaps in a worker process, and so holds no network."""
    draw: Draw
    """The dataset's keys for one step. It must not depend on what has been learned."""


@dataclass(frozen=True)
class StepSampler(Sampler[Sequence[Any]]):
    """The keys of each step from `first` on, so that a resumed run goes on where it stopped."""

    draw: Draw
    seed: int
    process: int = 0
    first: int = 0

    def chance(self, step: int) -> tuple[int, np.random.Generator]:
        """A seed for PyTorch, and a generator for drawing the batch."""
        random = np.random.default_rng([self.seed, step, self.process])
        return int(random.integers(2**63)), random

    def __iter__(self) -> Iterator[Sequence[Any]]:
        return (self.draw(self.chance(step)[1]) for step in count(self.first))


def load(
    dataset: Dataset[Any], keys: Iterable[Sequence[Any]], device: torch.device
) -> Iterator[list[Any]]:
    """A list of the dataset's items for each list of `keys`."""
    workers = worker_count(device)
    loader = DataLoader(
        dataset,
        batch_sampler=keys,  # type: ignore[arg-type]
        collate_fn=list,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork" if workers else None,
    )
    return iter(loader)


def worker_count(device: torch.device) -> int:
    """None on a CPU, whose cores are busy. Only Linux can start them without rerunning a script."""
    if device.type == "cpu" or sys.platform != "linux":
        return 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return max(0, min(cores - 1, _MOST_WORKERS))
