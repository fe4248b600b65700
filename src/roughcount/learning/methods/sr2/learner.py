"""Training SR2: L1 on each tile's count, the ranking loss, and any finer labels in the tile."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import torch

from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.learning.context import ENCODER, Context
from roughcount.learning.data.crops import Crop, Crops, cut, stitch
from roughcount.learning.data.loader import Data
from roughcount.learning.data.shares import Shares
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.teacher import tile_targets
from roughcount.learning.data.tiles import count_tiles, matched_to_labels
from roughcount.learning.data.transforms import JITTER, PLAIN
from roughcount.learning.data.windows import WindowSampler, zoom_up_to
from roughcount.learning.encoders import Encoder, level_strides
from roughcount.learning.learner import Learner, Plan, Steps
from roughcount.learning.methods.sr2.checkpoints import load_checkpoint
from roughcount.learning.methods.sr2.convmlp import SIZES, ConvMLP
from roughcount.learning.methods.sr2.network import SR2
from roughcount.learning.methods.sr2.ranking import rank_maps
from roughcount.learning.methods.sr2.reasoning import ScaleReasoning, fitted
from roughcount.learning.methods.sr2.settings import Settings
from roughcount.learning.optimisers import muon_and_adamw

_FEWEST_STEPS = 200
_MEGAPIXELS = 0.6
_ZOOM = 1.25
_NEW_RATE = 1.5e-3
_PRETRAINED_RATE = 4e-4
# The variance of a region's count is taken to be its count plus this.
_LEAST_VARIANCE = 0.5
# The paper divides the rate by ten after 300 of its 1,000 epochs.
_STEP_AT, _STEP_TO = 0.3, 0.1


class SR2Learner(Learner):
    network: SR2
    ranked_steps: torch.Tensor
    """The steps at which the ranking loss had a gradient, and all steps."""

    def __init__(self, context: Context, settings: Settings) -> None:
        megapixels = settings.megapixels or _MEGAPIXELS
        super().__init__(context, settings.model_copy(update={"megapixels": megapixels}))
        self._settings, self.clips_gradients = settings, settings.clip_gradients
        self.register_buffer("ranked_steps", torch.zeros(2))
        self.network, tile = build_network(settings, download=context.parent is None)
        if settings.fixed_sides and any(side % tile for side in settings.fixed_sides):
            raise TrainingError(f"Both fixed_sides must be multiples of the tile, which is {tile}.")
        self._pretrained = self._start_from_weights()

        training, held_out = context.split()
        targets = tile_targets(context, training, settings.share_tiles)
        area = round(1e6 * megapixels)
        usual = Preprocessing(
            min_pixels=area,
            max_pixels=2 * area,
            multiple=tile,
            tiled=True,
            fixed_sides=settings.fixed_sides,
        )
        self.plan = Plan(matched_to_labels(usual, targets), training, held_out)
        tiles = count_tiles(training, self.plan.preprocessing)
        if not context.parent:
            cells = tiles * (tile // self.network.encoder.strides[-1]) ** 2
            self.network.unit.fill_(max(sum(each.total.count for each in training), 1) / cells)

        sampler = WindowSampler(
            [each.photo.path for each in training],
            targets,
            self.plan.preprocessing,
            zoom_up_to(_ZOOM),
            settings.augment,
            settings.crowd_leaning,
            totals=True,
            shares=Shares.of(training),
        )
        crops = Crops(tile, JITTER if settings.jitter else PLAIN)
        self.data = Data(crops, partial(sampler.fill, pixels=settings.batch * tile**2))
        per_epoch = math.ceil(tiles / settings.batch)
        self.steps = Steps(per_epoch, max(settings.epochs * per_epoch, _FEWEST_STEPS))

    def optimisers(self) -> list[torch.optim.Optimizer]:
        settings = self._settings
        tuned = {name: each for name, each in self.network.named_parameters() if each.requires_grad}
        rate = settings.learning_rate or (_PRETRAINED_RATE if self._pretrained else _NEW_RATE)
        if settings.optimiser == "adam":
            return [torch.optim.Adam(tuned.values(), rate, weight_decay=settings.weight_decay)]
        # The layers above a pretrained encoder start from nothing, and so must move faster.
        faster = _NEW_RATE / _PRETRAINED_RATE if self._pretrained and not self.context.parent else 1
        encoder = [tuned.pop(name) for name in list(tuned) if name.startswith(ENCODER)]
        muon = partial(muon_and_adamw, decay=settings.weight_decay, dtype=self.context.fast_dtype)
        return muon(encoder, rate) + muon(tuned.values(), faster * rate)

    def rate_factor(self, done: float) -> float:
        if self._settings.schedule == "step":
            return 1.0 if done < _STEP_AT else _STEP_TO
        return super().rate_factor(done)

    def forward(self, batch: list[Crop]) -> torch.Tensor:
        """Equation 10, and the regions' loss."""
        settings, side = self._settings, self.plan.preprocessing.multiple
        tiles = [cut(each.pixels, side) for each in batch]
        with self.context.mixed_precision():
            maps, _ = self.network.signed(torch.cat(tiles).to(self.context.device))
        losses = [
            self._count_loss(stitch(parts, len(crop.pixels) // side), crop.targets)
            for crop, parts in zip(batch, torch.split(maps, [*map(len, tiles)]), strict=True)
        ]
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        ranking = rank_maps(maps, settings.regions, settings.ratio, settings.margin, random)
        self.ranked_steps += self.ranked_steps.new_tensor([ranking.item() > 0, 1])
        return torch.stack(losses).mean() + settings.ranking_weight * ranking

    def finish(self) -> None:
        if self._settings.ranking_weight:
            ranked, steps = self.ranked_steps.int().tolist()
            self.context.progress.note(
                f"The ranking loss had a gradient in {ranked} of {steps} steps."
            )

    def _count_loss(self, cells: torch.Tensor, targets: Targets) -> torch.Tensor:
        labels = cells.new_tensor(targets.rough(float(torch.rand(()))))
        loss = (cells.sum() - labels.sum()).abs()
        if len(targets) == 1:
            return loss
        return loss + self._settings.region_weight * region_loss(targets.sums(cells), labels)

    def _start_from_weights(self) -> bool:
        """Load the parent's or a checkpoint's. Returns whether the encoder is now pretrained."""
        context, settings, encoder = self.context, self._settings, self.network.encoder
        if settings.checkpoint and (context.parent or not isinstance(encoder, ConvMLP)):
            raise TrainingError("A checkpoint starts a new ConvMLP: not timm's, and not --from.")
        if context.parent:
            context.load_parent(self.network)
        elif isinstance(encoder, ConvMLP) and settings.checkpoint:
            load_checkpoint(encoder, settings.backbone, Path(settings.checkpoint).expanduser())
        elif isinstance(encoder, ConvMLP):
            context.progress.note(
                "ConvMLP starts from random weights. The paper's is pretrained: add "
                "--set checkpoint=FILE, with its authors' file or one from roughcount distil."
            )
            return False
        elif not settings.pretrained:
            return False
        if settings.freeze:
            encoder.freeze_slow_parts()
        return True


def region_loss(sums: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Has the gradient of a Poisson loss, but also takes the negative sums of a signed map."""
    variances = sums.detach().clamp(min=0) + _LEAST_VARIANCE
    return ((sums - labels) ** 2 / (2 * variances)).sum()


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
        dilations = [settings.dilations] * len(encoder.strides)
        if settings.fit_dilations:
            dilations = [fitted(settings.dilations, tile // each) for each in encoder.strides]
        reasoning = ScaleReasoning(encoder.channels, dilations, settings.rounds)
    return SR2(encoder, reasoning, settings.hidden), tile
