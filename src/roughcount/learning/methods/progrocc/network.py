"""The network that is exported: a tile in, its count out, with the decoding inside."""

import torch
from torch import nn

from roughcount.learning.methods.progrocc.adapter import Adapter
from roughcount.learning.methods.progrocc.clip import ImageTower
from roughcount.learning.methods.progrocc.estimation import PROMPTS, decode_progressively


class ProgRoCC(nn.Module):
    prompts: torch.Tensor
    """The frozen text tower's unit embedding of each number: (1000, length)."""
    inverse_temperature: torch.Tensor

    def __init__(self, tower: ImageTower, pairs: int, progressive: bool) -> None:
        super().__init__()
        length = tower.visual.proj.shape[1]
        self.tower = tower
        self.adapter = Adapter(pairs, length)
        self.progressive = progressive
        self.register_buffer("prompts", torch.zeros(PROMPTS, length))
        self.register_buffer("inverse_temperature", torch.ones(()))

    def decode(self, images: torch.Tensor) -> torch.Tensor:
        """The count of each unit embedding in (tiles, length)."""
        similarities = self.adapter(images) @ self.prompts.T
        return decode_progressively(similarities) if self.progressive else similarities.argmax(1)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.from_tokens(self.tower.lower(pixels))

    def from_tokens(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        images = self.tower.upper(tokens)
        return self.decode(images).float()[:, None, None], images
