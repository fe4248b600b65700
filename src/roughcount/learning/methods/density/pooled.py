"""An overview network for any scene. Its frozen encoder reads a fixed pool of windows once."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from roughcount.counting.folder import GRAPH
from roughcount.counting.graph import TiledGraph, open_graph
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.learning.context import Context
from roughcount.learning.data.loader import Data
from roughcount.learning.data.remembering import Encode, remembering
from roughcount.learning.data.windows import Window
from roughcount.learning.learner import Steps
from roughcount.learning.methods.density.overview import OverviewNetwork
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.tuned import TunedLearner
from roughcount.learning.optimisers import muon_and_adamw
from roughcount.learning.orientation import Weights

_EPOCHS = 7
_RATE, _CONTINUED_RATE = 2.5e-3, 3e-4
_WEIGHT_DECAY = 0.12
# In the features' own deviations: one shift for a whole window, as another camera would give,
# and noise for each cell. Eight bits will add about 0.12 of that.
_SHIFT, _NOISE = 0.12, 0.2
_DROPPED_CHANNELS = 0.05


class PooledLearner(TunedLearner):
    network: OverviewNetwork

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        fixed = self.network.tile_encoder().requires_grad_(False)
        name = settings.model_dump_json(include={"backbone", "levels", "overview"})
        scratch = context.workspace.path / "windows"
        join: Encode = self.network.joined
        if context.parent and settings.int8 and context.parent.card.settings.get("int8"):
            # Rounding the encoder again would move the features that other heads read.
            self.plan = replace(self.plan, encoder_of=context.parent.verified(GRAPH))
            if context.device.type == "cpu":
                name, join = name + context.parent.card.checksums[GRAPH], self._as_counted()
        self._joined = remembering(join, name, fixed.state_dict().values(), scratch)
        batch = math.ceil(1e6 * settings.batch_megapixels / np.square(settings.crops).mean())
        per_epoch = math.ceil(settings.windows / batch)
        self.steps = Steps(per_epoch, _EPOCHS * per_epoch, most=_EPOCHS * per_epoch)

        def numbered(number: int) -> Window:
            random = np.random.default_rng([context.seed, number])
            return self.sampler.draw(random, int(random.choice(settings.crops)))

        def draw(random: np.random.Generator) -> list[Window]:
            return [numbered(each) for each in random.integers(settings.windows, size=batch)]

        self.data = Data(self.data.dataset, draw)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate = self._settings.learning_rate or (_CONTINUED_RATE if self.context.parent else _RATE)
        return muon_and_adamw(
            self.network.parameters(), rate, _WEIGHT_DECAY, self.context.fast_dtype
        )

    def orientation(self) -> Weights:
        """A parent's still holds, since the head has moved little and the encoder not at all."""
        parent = self.context.parent
        return parent.card.orientation if parent else super().orientation()

    @torch.no_grad()
    def read(self, pixels: Pixels) -> Prediction:
        joined = self._joined(torch.tensor(pixels[None], device=self.context.device)).float()
        cells, features, *_ = self.network.outputs(self.network.projection(joined))
        return Prediction.of(pixels, cells[0].cpu().numpy(), features[0].cpu().numpy())

    def _as_counted(self) -> Encode:
        """The parent's encoder in eight bits, which a CPU also runs faster."""
        assert self.plan.encoder_of
        network, graph = self.network, open_graph(self.plan.encoder_of)
        assert isinstance(graph, TiledGraph)

        def joined(pixels: torch.Tensor) -> torch.Tensor:
            features = np.stack(graph.encode_tiles(list(network.cut(pixels).numpy())))
            return network.beside(*network.join(pixels, torch.from_numpy(features)))

        return joined

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().embed(pixels)
        with torch.no_grad():
            cells = self._joined(pixels).float()
        whole = torch.ones_like(cells[:, :1, :1])
        noise = _SHIFT * torch.randn_like(whole) + _NOISE * torch.randn_like(cells)
        cells = cells + cells.std(dim=(0, 1, 2)) * noise
        mixed: torch.Tensor = self.network.projection(
            cells * functional.dropout(whole, _DROPPED_CHANNELS)
        )
        return mixed
