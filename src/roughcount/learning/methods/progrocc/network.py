"""The network that is exported: a tile in, its count out, with the decoding inside."""

from typing import Any

import torch
from torch import nn

from roughcount.learning.methods.progrocc.adapter import Adapter
from roughcount.learning.methods.progrocc.clip import ImageTower
from roughcount.learning.methods.progrocc.estimation import PROMPTS, decode_progressively, log_prior


class ProgRoCC(nn.Module):
    prompts: torch.Tensor
    """The frozen text tower's unit embedding of each number: (1000, length)."""
    inverse_temperature: torch.Tensor
    labels_seen: torch.Tensor
    """How often each number was a label in training."""

    def __init__(
        self, tower: ImageTower, pairs: int, progressive: bool, prior_power: float
    ) -> None:
        super().__init__()
        length = tower.visual.proj.shape[1]
        self.tower = tower
        self.adapter = Adapter(pairs, length)
        self.progressive, self.prior_power = progressive, prior_power
        self.register_buffer("prompts", torch.zeros(PROMPTS, length))
        self.register_buffer("inverse_temperature", torch.ones(()))
        self.register_buffer("labels_seen", torch.zeros(PROMPTS))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        # The weights of models from before the prior lack it.
        state.setdefault(f"{prefix}labels_seen", self.labels_seen)
        super()._load_from_state_dict(state, prefix, *rest)

    def decode(self, images: torch.Tensor) -> torch.Tensor:
        """The count of each unit embedding in (tiles, length)."""
        logits: torch.Tensor = self.inverse_temperature * self.adapter(images) @ self.prompts.T
        if self.progressive:
            return decode_progressively(logits, self.labels_seen, self.prior_power)
        return (logits + log_prior(self.labels_seen, 1) * self.prior_power).argmax(1)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.from_tokens(self.tower.lower(pixels))

    def from_tokens(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        images = self.tower.upper(tokens)
        return self.decode(images).float()[:, None, None], images
