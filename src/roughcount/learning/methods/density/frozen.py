"""A frozen encoder: encode each photo at a few sizes, then cross-validate several heads at once.

Each head is denied one fold of the photos. So every photo trains the model, which is the mean of
the heads, and every photo is also counted by a head that never saw its label.
"""

import math

import numpy as np
import torch
from safetensors.torch import load_file, save

from roughcount.core.count_map import CountMap
from roughcount.counting.card import Validation
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.files import atomic_file
from roughcount.learning.context import Context
from roughcount.learning.data.loader import Data
from roughcount.learning.data.targets import Targets
from roughcount.learning.learner import Learner, Plan, Retry, Steps
from roughcount.learning.methods.density.assembly import (
    build_network,
    initialise,
    preprocessing_for,
)
from roughcount.learning.methods.density.loss import count_loss, disagreement, typical_count
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.methods.density.views import BATCH, ShiftedViews, ViewedPhoto, ViewEncoder
from roughcount.learning.resolution import closer_megapixels
from roughcount.learning.split import Example, deal_folds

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
        self.network = build_network(context, settings).requires_grad_(False)
        self.network.heads.requires_grad_(True)
        encoder = settings.model_dump_json(include={"backbone", "levels", "relu", "overview"})
        self._views = ViewEncoder(context, self.network, encoder)

        members = self.network.heads.members
        crossed = members > 1 and not context.validation
        training, held_out = (context.examples, []) if crossed else context.split()
        if crossed:
            deal_folds(training, members, context.seed)  # If they cannot be split, say so at once.
        order = np.random.default_rng(context.seed).permutation(len(training))
        training = [training[index] for index in order]
        preprocessing = self._prepare(preprocessing_for(self.network, settings), training, held_out)
        training = self._encode(preprocessing, training, held_out)

        self._denied: dict[Example, torch.Tensor] = {}
        if crossed:
            folds = deal_folds(training, members, context.seed)
            fold_of_member = torch.arange(members, device=context.device) % (int(folds.max()) + 1)
            for example, fold in zip(training, folds, strict=True):
                self._denied[example] = fold_of_member == int(fold)
        self._targets = [Targets.of(each.photo) for each in training]
        self._typical = typical_count(training)
        self.card_settings = settings.model_copy(
            update={
                "min_megapixels": preprocessing.min_pixels / 1e6,
                "max_megapixels": preprocessing.max_pixels / 1e6,
            }
        )
        dataset = ShiftedViews(self._views, training)
        self.data = Data(dataset, dataset.draw)
        per_epoch = math.ceil(len(training) / BATCH)
        steps = max(_EPOCHS * per_epoch, _FEWEST_STEPS)
        self.steps = Steps(per_epoch, steps, fewest=_FEWEST_STEPS // 4, most=steps)
        self.plan = Plan(
            preprocessing,
            training,
            held_out or training,
            int8=settings.int8,
            public_encoder=settings.pretrained and not context.parent_stores_encoder,
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        heads = self.network.heads
        groups = [
            {"params": [heads.hidden.weight, heads.weight], "weight_decay": _WEIGHT_DECAY},
            {"params": [heads.hidden.bias, heads.bias], "weight_decay": 0.0},
        ]
        return [torch.optim.AdamW(groups, self._rate)]

    def forward(self, batch: list[ViewedPhoto]) -> torch.Tensor:
        losses = []
        for photo, views in batch:
            example, targets = self.plan.trained_on[photo], self._targets[photo]
            maps = self._maps(views[0])
            loss = count_loss(targets.sums(maps), targets, self._typical)
            for others in map(self._maps, views[1:]):
                further = count_loss(targets.sums(others), targets, self._typical)
                loss += _FURTHER_VIEW_WEIGHT * further + disagreement(maps, others, self._typical)
            losses.append(loss[~self._denied[example]].sum() if self._denied else loss.sum())
        return torch.stack(losses).mean()

    def retry(self, scores: Validation) -> Retry | None:
        looks = self._settings.closer_looks
        megapixels = closer_megapixels(self.plan.held_out, self.plan.preprocessing, scores)
        if not looks or not megapixels or self.context.parent:
            return None
        sizes = dict.fromkeys(("min_megapixels", "max_megapixels"), megapixels)
        # Objects that are barely visible would vanish in a smaller view.
        changes = {"closer_looks": looks - 1, "views": (), **sizes}
        return Retry(
            f"The held-out error is {scores.mae:,.1f}. The objects may be too small to see at "
            f"{self.plan.preprocessing.max_pixels / 1e6:.2g} megapixels, and {megapixels:.2g} "
            "may show them.",
            self._settings.model_copy(update=changes),
        )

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

    def _maps(self, cells: torch.Tensor) -> torch.Tensor:
        with self.context.mixed_precision():
            maps: torch.Tensor = self.network.heads(cells.to(self.context.device))
        return maps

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
