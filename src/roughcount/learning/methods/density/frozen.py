"""A frozen encoder: encode each photo at a few sizes, then cross-validate several heads at once.

Each head is denied one fold of the photos. So every photo trains the model, which is the mean of
the heads, and every photo is also counted by a head that never saw its label.
"""

import math

import numpy as np
import torch
from safetensors.torch import load_file, save

from roughcount.core.count_map import CountMap
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.files import atomic_file
from roughcount.learning.context import ENCODER, Context
from roughcount.learning.data.loader import Data
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.teacher import map_targets
from roughcount.learning.learner import Learner, Plan, Steps
from roughcount.learning.methods.density.assembly import (
    build_network,
    initialise,
    preprocessing_for,
)
from roughcount.learning.methods.density.loss import count_loss, disagreement, typical_count
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.points import point_loss
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.views import BATCH, ShiftedViews, ViewedPhoto, ViewEncoder
from roughcount.learning.split import Example, Split, deal_folds

_EPOCHS = 20
_FEWEST_STEPS = 400
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
# Below 0, weak components are turned down further. They mostly fit noise in the guesses.
_WHITENING = -0.5
_FURTHER_VIEW_WEIGHT = 0.5


class FrozenLearner(Learner):
    network: DensityNetwork

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__(context, settings)
        self._settings = settings
        self._rate = settings.learning_rate or _LEARNING_RATE
        everything = context.examples + context.unlabelled
        self._targets = dict(zip(everything, map_targets(context, everything), strict=True))
        sized = any(len(each.sizes) for each in self._targets.values())
        self.network = build_network(context, settings, sized).requires_grad_(False)
        self.network.heads.requires_grad_(True)
        if self.network.log_size:
            self.network.log_size.requires_grad_(sized)
        encoder = settings.model_dump_json(include={"backbone", "levels", "relu", "overview"})
        self._views = ViewEncoder(context, self.network, encoder)

        members = self.network.heads.members
        crossed = members > 1 and not context.validation
        training, held_out = (context.examples, []) if crossed else context.split()
        if crossed:
            deal_folds(training, members, context.seed)  # If they cannot be split, say so at once.
        order = np.random.default_rng(context.seed).permutation(len(training))
        training = [training[index] for index in order]
        preprocessing = self._prepare(
            preprocessing_for(context, self.network, settings), training, held_out
        )
        self._photos = self._encode(preprocessing, training + context.unlabelled, held_out)
        training = training[: len(self._photos)]

        split = Split.of(training, context.anchors, held_out, members, context.seed)
        # With fewer folds than heads, several heads are denied the same one.
        fits = np.arange(members) % max(1, split.trains.shape[1] - 1)
        denied = torch.from_numpy(~split.trains[:, fits]).to(context.device)
        self._denied = dict(zip(training, denied, strict=True)) if crossed else {}
        self._typical = typical_count(training)
        self.card_settings = settings.model_copy(
            update={
                "min_megapixels": preprocessing.min_pixels / 1e6,
                "max_megapixels": preprocessing.max_pixels / 1e6,
            }
        )
        dataset = ShiftedViews(self._views, self._photos)
        self.data = Data(dataset, dataset.draw)
        per_epoch = math.ceil(len(self._photos) / BATCH)
        steps = max(_EPOCHS * per_epoch, _FEWEST_STEPS)
        self.steps = Steps(per_epoch, steps, fewest=_FEWEST_STEPS // 4, most=steps)
        self.plan = Plan(
            preprocessing,
            training,
            held_out or training,
            int8=settings.int8,
            public_encoder=settings.pretrained and not context.parent_stores(ENCODER),
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        heads, sizes = self.network.heads, self.network.log_size or torch.nn.Module()
        groups = [
            {"params": [heads.hidden.weight, heads.weight], "weight_decay": _WEIGHT_DECAY},
            {"params": [heads.hidden.bias, heads.bias, *sizes.parameters()], "weight_decay": 0.0},
        ]
        return [torch.optim.AdamW(groups, self._rate)]

    def forward(self, batch: list[ViewedPhoto]) -> torch.Tensor:
        losses = []
        for photo, views in batch:
            example = self._photos[photo]
            maps, loss = self._fitted(views[0], self._targets[example])
            for others, further in (self._fitted(x, self._targets[example]) for x in views[1:]):
                loss += _FURTHER_VIEW_WEIGHT * further + disagreement(maps, others, self._typical)
            denied = self._denied.get(example)
            losses.append(loss.sum() if denied is None else loss[~denied].sum())
        return torch.stack(losses).mean()

    @property
    def closer_looks(self) -> int:
        return 0 if self.context.parent else self._settings.closer_looks or 0

    def settings_at(self, megapixels: float) -> Settings:
        sizes = dict.fromkeys(("min_megapixels", "max_megapixels"), megapixels)
        # Things that are barely visible would vanish in a smaller view.
        return self._settings.model_copy(update={"closer_looks": 0, "views": (), **sizes})

    @torch.no_grad()
    def read_held_out(self, example: Example) -> Prediction:
        cells = self._views.read(example)
        maps = self.network.heads(cells)
        if self._denied:
            maps = maps[self._denied[example]]
        return Prediction(
            CountMap(maps.mean(dim=0).cpu().numpy(), example.photo.size),
            cells.mean(dim=(0, 1)).cpu().numpy(),
        )

    def _fitted(self, cells: torch.Tensor, targets: Targets) -> tuple[torch.Tensor, torch.Tensor]:
        """Each head's map of one view, and its loss."""
        network, cells = self.network, cells.to(self.context.device)
        with self.context.mixed_precision():
            maps = network.heads(cells)
        if targets.points is None:
            return maps, count_loss(targets.sums(maps), targets, self._typical)
        return maps, point_loss(maps, network.log_sizes(cells), targets, network.stride)

    def _prepare(
        self, usual: Preprocessing, training: list[Example], held_out: list[Example]
    ) -> Preprocessing:
        """Fix the resolution and the projection, which a resumed run must find unchanged."""
        context, network = self.context, self.network
        if context.parent:
            return usual
        fitted = torch.nn.ModuleList([network.projection, network.heads])
        file = context.workspace.path / "start.safetensors"
        share = context.workspace.load("area")
        if share is None:
            share = self._views.affordable_area(usual, held_out + training)
            initialise(context, network, usual.at_area(share), training, _WHITENING)
            with atomic_file(file) as scratch:
                scratch.write_bytes(save(fitted.state_dict()))
            context.workspace.save("area", share)
        fitted.load_state_dict(load_file(file))
        if share < 1:
            context.progress.note(
                f"To fit the time, photos are read at {share:.0%} of the usual area. "
                "More minutes would give a better model."
            )
        return usual.at_area(share)

    def _encode(
        self, preprocessing: Preprocessing, training: list[Example], held_out: list[Example]
    ) -> list[Example]:
        """The training photos for which there was time."""
        context = self.context
        encoded = context.workspace.load("encoded")
        if encoded is None:
            encoded = self._views.fill(preprocessing, held_out + training, len(held_out))
            self._views.add_views(preprocessing, training, self._settings.views)
            context.workspace.save("encoded", encoded)
        usable = training[: encoded - len(held_out)]
        if len(usable) < len(training):
            context.progress.note(
                f"There was time to encode only {len(usable)} of the {len(training)} photos. "
                "The others are not used."
            )
        return usable
