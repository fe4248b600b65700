"""ReLU in place of an encoder's GELU. In an 8-bit graph it costs nothing, and GELU a third."""

import torch
from timm.layers.activations import GELU, GELUTanh
from torch import nn
from torch.nn import functional


class Rectifier(nn.Module):
    """GELU at `sharpness` 0 and ReLU at 1. A sudden swap would spoil the pretrained weights."""

    sharpness = 0.0

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if self.sharpness == 1:
            return functional.relu(values, inplace=True)
        smooth = functional.gelu(values)
        return smooth.lerp(values.relu(), self.sharpness) if self.sharpness else smooth


def sharpen(encoder: nn.Module, sharpness: float) -> None:
    """Move every GELU in `encoder` this far, from 0 to 1, towards ReLU."""
    for parent in list(encoder.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.GELU | GELU | GELUTanh | Rectifier):
                rectifier = Rectifier()
                rectifier.sharpness = sharpness
                setattr(parent, name, rectifier)
