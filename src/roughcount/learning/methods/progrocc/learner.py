"""Training ProgRoCC: tune the image tower against the prompts, then fill the adapter."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.learning.context import Context
from roughcount.learning.data.crops import Crops
from roughcount.learning.data.loader import Data, load
from roughcount.learning.data.remembering import Encode, remembering
from roughcount.learning.data.shares import Shares
from roughcount.learning.data.teacher import tile_targets
from roughcount.learning.data.tiles import count_tiles, matched_to_labels
from roughcount.learning.data.windows import WindowSampler
from roughcount.learning.learner import Learner, Plan, Steps
from roughcount.learning.methods.progrocc import estimation
from roughcount.learning.methods.progrocc.clip import ImageTower, encode_prompts, load_clip
from roughcount.learning.methods.progrocc.network import ProgRoCC
from roughcount.learning.methods.progrocc.settings import Settings
from roughcount.learning.methods.progrocc.tiles import EncodedTiles, draw_countable

_EPOCHS = 12
_FEWEST_STEPS = 200
# The top hundred is as far as the model can point, so the truth may lie beyond it.
_SATURATED = 900
_ADAPTER_BATCH = 32


def rough_labels(guesses: Sequence[tuple[float, float]]) -> torch.Tensor:
    """A whole number between each tile's lowest and highest guess, new at every step."""
    ends = torch.tensor(guesses, dtype=torch.float32)
    return ends[:, 0].lerp(ends[:, 1], torch.rand(len(ends))).round().long()


