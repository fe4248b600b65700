"""Fine-tuning the whole network on random windows of the photos."""

import math

import numpy as np
import torch

from roughcount.learning.job import Job
from roughcount.learning.learner import Learner, Plan
from roughcount.learning.methods.density.assembly import (
    as_batch,
    build_network,
    initialise,
    preprocessing_for,
    starts_with_relu,
    stitch,
)
from roughcount.learning.methods.density.crops import Crop, draw_crop
from roughcount.learning.methods.density.loss import count_loss, typical_count
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.rectifiers import sharpen
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.optimisers import muon_and_adamw
from roughcount.learning.targets import Targets

_EPOCHS = 10
_FEWEST_STEPS = 200
_WEIGHT_DECAY = 0.02
_WHITENING = 0.5
# Tile counts say enough to move the encoder fast. One guess per photo would be learned by heart.
_TILE_RATE = 4e-4
_GUESS_RATE = 1e-4
_TRANSFORMER_RATE_SHARE = 0.1
# A photo is drawn in proportion to this power of its count, and an empty one as if each person
# falsely seen in its last window were this many.
_CROWD_LEANING = 0.5
_FALSE_COUNT_WEIGHT = 40.0
_LEAST_INTEREST = 15.0
_SHARPENING_SHARE = 0.12


class TunedLearner(Learner):
    network: DensityNetwork
    false_counts: torch.Tensor

    def __init__(self, job: Job, settings: Settings) -> None:
        super().__init__(job, settings)
        self._settings = settings
        self.network = build_network(job, settings)
        preprocessing = preprocessing_for(self.network, settings)
        training, held_out = job.split()
        if not job.parent:
            initialise(job, self.network, preprocessing, training, _WHITENING)

        self._targets = [Targets.of(each.photo) for each in training]
        self._counts = np.array([each.total.count for each in training])
        self._typical = typical_count(training)
        self.register_buffer("false_counts", torch.zeros(len(training)))
        batch_pixels = 1e6 * settings.batch_megapixels
        steps_per_epoch = math.ceil(
            sum(
                _steps_to_cover(targets, preprocessing.scale(each.photo.size), batch_pixels)
                for each, targets in zip(training, self._targets, strict=True)
            )
        )
        steps = max(_EPOCHS * steps_per_epoch, _FEWEST_STEPS)
        # Zooming needs a network that knows many sizes, and has not learned to make up for
        # photos that were reduced. Then it also leaves the held-out photos, and the range, alone.
        knows_sizes = settings.zoom > 1 and all(each.tiles or each.empty for each in self._targets)
        reduced = any(preprocessing.scale(each.photo.size) < 1 for each in training + held_out)
        if knows_sizes and not reduced and not preprocessing.tiled:
            preprocessing = preprocessing.model_copy(update={"zooms": True})
        self.plan = Plan(
            preprocessing, training, held_out, steps_per_epoch, steps, int8=settings.int8
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        tiled_labels = any(each.tiles for each in self._targets)
        rate = _TILE_RATE if tiled_labels else _GUESS_RATE
        if self.plan.preprocessing.tiled:
            rate *= _TRANSFORMER_RATE_SHARE
        rate = self._settings.learning_rate or rate
        return muon_and_adamw(self.network.parameters(), rate, _WEIGHT_DECAY)

    @property
    def can_revert(self) -> bool:
        return self._settings.relu == starts_with_relu(self.job)

    def reach(self, done: float) -> None:
        if self._settings.relu and not starts_with_relu(self.job):
            sharpen(self.network.encoder, min(done / _SHARPENING_SHARE, 1.0))

    def forward(self, random: np.random.Generator) -> torch.Tensor:
        drawn = self._draw_batch(random)
        losses = []
        for (index, crop), cells in zip(
            drawn, self._embed([crop for _, crop in drawn]), strict=True
        ):
            sums = crop.targets.sums(self.network.heads(cells))
            losses.append(count_loss(sums, crop.targets, self._typical).mean())
            if self._counts[index] == 0:
                self.false_counts[index] += (
                    sums.detach().mean(0).sum() - self.false_counts[index]
                ) / 3
        return torch.stack(losses).sum()

    def _draw_batch(self, random: np.random.Generator) -> list[tuple[int, Crop]]:
        settings, plan = self._settings, self.plan
        interest = self._counts + _FALSE_COUNT_WEIGHT * self.false_counts.cpu().numpy()
        weights = (interest + _LEAST_INTEREST) ** _CROWD_LEANING
        side = int(random.choice(settings.crops))
        drawn: list[tuple[int, Crop]] = []
        pixels = 0
        while pixels < 0.9e6 * settings.batch_megapixels:
            index = int(random.choice(len(weights), p=weights / weights.sum()))
            example, targets = plan.trained_on[index], self._targets[index]
            crop = draw_crop(example, targets, plan.preprocessing, side, settings.zoom, random)
            drawn.append((index, crop))
            pixels += crop.pixels.size // 3
        return drawn

    def _embed(self, crops: list[Crop]) -> list[torch.Tensor]:
        """The cells of each crop. Crops of one shape pass through the encoder together."""
        batches = [
            as_batch(each.pixels, self.plan.preprocessing, self.job.device) for each in crops
        ]
        cells: dict[int, torch.Tensor] = {}
        for shape in dict.fromkeys(batch.shape for batch in batches):
            alike = [index for index, batch in enumerate(batches) if batch.shape == shape]
            with self.job.mixed_precision():
                embedded = self.network.embed(torch.cat([batches[i].flatten(0, 1) for i in alike]))
            for index, tiles in zip(alike, embedded.float().chunk(len(alike)), strict=True):
                cells[index] = stitch(tiles, shape[0])
        return [cells[index] for index in range(len(crops))]


def _steps_to_cover(targets: Targets, scale: float, batch_pixels: float) -> float:
    """How many steps see as many pixels as the photo has. A labelled region is never cut."""
    region_pixels = float(np.median(targets.regions[:, 2:].prod(axis=1))) * scale**2
    step_pixels = batch_pixels if targets.empty else max(batch_pixels, region_pixels)
    return targets.size[0] * targets.size[1] * scale**2 / step_pixels
