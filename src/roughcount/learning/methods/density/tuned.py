"""Fine-tuning the whole network on random windows of the photos."""

import copy
import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file

from roughcount.counting.folder import WEIGHTS
from roughcount.learning.context import ENCODER, Context
from roughcount.learning.data.crops import Crop, Crops, stitch
from roughcount.learning.data.loader import Data, load
from roughcount.learning.data.shares import Shares
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.teacher import map_targets
from roughcount.learning.data.transforms import JITTER, WEAR
from roughcount.learning.data.windows import Window, WindowSampler
from roughcount.learning.learner import Learner, Plan, Steps
from roughcount.learning.methods.density.assembly import (
    as_tiles,
    build_network,
    initialise,
    preprocessing_for,
    skipped_by_parent,
    starts_with_relu,
)
from roughcount.learning.methods.density.following import Following
from roughcount.learning.methods.density.loss import count_loss, typical_count
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.points import SIZE_WEIGHT, point_loss
from roughcount.learning.methods.density.rectifiers import sharpen
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.zooms import draw_zoom
from roughcount.learning.optimisers import muon_and_adamw
from roughcount.learning.orientation import Weights, fit_orientation

_EPOCHS = 10
_FEWEST_STEPS = 200
_WEIGHT_DECAY = 0.02
_WHITENING = 0.5
# Tile counts say enough to move the encoder fast. One guess per photo would be learned by heart.
_TILE_RATE = 4e-4
_GUESS_RATE = 1e-4
_TRANSFORMER_RATE_SHARE = 0.1
_FOLLOWING_RATE = 2e-3
# Most scenes are no crush, so a general model leans less towards crowds.
_CROWD_LEANING, _GENERAL_LEANING = 0.7, 0.25
# An empty window weighs the square root of 1 + this times the people falsely seen in it.
_FALSE_COUNT_WEIGHT = 2.5
_SHARPENING_SHARE = 0.12
_TURNED_SHARE = 0.14
# Windows for the orientation: so many of each photo, up to the most.
_ORIENTED, _MOST_ORIENTED = 4, 3600


