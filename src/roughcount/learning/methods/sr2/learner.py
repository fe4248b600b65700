"""Training SR2: L1 on each labelled tile or photo, plus the ranking loss."""

import math

import numpy as np
import torch

from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.learning.encoders import Encoder, level_strides
from roughcount.learning.job import Job
from roughcount.learning.learner import Learner, Plan
from roughcount.learning.methods.sr2.convmlp import SIZES, ConvMLP
from roughcount.learning.methods.sr2.network import SR2
from roughcount.learning.methods.sr2.ranking import rank_maps
from roughcount.learning.methods.sr2.reasoning import ScaleReasoning
from roughcount.learning.methods.sr2.settings import Settings
from roughcount.learning.optimisers import muon_and_adamw
from roughcount.learning.targets import Targets
from roughcount.learning.tiles import Sample, TileSampler, matched_to_labels

_FEWEST_STEPS = 200
# ConvMLP starts from nothing and costs five times as much a pixel, so it gets smaller pictures.
_CONVMLP_MEGAPIXELS = 0.3
_PRETRAINED_MEGAPIXELS = 0.6
_NEW_ENCODER_RATE = 1e-3
_PRETRAINED_RATE = 3e-4
# The paper divides the rate by ten after 300 of its 1,000 epochs.
_STEP_AT, _STEP_TO = 0.3, 0.1


class SR2Learner(Learner):
    network: SR2
    ranked_steps: torch.Tensor
    """The steps at which the ranking loss had a gradient, and all steps."""

    def __init__(self, job: Job, settings: Settings) -> None:
        usual_area = _CONVMLP_MEGAPIXELS if settings.backbone in SIZES else _PRETRAINED_MEGAPIXELS
        megapixels = settings.megapixels or usual_area
        super().__init__(job, settings.model_copy(update={"megapixels": megapixels}))
        self._settings = settings
        self.register_buffer("ranked_steps", torch.zeros(2))
        self.network, tile = build_network(settings, download=job.parent is None)
        if settings.fixed_sides and any(side % tile for side in settings.fixed_sides):
            raise TrainingError(f"Both fixed_sides must be multiples of the tile, which is {tile}.")
        training, held_out = job.split()
        targets = [Targets.of(each.photo) for each in training]
        area = round(1e6 * megapixels)
        usual = Preprocessing(
            min_pixels=area,
            max_pixels=2 * area,
            multiple=tile,
            tiled=True,
            fixed_sides=settings.fixed_sides,
        )
        preprocessing = matched_to_labels(usual, targets)
        self._sampler = TileSampler(training, targets, preprocessing)
        if job.parent:
            job.load_parent(self.network)
        else:
            cells = self._sampler.tiles_in_all * (tile // self.network.encoder.strides[-1]) ** 2
            self.network.unit.fill_(max(sum(each.total.count for each in training), 1) / cells)

        tiles_per_step = np.mean(
            [_tiles_in(self._draw(np.random.default_rng(seed))) for seed in range(20)]
        )
        per_epoch = math.ceil(self._sampler.tiles_in_all / tiles_per_step)
        steps = max(settings.epochs * per_epoch, _FEWEST_STEPS)
        self.plan = Plan(preprocessing, training, held_out, per_epoch, steps)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        settings, parameters = self._settings, self.network.parameters()
        is_new = settings.backbone in SIZES and self.job.parent is None
        rate = settings.learning_rate or (_NEW_ENCODER_RATE if is_new else _PRETRAINED_RATE)
        if settings.optimiser == "adam":
            return [torch.optim.Adam(parameters, rate, weight_decay=settings.weight_decay)]
        return muon_and_adamw(parameters, rate, settings.weight_decay)

    def rate_factor(self, done: float) -> float:
        if self._settings.schedule == "step":
            return 1.0 if done < _STEP_AT else _STEP_TO
        return super().rate_factor(done)

    def forward(self, random: np.random.Generator) -> torch.Tensor:
        """Equation 10."""
        settings, samples = self._settings, self._draw(random)
        tiles = [self._sampler.pixels(each, random, augment=True) for each in samples]
        with self.job.mixed_precision():
            maps, _ = self.network.signed(
                torch.from_numpy(np.concatenate(tiles)).to(self.job.device)
            )
        counts = torch.stack(
            [each.sum() for each in torch.split(maps, [len(each) for each in tiles])]
        )
        labels = counts.new_tensor([random.uniform(each.low, each.high) for each in samples])
        ranking = rank_maps(maps, settings.regions, settings.ratio, settings.margin, random)
        self.ranked_steps += self.ranked_steps.new_tensor([ranking.item() > 0, 1])
        return (counts - labels).abs().mean() + settings.ranking_weight * ranking

    def finish(self) -> None:
        if self._settings.ranking_weight:
            ranked, steps = self.ranked_steps.int().tolist()
            self.job.progress.note(f"The ranking loss had a gradient in {ranked} of {steps} steps.")

    def _draw(self, random: np.random.Generator) -> list[Sample]:
        """At least `batch` tiles. Two photos at least, so that batch statistics are not one's."""
        samples: list[Sample] = []
        while _tiles_in(samples) < self._settings.batch or len(samples) < 2:
            samples.append(self._sampler.draw(random))
        return samples


def build_network(settings: Settings, download: bool) -> tuple[SR2, int]:
    """The network and the side of its tiles."""
    encoder: ConvMLP | Encoder
    tile = settings.tile
    if settings.backbone in SIZES:
        encoder = ConvMLP(SIZES[settings.backbone], settings.convolution_stage, settings.mlp_stages)
    else:
        strides = level_strides(settings.backbone)
        fixed = len(set(strides)) == 1
        tile = round(tile / strides[-1]) * strides[-1]
        levels = range(len(strides))[-3:]
        pretrained = download and settings.pretrained
        encoder = Encoder(settings.backbone, levels, pretrained, tile if fixed else None)
    reasoning = None
    if settings.reasoning:
        reasoning = ScaleReasoning(encoder.channels, settings.dilations, settings.rounds)
    return SR2(encoder, reasoning, settings.hidden), tile


def _tiles_in(samples: list[Sample]) -> int:
    return sum(each.grid[0] * each.grid[1] for each in samples)
