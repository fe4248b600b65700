"""A pretrained start for ConvMLP without labels: it learns to give a timm encoder's features."""

import hashlib
import math
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from timm.layers.norm import LayerNorm2d
from torch import nn
from torch.nn import functional

from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.learning.budget import Budget
from roughcount.learning.context import Context, new_accelerator
from roughcount.learning.data.crops import Crop, Crops, cut
from roughcount.learning.data.loader import Data
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.windows import WindowSampler, zoom_up_to
from roughcount.learning.encoders import Encoder, level_strides
from roughcount.learning.gathering import without_labels
from roughcount.learning.learner import Steps, Trainable
from roughcount.learning.loop import fit
from roughcount.learning.methods.sr2.checkpoints import write_checkpoint
from roughcount.learning.methods.sr2.convmlp import SIZES, ConvMLP
from roughcount.learning.optimisers import muon_and_adamw
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

_VIEW = Preprocessing(min_pixels=600_000, max_pixels=1_200_000, multiple=160, tiled=True)
_BATCH = 8
_ZOOM = 1.4
_RATE = 2e-3
_DEFAULT_STEPS = 2000


class Distiller(Trainable):
    unexplained: torch.Tensor
    """The share of the teacher's variance that the student missed, over the last steps."""

    def __init__(
        self, context: Context, photos: dict[Path, tuple[int, int]], backbone: str, teacher: str
    ):
        super().__init__(context)
        self.student = ConvMLP(SIZES[backbone])
        strides = level_strides(teacher)
        if not {*self.student.strides} <= {*strides}:
            raise TrainingError(f"The teacher needs strides 8, 16 and 32. {teacher} has {strides}.")
        levels = [strides.index(each) for each in self.student.strides]
        self.teacher = Encoder(teacher, levels, pretrained=True).requires_grad_(False)
        self.projections = nn.ModuleList(
            nn.Sequential(LayerNorm2d(own), nn.Conv2d(own, theirs, 1))
            for own, theirs in zip(self.student.channels, self.teacher.channels, strict=True)
        )
        # A few channels of a pretrained encoder are huge, and would be all that is learned.
        self.standardisers = nn.ModuleList(
            nn.BatchNorm2d(each, affine=False) for each in self.teacher.channels
        )
        self.register_buffer("unexplained", torch.ones(()))

        blank = [Targets.blank((0, 0, *size), size) for size in photos.values()]
        sampler = WindowSampler(list(photos), blank, _VIEW, zoom_up_to(_ZOOM))
        pixels = _BATCH * _VIEW.multiple**2
        self.data = Data(Crops(_VIEW.multiple), partial(sampler.fill, pixels=pixels))
        in_all = sum(math.prod(_VIEW.input_size(size)) for size in photos.values())
        self.steps = Steps(math.ceil(in_all / pixels), _DEFAULT_STEPS)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adamw(self.parameters(), _RATE, dtype=self.context.fast_dtype)

    def forward(self, batch: list[Crop]) -> torch.Tensor:
        pixels = torch.cat([cut(each.pixels, _VIEW.multiple) for each in batch]).to(
            self.context.device
        )
        with self.context.mixed_precision():
            own, theirs = self.student(pixels), self.teacher(pixels)
            errors = [
                functional.mse_loss(project(level).float(), standardise(wanted.float()))
                for level, wanted, project, standardise in zip(
                    own, theirs, self.projections, self.standardisers, strict=True
                )
            ]
        loss = torch.stack(errors).mean()
        self.unexplained.lerp_(loss.detach(), 0.05)
        return loss


def distil(
    sources: Sequence[str | os.PathLike[str]],
    output: Path,
    *,
    backbone: str,
    teacher: str,
    budget: Budget,
    seed: int,
    overwrite: bool,
    progress: Progress,
) -> tuple[int, float]:
    """Write a checkpoint. Returns the steps taken, and the share of variance explained."""
    if backbone not in SIZES:
        raise TrainingError(f"{backbone!r} is not a ConvMLP. Choose from: {', '.join(SIZES)}.")
    if output.is_dir() or (output.exists() and not overwrite):
        raise TrainingError(f"{output} exists. Choose another file, or add --overwrite.")
    accelerator = new_accelerator()
    if accelerator.num_processes > 1:
        raise TrainingError("distil runs in one process.")
    photos = {x.photo.path: x.photo.size for x in without_labels(sources, progress)}
    workspace = Workspace(output)
    context = Context([], [], None, seed, budget, workspace, accelerator, progress)
    options = (photos, backbone, teacher, seed, budget.minutes, budget.epochs)
    with workspace.claimed(hashlib.sha256(repr(options).encode()).hexdigest(), overwrite):
        context.restore_clock()
        torch.manual_seed(seed)
        distiller = Distiller(context, photos, backbone, teacher).to(context.device)
        steps = fit(distiller)
        write_checkpoint(distiller.student, output)
    return steps, 1 - float(distiller.unexplained)
