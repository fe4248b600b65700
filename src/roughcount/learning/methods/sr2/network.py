"""SR2's network: an encoder, scale reasoning, and the pooled regression branch."""

import torch
from timm.layers.norm import LayerNorm2d
from torch import nn

from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.sr2.convmlp import ConvMLP
from roughcount.learning.methods.sr2.reasoning import ScaleReasoning


def clamp_keeping_sum(maps: torch.Tensor) -> torch.Tensor:
    """Clear the negative cells of (tiles, rows, columns), keeping each sum that is above 0."""
    positive = maps.clamp(min=0)
    total = maps.sum(dim=(1, 2), keepdim=True).clamp(min=0)
    return positive * total / positive.sum(dim=(1, 2), keepdim=True).clamp(min=1e-12)


class SR2(nn.Module):
    unit: torch.Tensor
    """The mean count per cell in training. The head answers in these, and so starts near 1."""

    def __init__(
        self, encoder: ConvMLP | Encoder, reasoning: ScaleReasoning | None, hidden: int
    ) -> None:
        super().__init__()
        width = encoder.channels[-1]
        self.encoder, self.reasoning = encoder, reasoning
        self.norm = LayerNorm2d(width)
        last = nn.Conv2d(hidden or width, 1, 1)
        assert last.bias is not None
        nn.init.normal_(last.weight, std=0.01)
        nn.init.ones_(last.bias)
        self.head = nn.Sequential(
            *([nn.Conv2d(width, hidden, 1), nn.GELU()] if hidden else []), last
        )
        self.register_buffer("unit", torch.ones(()))

    def signed(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Equation 8 before the pooling: a map that may be negative, which ranking then punishes.

        A tile's count is the map's average times its number of cells.
        """
        levels = self.encoder(pixels)
        fused = self.norm(levels[-1])
        if self.reasoning is not None:
            fused = fused + self.reasoning(levels)
        with torch.autocast(pixels.device.type, enabled=False):
            return self.unit * self.head(fused.float())[:, 0], fused.mean(dim=(2, 3))

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps, features = self.signed(pixels)
        return clamp_keeping_sum(maps), features
