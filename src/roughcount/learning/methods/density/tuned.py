"""Fine-tuning the whole network on random windows of the photos."""

import math
from functools import partial

import numpy as np
import torch

from roughcount.learning.context import Context
from roughcount.learning.data.crops import Crop, Crops, stitch
from roughcount.learning.data.loader import Data
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.transforms import DISGUISE, JITTER
from roughcount.learning.data.windows import Window, WindowSampler
from roughcount.learning.learner import Learner, Plan, Steps
from roughcount.learning.methods.density.assembly import (
    as_tiles,
    build_network,
    initialise,
    preprocessing_for,
    starts_with_relu,
)
from roughcount.learning.methods.density.loss import count_loss, typical_count
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.rectifiers import sharpen
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.zooms import draw_zoom
from roughcount.learning.optimisers import muon_and_adamw

_EPOCHS = 10
_FEWEST_STEPS = 200
_WEIGHT_DECAY = 0.02
_WHITENING = 0.5
# Tile counts say enough to move the encoder fast. One guess per photo would be learned by heart.
_TILE_RATE = 4e-4
_GUESS_RATE = 1e-4
_TRANSFORMER_RATE_SHARE = 0.1
_CROWD_LEANING = 0.7
# An empty window weighs the square root of 1 + this times the people falsely seen in it.
_FALSE_COUNT_WEIGHT = 2.5
_SHARPENING_SHARE = 0.12


class TunedLearner(Learner):
    network: DensityNetwork

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        self._settings = settings
        self.network = build_network(context, settings)
        preprocessing = preprocessing_for(self.network, settings)
        training, held_out = context.split()
        if not context.parent:
            initialise(context, self.network, preprocessing, training, _WHITENING)

        self._targets = [Targets.of(each.photo) for each in training]
        self._typical = typical_count(training)
        batch_pixels = 1e6 * settings.batch_megapixels
        steps_per_epoch = math.ceil(
            sum(
                _steps_to_cover(targets, preprocessing.scale(each.photo.size), batch_pixels)
                for each, targets in zip(training, self._targets, strict=True)
            )
        )
        self.steps = Steps(steps_per_epoch, max(_EPOCHS * steps_per_epoch, _FEWEST_STEPS))
        # Zooming needs a network that knows many sizes, and has not learned to make up for
        # photos that were reduced. Then it also leaves the held-out photos, and the range, alone.
        knows_sizes = settings.zoom > 1 and all(each.tiles or each.empty for each in self._targets)
        reduced = any(preprocessing.scale(each.photo.size) < 1 for each in training + held_out)
        if knows_sizes and not reduced and not preprocessing.tiled:
            preprocessing = preprocessing.model_copy(update={"zooms": True})
        self.plan = Plan(preprocessing, training, held_out, int8=settings.int8)
        sampler = WindowSampler(
            [each.photo.path for each in training],
            self._targets,
            preprocessing,
            partial(draw_zoom, settings.zoom) if settings.zoom > 1 else None,
            crowd_leaning=_CROWD_LEANING,
        )

        def draw(random: np.random.Generator) -> list[Window]:
            return sampler.fill(random, 0.9 * batch_pixels, int(random.choice(settings.crops)))

        self.data = Data(Crops(preprocessing.multiple, JITTER, if_empty=DISGUISE), draw)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        tiled_labels = any(each.tiles for each in self._targets)
        rate = _TILE_RATE if tiled_labels else _GUESS_RATE
        if self.plan.preprocessing.tiled:
            rate *= _TRANSFORMER_RATE_SHARE
        rate = self._settings.learning_rate or rate
        return muon_and_adamw(self.network.parameters(), rate, _WEIGHT_DECAY)

    @property
    def can_revert(self) -> bool:
        return self._settings.relu == starts_with_relu(self.context)

    def reach(self, done: float) -> None:
        if self._settings.relu and not starts_with_relu(self.context):
            sharpen(self.network.encoder, min(done / _SHARPENING_SHARE, 1.0))

    def forward(self, batch: list[Crop]) -> torch.Tensor:
        losses = []
        for crop, cells in zip(batch, self._embed(batch), strict=True):
            sums = crop.targets.sums(self.network.heads(cells))
            loss = count_loss(sums, crop.targets, self._typical).mean()
            if crop.targets.empty:
                loss = loss * (1 + _FALSE_COUNT_WEIGHT * sums.detach().mean()).sqrt()
            losses.append(loss)
        return torch.stack(losses).sum()

    def _embed(self, crops: list[Crop]) -> list[torch.Tensor]:
        """The cells of each crop. Crops of one shape pass through the encoder together."""
        views = [as_tiles(each.pixels, self.plan.preprocessing) for each in crops]
        cells: dict[int, torch.Tensor] = {}
        for shape in dict.fromkeys(tiles.shape for tiles, _ in views):
            alike = [index for index, (tiles, _) in enumerate(views) if tiles.shape == shape]
            pixels = torch.cat([views[index][0] for index in alike]).to(self.context.device)
            with self.context.mixed_precision():
                embedded = self.network.embed(pixels)
            for index, tiles in zip(alike, embedded.float().chunk(len(alike)), strict=True):
                cells[index] = stitch(tiles, views[index][1])
        return [cells[index] for index in range(len(crops))]


def _steps_to_cover(targets: Targets, scale: float, batch_pixels: float) -> float:
    """How many steps see as many pixels as the photo has. A labelled region is never cut."""
    region_pixels = float(np.median(targets.regions[:, 2:].prod(axis=1))) * scale**2
    step_pixels = batch_pixels if targets.empty else max(batch_pixels, region_pixels)
    return targets.size[0] * targets.size[1] * scale**2 / step_pixels
