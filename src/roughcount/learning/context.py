"""Everything that a method is given to train with."""

from dataclasses import dataclass, field

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from roughcount.counting.folder import WEIGHTS, ModelFolder
from roughcount.errors import TrainingError
from roughcount.learning.budget import Budget
from roughcount.learning.split import Example, hold_out
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

ENCODER = "encoder."
"""How the names of a network's encoder weights start."""


def new_accelerator() -> Accelerator:
    return Accelerator(
        # Each method says which of its parts can bear half precision, whatever the launcher says.
        mixed_precision="no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


@dataclass(frozen=True)
class Context:
    examples: list[Example]
    validation: list[Example]
    """The user's own validation photos. Usually empty."""
    parent: ModelFolder | None
    seed: int
    budget: Budget
    workspace: Workspace
    accelerator: Accelerator
    progress: Progress
    anchors: list[Example] = field(default_factory=list)
    """Exactly counted photos that set the level of a model trained on guesses."""
    teacher: ModelFolder | None = None
    """A model whose maps label the `unlabelled` photos, or share guesses out over tiles."""
    unlabelled: list[Example] = field(default_factory=list)

    @property
    def device(self) -> torch.device:
        return torch.device(self.accelerator.device)

    @property
    def seen_by_parent(self) -> frozenset[str]:
        return self.parent.card.fingerprints() if self.parent else frozenset()

    def parent_stores(self, part: str) -> bool:
        """Whether it has weights whose names start so. A published encoder is downloaded."""
        if self.parent is None:
            return False
        with safe_open(self.parent.path / WEIGHTS, "pt") as file:
            names = file.keys()
        return any(name.startswith(part) for name in names)

    def split(self) -> tuple[list[Example], list[Example]]:
        """Photos to train on and photos to validate on."""
        if self.validation:
            return self.examples, self.validation
        return hold_out(self.examples, self.seed, self.seen_by_parent)

    def load_parent(self, network: nn.Module) -> None:
        """Give `network` the parent's weights."""
        assert self.parent is not None
        public = {k: v for k, v in network.state_dict().items() if k.startswith(ENCODER)}
        if self.parent_stores(ENCODER):
            public.clear()
        try:
            network.load_state_dict(public | load_file(self.parent.verified(WEIGHTS)))
        except RuntimeError as error:
            raise TrainingError(
                f"These settings change the shape of the network in {self.parent.path}, so its "
                "weights do not fit. Leave them out, or start from a backbone."
            ) from error

    def restore_clock(self) -> None:
        """Count the time that was spent before an interruption. Call it as often as you like."""
        earlier = self.workspace.load("elapsed") or 0.0
        self.budget.earlier_seconds += max(0.0, earlier - self.budget.elapsed())

    def save_clock(self) -> None:
        """Record the time spent, after saving work that a resumed run will not repeat."""
        if self.accelerator.is_main_process:
            self.workspace.save("elapsed", self.budget.elapsed())

    @property
    def fast_dtype(self) -> torch.dtype:
        """bfloat16 where the hardware has it. Emulating it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            cpu = torch.cpu.get_capabilities()
            native = self.device.type == "cpu" and (cpu.get("avx512_bf16") or cpu.get("amx_bf16"))
        return torch.bfloat16 if native else torch.float32

    def mixed_precision(self) -> torch.autocast:
        enabled = self.fast_dtype == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)