class TunedLearner(Learner):
    network: DensityNetwork

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        self._settings = settings
        training, held_out = context.split()
        photos = training + context.unlabelled
        self._targets = map_targets(context, photos)
        sized = any(len(each.sizes) for each in self._targets)
        self.network = build_network(context, settings, sized)
        preprocessing = preprocessing_for(context, self.network, settings)
        if not context.parent:
            initialise(context, self.network, preprocessing, training, _WHITENING)
        elif settings.general and not settings.tile:
            self.network.encoder.freeze_slow_parts()
        # Sizes that no label keeps right follow the parent's. In a list, it is in no checkpoint.
        follows = self.network.log_size and not sized
        self._parents = [copy.deepcopy(self.network).requires_grad_(False)] if follows else []
        learns_features = context.unlabelled and not settings.frozen
        width = self.network.heads.hidden.in_features
        self.following = Following(context, width) if learns_features else None

        self._typical = typical_count(training)
        batch_pixels = 1e6 * settings.batch_megapixels
        steps_per_epoch = math.ceil(
            sum(
                _steps_to_cover(targets, preprocessing.scale(each.photo.size), batch_pixels)
                for each, targets in zip(photos, self._targets, strict=True)
            )
        )
        self.steps = Steps(steps_per_epoch, max(_EPOCHS * steps_per_epoch, _FEWEST_STEPS))
        # Zooming needs a network that knows many sizes, and has not learned to make up for
        # photos that were reduced. Then it also leaves the held-out photos, and the range, alone.
        knows_sizes = settings.zoom > 1 and all(_is_fine(x) or x.empty for x in self._targets)
        reduced = any(preprocessing.scale(each.photo.size) < 1 for each in training + held_out)
        if knows_sizes and not reduced and not preprocessing.tiled:
            preprocessing = preprocessing.derive(zooms=True)
        public = bool(
            settings.frozen and settings.pretrained and not context.parent_stores(ENCODER)
        )
        self.plan = Plan(preprocessing, training, held_out, settings.int8, public, settings.general)
        self.sampler = WindowSampler(
            [each.photo.path for each in photos],
            self._targets,
            preprocessing,
            partial(draw_zoom, settings.zoom, preprocessing) if settings.zoom > 1 else None,
            crowd_leaning=_GENERAL_LEANING if settings.general else _CROWD_LEANING,
            shares=Shares.of(photos),
            turned=_TURNED_SHARE if settings.general else 0.0,
        )

        def draw(random: np.random.Generator) -> list[Window]:
            return self.sampler.fill(random, 0.9 * batch_pixels, int(random.choice(settings.crops)))

        transform = WEAR if settings.general else JITTER
        self.data = Data(Crops(preprocessing.multiple, transform, disguised=True), draw)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate = _TILE_RATE if any(map(_is_fine, self._targets)) else _GUESS_RATE
        if self.plan.preprocessing.tiled:
            rate *= _TRANSFORMER_RATE_SHARE
        rate = self._settings.learning_rate or rate
        dtype = self.context.fast_dtype
        optimisers = muon_and_adamw(self.network.parameters(), rate, _WEIGHT_DECAY, dtype)
        if self.following and (head := list(self.following.parameters())):
            optimisers.append(torch.optim.AdamW(head, _FOLLOWING_RATE))
        return optimisers

    @property
    def can_revert(self) -> bool:
        same_blocks = set(self._settings.skip) == set(skipped_by_parent(self.context))
        return same_blocks and self._settings.relu == starts_with_relu(self.context)

    def reach(self, done: float) -> None:
        if self._settings.relu and not starts_with_relu(self.context):
            sharpen(self.network.encoder, min(done / _SHARPENING_SHARE, 1.0))

    @torch.no_grad()
    def finish(self) -> None:
        """Weights between the parent's and the trained ones keep most of what each knew."""
        if (blend := self._settings.blend) < 1:
            assert self.context.parent
            earlier = load_file(self.context.parent.verified(WEIGHTS))
            for name, own in self.network.named_parameters():
                if own.requires_grad:
                    own.copy_(earlier[name].to(own).lerp(own, blend))

    def forward(self, batch: list[Crop]) -> torch.Tensor:
        embedded = self._embed(batch)
        losses = [self._loss(x, crop.targets) for x, crop in zip(embedded, batch, strict=True)]
        losses += [self._size_loss(each, batch[0], embedded[0]) for each in self._parents]
        if self.following:
            losses += [self.following(x, y.window) for x, y in zip(embedded, batch, strict=True)]
        return torch.stack(losses).sum()

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network.embed(pixels)

    @torch.no_grad()
    def orientation(self) -> Weights:
        """Fitted anew, since training has moved the features that it reads."""
        earlier, context = super().orientation(), self.context
        if not (earlier or self._settings.general):
            return ()
        random, side = np.random.default_rng(context.seed), max(self._settings.crops)
        number = min(_ORIENTED * len(self._targets), _MOST_ORIENTED)
        drawn = (self.sampler.draw(random, side) for _ in range(number))
        # It is the people who show which way is up.
        peopled = [each for each in drawn if each.targets.midpoints.sum() >= 2]
        turns = random.integers(4, size=len(peopled))
        keys = [[replace(x, turns=int(y))] for x, y in zip(peopled, turns, strict=True)]
        crops = load(self.data.dataset, keys, context.device)
        features = [
            self._embed(next(crops))[0].mean(dim=(0, 1)).cpu().numpy()
            for _ in context.progress.track("Learning which way is up", keys)
        ]
        return fit_orientation(np.array(features, np.float64), turns, earlier)

    def _loss(self, cells: torch.Tensor, targets: Targets) -> torch.Tensor:
        network, maps = self.network, self.network.heads(cells)
        if targets.points is not None:
            return point_loss(maps, network.log_sizes(cells), targets, network.stride).mean()
        sums = targets.sums(maps)
        loss = count_loss(sums, targets, self._typical).mean()
        if targets.empty:
            return loss * (1 + _FALSE_COUNT_WEIGHT * sums.detach().mean()).sqrt()
        return loss

    def _size_loss(self, parent: DensityNetwork, crop: Crop, cells: torch.Tensor) -> torch.Tensor:
        tiles, rows = as_tiles(crop.pixels.to(cells.device), self.plan.preprocessing)
        earlier = stitch(parent.embed(tiles), rows)
        own, wanted = self.network.log_sizes(cells.detach()), parent.log_sizes(earlier)
        assert own is not None and wanted is not None
        loss: torch.Tensor = (parent.heads(earlier).mean(dim=0) * (own - wanted).abs()).sum()
        return SIZE_WEIGHT * loss

    def _embed(self, crops: list[Crop]) -> list[torch.Tensor]:
        """The cells of each crop. Crops of one shape pass through the encoder together."""
        views = [as_tiles(each.pixels, self.plan.preprocessing) for each in crops]
        cells: dict[int, torch.Tensor] = {}
        for shape in dict.fromkeys(tiles.shape for tiles, _ in views):
            alike = [index for index, (tiles, _) in enumerate(views) if tiles.shape == shape]
            pixels = torch.cat([views[index][0] for index in alike]).to(self.context.device)
            with self.context.mixed_precision():
                embedded = self.embed(pixels)
            for index, tiles in zip(alike, embedded.float().chunk(len(alike)), strict=True):
                cells[index] = stitch(tiles, views[index][1])
        return [cells[index] for index in range(len(crops))]


def _is_fine(targets: Targets) -> bool:
    return targets.tiles or targets.points is not None


def _steps_to_cover(targets: Targets, scale: float, batch_pixels: float) -> float:
    """How many steps see as many pixels as the photo has. A labelled region is never cut."""
    region_pixels = float(np.median(targets.regions[:, 2:].prod(axis=1))) * scale**2
    cuttable = targets.empty or targets.points is not None
    step_pixels = batch_pixels if cuttable else max(batch_pixels, region_pixels)
    return targets.size[0] * targets.size[1] * scale**2 / step_pixels
