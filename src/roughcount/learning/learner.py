"""The interface between a method and the training loop."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.tiles import predict_view
from roughcount.learning.context import Context
from roughcount.learning.data.loader import Data
from roughcount.learning.orientation import Weights
from roughcount.learning.split import Example

_WARM_UP = 0.04
_DECAY = 0.7


@dataclass(frozen=True)
class Steps:
    per_epoch: int
    default: int
    """How long to train when the user gives no budget."""
    fewest: int = 20
    """Even a budget that is already spent gets these, rather than a useless model."""
    most: int | None = None
    """Where more steps only fit the labels' noise, a run with time to spare stops."""


class Trainable(nn.Module, ABC):
    """What the loop trains. Its `state_dict` is the checkpoint."""

    data: Data
    steps: Steps
    clips_gradients = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    @abstractmethod
    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Optimisers at their peak learning rates."""

    @abstractmethod
    def forward(self, batch: list[Any]) -> torch.Tensor:
        """The loss on some of the dataset's items. Only PyTorch's generator is seeded for it."""

    def rate_factor(self, done: float) -> float:
        """The share of the peak learning rate when the run is `done` (0 to 1) complete."""
        return min(0.02 + done / _WARM_UP, 1.0, (1 - done) / _DECAY)

    def reach(self, done: float) -> None:
        """Called before each step and after the last, for whatever else follows the schedule."""

    def closing_seconds(self) -> float:
        """How much of a time budget to keep for the work after the last step."""
        return 0.0


@dataclass(frozen=True)
class Plan:
    """What a method has decided about its model."""

    preprocessing: Preprocessing
    trained_on: list[Example]
    held_out: list[Example]
    """Under cross-validation these are the same photos as `trained_on`."""
    int8: bool = False
    public_encoder: bool = False
    """The encoder's weights are as published, so the model folder need not hold them."""
    general: bool = False
    """It is for any scene. So it keeps no scale, and its range is fitted across the tables."""
    encoder_of: Path | None = None
    """An eight-bit graph of the same tiled encoder, to be kept as it is."""


class Learner(Trainable):
    """One run of one method.

    `network` is what gets exported. It maps pixels (batch, height, width, 3; uint8; RGB) to
    non-negative count maps (batch, rows, columns) and feature vectors (batch, length). The further
    outputs of a graph may follow.
    """

    network: nn.Module
    plan: Plan

    def __init__(self, context: Context, settings: BaseModel) -> None:
        super().__init__(context)
        self.card_settings = settings

    @property
    def can_revert(self) -> bool:
        """Whether the parent's weights would still suit the network."""
        return True

    def finish(self) -> None:
        """Work on the network that follows the last step."""

    @property
    def closer_looks(self) -> int:
        """How often it may be trained again at a larger size."""
        return 0

    def settings_at(self, megapixels: float) -> BaseModel:
        """Its settings for a closer look."""
        raise NotImplementedError

    def orientation(self) -> Weights:
        """For the trained network's card."""
        return self.context.parent.card.orientation if self.context.parent else ()

    def read(self, pixels: Pixels) -> Prediction:
        """What the exported graph will say of one tile, or of one view that is not tiled."""
        return run_network(self.network, pixels)

    def read_held_out(self, example: Example) -> Prediction:
        """The map and features of a held-out photo, from weights that never saw its label."""
        return self.read_photo(example)

    def read_photo(self, example: Example) -> Prediction:
        view, _ = self.plan.preprocessing.read(example.photo.path)
        return predict_view(self.read, self.plan.preprocessing, view)

    def closing_seconds(self) -> float:
        """How long `finish` and reading the held-out photos will take."""
        self.eval()
        held_out, preprocessing = self.plan.held_out, self.plan.preprocessing
        areas = [math.prod(preprocessing.input_size(each.photo.size)) for each in held_out]
        smallest = held_out[areas.index(min(areas))]
        self.read_held_out(smallest)  # The first call is slower than the rest.
        started = time.monotonic()
        self.read_held_out(smallest)
        return (time.monotonic() - started) * sum(areas) / min(areas)


@torch.no_grad()
def run_network(network: nn.Module, pixels: Pixels) -> Prediction:
    """Run a network as the exported graph is run: one picture, in float32."""
    device = next(network.parameters()).device
    cells, features, *_ = network(torch.from_numpy(np.ascontiguousarray(pixels))[None].to(device))
    return Prediction.of(pixels, cells[0].cpu().numpy(), features[0].cpu().numpy())
