"""Training a ConvNeXt as plain convolutions, which follow the features of the one they replace."""

import numpy as np
import torch
from torch.nn import functional

from roughcount.counting.model import Model
from roughcount.learning.context import Context
from roughcount.learning.data.crops import Crop
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.tuned import TunedLearner
from roughcount.learning.plain import PlainNet, regress

_FITTED_WINDOWS = 48
# At the first step and the last. The features lead at first, and then the labels.
_FEATURE_WEIGHTS = (400.0, 40.0)


class StudentLearner(TunedLearner):
    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        # In a list, it is no part of the network until `begin`.
        self._plain = [PlainNet(self.network.encoder).to(context.device)]
        self._former = context.parent and Model.open(context.parent.path).graph.with_cell_features()
        self._variance, self._weight = 1.0, 0.0

    @property
    def can_revert(self) -> bool:
        return False

    @torch.no_grad()
    def begin(self) -> None:
        network, random = self.network, np.random.default_rng(self.context.seed)
        side = network.stride * max(1, min(self._settings.crops) // network.stride)
        crops = (self.data.dataset[self.sampler.draw(random, side)] for _ in range(_FITTED_WINDOWS))
        pixels = torch.stack([_square(each.pixels, side) for each in crops]).to(self.context.device)
        cells, plain = network.embed(pixels), self._plain.pop()
        plain.imitate(network.encoder, pixels)
        network.encoder.model = plain.to(memory_format=torch.channels_last)
        assert isinstance(network.projection, torch.nn.Linear)
        regress(network.projection, network.joined(pixels), cells)
        self._variance = float(cells.var(dim=(0, 1, 2)).mean())

    def reach(self, done: float) -> None:
        self._weight = float(np.interp(done, (0, 1), _FEATURE_WEIGHTS))

    def loss(self, cells: torch.Tensor, crop: Crop) -> torch.Tensor:
        """Labels say little of each cell, and features much."""
        loss = super().loss(cells, crop)
        if not self._former:
            return loss
        wanted = torch.as_tensor(self._former(crop.pixels.cpu().numpy()).cell_features)
        error = functional.mse_loss(cells, wanted.to(cells.device)) / self._variance
        return loss + self._weight * error


def _square(pixels: torch.Tensor, side: int) -> torch.Tensor:
    """A window of another shape is repeated, or cut."""
    rows, columns = (torch.arange(side) % length for length in pixels.shape[:2])
    return pixels[rows][:, columns]
