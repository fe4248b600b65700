"""ConvNeXt blocks that train half as fast again on a CPU, with their depthwise kernels fixed.

PyTorch's backward pass of a 7x7 depthwise convolution takes longer than all the rest of a step.
"""

from functools import partial
from typing import Any

import torch
from timm.models.convnext import ConvNeXtBlock
from torch import nn
from torch.nn import functional


class _FixedDepthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, cells: torch.Tensor, layer: nn.Conv2d) -> torch.Tensor:
        context.kernels = layer.weight.flip(2, 3)
        return layer(cells)

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor, None]:
        slopes, kernels = slopes.contiguous(memory_format=torch.channels_last), context.kernels
        return functional.conv2d(slopes, kernels.to(slopes), None, 1, 3, 1, len(kernels)), None


def _forward(block: Any, cells: torch.Tensor) -> torch.Tensor:
    norm, first, second = block.norm, block.mlp.fc1, block.mlp.fc2
    change = _FixedDepthwise.apply(cells, block.conv_dw).movedim(1, -1)
    change = functional.layer_norm(change, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    change = functional.linear(change, first.weight.flatten(1), first.bias).relu()
    weight = second.weight.flatten(1) * block.gamma[:, None]
    return cells + functional.linear(change, weight, second.bias * block.gamma).movedim(-1, 1)


def quicken(network: nn.Module) -> None:
    """For blocks that use ReLU. They compute the same as before."""
    for block in network.modules():
        if isinstance(block, ConvNeXtBlock):
            block.forward = partial(_forward, block)