class ProgRoCCLearner(Learner):
    network: ProgRoCC

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        self._settings, self.clips_gradients = settings, settings.clip_gradients
        self.network = _build(context, settings)
        training, held_out = context.split()
        targets = tile_targets(context, training, settings.share_tiles)
        area = round(1e6 * settings.megapixels)
        usual = Preprocessing(
            min_pixels=area,
            max_pixels=2 * area,
            multiple=self.network.tower.side,
            tiled=True,
            tile_capacity=_SATURATED,
        )
        preprocessing = matched_to_labels(usual, targets)
        self.plan = Plan(preprocessing, training, held_out)
        sampler = WindowSampler(
            [each.photo.path for each in training],
            targets,
            preprocessing,
            augment=settings.augment,
            crowd_leaning=settings.crowd_leaning,
            totals=True,
            shares=Shares.of(training),
        )
        self._draw = partial(draw_countable, sampler, noise=settings.window_noise)
        tower, tiles = self.network.tower, count_tiles(training, preprocessing)
        self._lower = _frozen_lower(tower, settings) if settings.cache else tower.lower
        if settings.cache:
            held_out_tiles = count_tiles(held_out, preprocessing)
            encoded = EncodedTiles(
                context, self._draw, tower.side, self._lower, tiles, held_out_tiles
            )
            tiles = len(encoded)
            batch = min(settings.batch, tiles)
            self.data = Data(encoded, lambda random: random.choice(tiles, batch, False).tolist())
        else:
            self.data = Data(
                Crops(tower.side),
                lambda random: [self._draw(random) for _ in range(settings.batch)],
            )
        self._tiles = tiles
        per_epoch = math.ceil(tiles / settings.batch)
        steps = max(_EPOCHS * per_epoch, _FEWEST_STEPS)
        self.steps = Steps(per_epoch, steps)
        if settings.cache:
            # Steps over cached tiles cost little beside the encoding that they would waste.
            self.steps = Steps(per_epoch, steps, fewest=_FEWEST_STEPS, most=steps)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        tuned = [each for each in self.network.parameters() if each.requires_grad]
        return [torch.optim.Adam(tuned, self._settings.learning_rate, fused=True)]

    def rate_factor(self, done: float) -> float:
        return super().rate_factor(done) if self._settings.decay else 1.0

    def forward(self, batch: list[Any]) -> torch.Tensor:
        settings, network = self._settings, self.network
        images, counts = self._embed(batch)
        network.labels_seen += counts.bincount(minlength=estimation.PROMPTS)
        logits = network.inverse_temperature * images @ network.prompts.T
        if network.progressive:
            contrastive = estimation.progressive_contrastive_loss(logits, counts)
            choice = estimation.stage_loss(logits, counts, settings.label_spread)
        else:
            contrastive = estimation.contrastive_loss(logits, counts)
            choice = estimation.flat_loss(logits, counts, settings.label_spread)
        return settings.contrastive_weight * contrastive + settings.stage_weight * choice

    @torch.no_grad()
    def finish(self) -> None:
        settings, network = self._settings, self.network
        network.adapter.clear()
        torch.manual_seed(self.context.seed)
        keys = self._adapter_keys()
        batches = load(self.data.dataset, keys, self.context.device)
        for _ in self.context.progress.track("Filling the adapter", keys):
            for image, count in zip(*self._embed(next(batches)), strict=True):
                text = network.prompts[count]
                network.adapter.update(
                    image, text, settings.adapter_threshold, settings.adapter_mix
                )

    @torch.no_grad()
    def read(self, pixels: Pixels) -> Prediction:
        tokens = self._lower(torch.from_numpy(pixels.copy())[None].to(self.context.device))
        cells, features = self.network.from_tokens(tokens.float())
        return Prediction.of(pixels, cells[0].cpu().numpy(), features[0].cpu().numpy())

    @torch.no_grad()
    def closing_seconds(self) -> float:
        keys, started = self._adapter_keys(), time.monotonic()
        if keys:
            self._embed([self.data.dataset[key] for key in keys[0]])
        return (time.monotonic() - started) * len(keys) + super().closing_seconds()

    def _adapter_keys(self) -> list[list[Any]]:
        """Enough tiles to write every pair twice. Earlier ones would only be replaced."""
        settings, random = self._settings, np.random.default_rng(self.context.seed)
        tiles = min(self._tiles, 2 * settings.adapter_pairs) if settings.adapter else 0
        keys = [index if settings.cache else self._draw(random) for index in range(tiles)]
        return [keys[at : at + _ADAPTER_BATCH] for at in range(0, tiles, _ADAPTER_BATCH)]

    def _embed(self, batch: list[Any]) -> tuple[torch.Tensor, torch.Tensor]:
        """The unit embeddings and labels of encoded tiles, or of crops if there is no cache."""
        inputs = torch.stack([each[0] for each in batch]).to(self.context.device)
        tower = self.network.tower
        with self.context.mixed_precision():
            if self._settings.cache:
                images, guesses = tower.upper(inputs.float()), [each.guesses for each in batch]
            else:
                images = tower.upper(tower.lower(inputs))
                guesses = [(each.targets.low.sum(), each.targets.high.sum()) for each in batch]
        return images, rough_labels(guesses).to(images.device)


def _frozen_lower(tower: ImageTower, settings: Settings) -> Encode:
    frozen = [each for each in tower.parameters() if not each.requires_grad]
    name = f"{settings.backbone} {settings.weights} {settings.depth} below {settings.tuned_blocks}"
    return remembering(tower.lower, name, frozen)


def _build(context: Context, settings: Settings) -> ProgRoCC:
    weights = None if context.parent else settings.weights
    clip = load_clip(settings.backbone, weights).to(context.device)
    tower = ImageTower(clip.visual, settings.tuned_blocks, settings.depth)
    progressive = settings.decoding == "progressive"
    network = ProgRoCC(tower, settings.adapter_pairs, progressive, settings.power_of_prior)
    if context.parent:
        context.load_parent(network)
    else:
        context.progress.update("Encoding the prompts", 0.0)
        network.prompts.copy_(encode_prompts(clip, settings.prompt))
        network.inverse_temperature.copy_(clip.logit_scale.detach().exp())
    return network.to(context.device)
