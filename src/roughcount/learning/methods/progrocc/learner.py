"""Training ProgRoCC: tune the image tower against the prompts, then fill the adapter."""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.views import Reading
from roughcount.learning.apportioning import tile_targets
from roughcount.learning.job import Job
from roughcount.learning.learner import Learner, Plan
from roughcount.learning.memo import Encode, remembering
from roughcount.learning.methods.progrocc import estimation
from roughcount.learning.methods.progrocc.clip import ImageTower, encode_prompts, load_clip
from roughcount.learning.methods.progrocc.network import ProgRoCC
from roughcount.learning.methods.progrocc.settings import Settings
from roughcount.learning.methods.progrocc.tile_source import CachedTiles, FreshTiles
from roughcount.learning.tiles import TileSampler, count_tiles, matched_to_labels

_EPOCHS = 12
_FEWEST_STEPS = 200
# The top hundred is as far as the model can point, so the truth may lie beyond it.
_SATURATED = 900
_ADAPTER_BATCH = 32
_LEAST_INTEREST = 10


def rough_labels(guesses: NDArray[np.float64], random: np.random.Generator) -> torch.Tensor:
    """A whole number between each tile's lowest and highest guess, new at every step."""
    return torch.from_numpy(random.uniform(guesses[:, 0], guesses[:, 1]).round()).long()


class ProgRoCCLearner(Learner):
    network: ProgRoCC

    def __init__(self, job: Job, settings: Settings) -> None:
        # The teacher's folder is this machine's business. Its runs go on the card instead.
        super().__init__(job, settings.model_copy(update={"teacher": None}))
        self._settings = settings
        self.network = _build(job, settings)
        training, held_out = job.split()
        targets, teacher = tile_targets(job, training, settings.teacher, settings.teacher_backbone)
        area = round(1e6 * settings.megapixels)
        usual = Preprocessing(
            min_pixels=area,
            max_pixels=2 * area,
            multiple=self.network.tower.side,
            tiled=True,
            tile_capacity=_SATURATED,
        )
        preprocessing = matched_to_labels(usual, targets)
        sampler, tower = TileSampler(training, targets, preprocessing), self.network.tower
        self._lower = _frozen_lower(tower, settings) if settings.cache else tower.lower
        fresh = FreshTiles(job, sampler, self._lower)
        self._tiles: CachedTiles | FreshTiles = fresh
        self._chances = None
        if settings.cache:
            self._tiles = CachedTiles(job, fresh, tower, count_tiles(held_out, preprocessing))
            interest = (self._tiles.counts() + _LEAST_INTEREST) ** settings.crowd_leaning
            self._chances = interest / interest.sum()
        per_epoch = math.ceil(self._tiles.size / settings.batch)
        steps = max(_EPOCHS * per_epoch, _FEWEST_STEPS)
        self.plan = Plan(preprocessing, training, held_out, per_epoch, steps, teacher=teacher)
        if settings.cache:
            # Steps over cached tiles cost little beside the encoding that they would waste.
            self.plan = replace(self.plan, fewest_steps=_FEWEST_STEPS, most_steps=steps)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        tuned = [each for each in self.network.parameters() if each.requires_grad]
        return [torch.optim.Adam(tuned, self._settings.learning_rate)]

    def rate_factor(self, done: float) -> float:
        return super().rate_factor(done) if self._settings.decay else 1.0

    def forward(self, random: np.random.Generator) -> torch.Tensor:
        settings, network = self._settings, self.network
        tiles = self._tiles.size
        indices = random.choice(tiles, min(settings.batch, tiles), False, self._chances)
        images, counts = self._embed(indices, random)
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
        random = np.random.default_rng(self.job.seed)
        for indices in self.job.progress.track("Filling the adapter", self._adapter_batches()):
            for image, count in zip(*self._embed(indices, random), strict=True):
                text = network.prompts[count]
                network.adapter.update(
                    image, text, settings.adapter_threshold, settings.adapter_mix
                )

    @torch.no_grad()
    def read(self, pixels: Pixels) -> Reading:
        tokens = self._lower(torch.from_numpy(pixels.copy())[None].to(self.job.device))
        cells, features = self.network.from_tokens(tokens.float())
        return Reading(cells[0].cpu().numpy(), features[0].cpu().numpy())

    @torch.no_grad()
    def closing_seconds(self) -> float:
        started = time.monotonic()
        batches = self._adapter_batches()
        if batches:
            self._embed(batches[0], np.random.default_rng(0))
        return (time.monotonic() - started) * len(batches) + super().closing_seconds()

    def _adapter_batches(self) -> list[NDArray[np.int64]]:
        """Enough tiles to write every pair twice. Earlier ones would only be replaced."""
        if not self._settings.adapter:
            return []
        tiles = min(self._tiles.size, 2 * self._settings.adapter_pairs)
        return np.array_split(np.arange(tiles), math.ceil(tiles / _ADAPTER_BATCH))

    def _embed(
        self, indices: NDArray[np.int64], random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        tokens, guesses = self._tiles.batch(indices, random)
        with self.job.mixed_precision():
            images = self.network.tower.upper(tokens)
        return images, rough_labels(guesses, random).to(images.device)


def _frozen_lower(tower: ImageTower, settings: Settings) -> Encode:
    frozen = [each for each in tower.parameters() if not each.requires_grad]
    name = f"{settings.backbone} {settings.weights} below {settings.tuned_blocks}"
    return remembering(tower.lower, name, frozen)


def _build(job: Job, settings: Settings) -> ProgRoCC:
    clip = load_clip(settings.backbone, None if job.parent else settings.weights).to(job.device)
    tower = ImageTower(clip.visual, settings.tuned_blocks)
    network = ProgRoCC(tower, settings.adapter_pairs, settings.decoding == "progressive")
    if job.parent:
        job.load_parent(network)
    else:
        job.progress.update("Encoding the prompts", 0.0)
        network.prompts.copy_(encode_prompts(clip, settings.prompt))
        network.inverse_temperature.copy_(clip.logit_scale.detach().exp())
    return network.to(job.device)
