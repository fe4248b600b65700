"""Moving a ConvNeXt's scales into its weights. Each would cost a pass over a large map."""

from typing import Any

import torch
from timm.models.convnext import ConvNeXtBlock
from torch import nn


@torch.no_grad()
def fold_scales(network: nn.Module) -> None:
    """The network computes the same."""
    blocks: list[Any] = [each for each in network.modules() if isinstance(each, ConvNeXtBlock)]
    for block in blocks:
        if block.gamma is not None:
            for parameter in block.mlp.fc2.parameters():
                parameter.movedim(0, -1).mul_(block.gamma)
            block.gamma = None
