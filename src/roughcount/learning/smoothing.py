"""Evening out a vision transformer's channels, so that eight bits lose little (SmoothQuant)."""

from collections.abc import Callable
from typing import Any

import torch
from timm.layers.layer_scale import LayerScale
from timm.models.vision_transformer import Block
from torch import nn


@torch.no_grad()
def smooth(network: nn.Module, run_samples: Callable[[], object]) -> None:
    """Move the scale of outsized channels from the input of each matrix into the matrix.

    The network computes the same. `run_samples` passes some pictures through it.
    """
    feeds: dict[nn.Linear, list[torch.Tensor]] = {}
    blocks: list[Any] = [each for each in network.modules() if isinstance(each, Block)]
    if not blocks:
        return
    for block in blocks:
        attention, mlp = block.attn, block.mlp
        # A scale cannot be moved through GELU, so this one is a step of its own.
        mlp.norm = LayerScale(mlp.fc2.in_features, init_values=1.0)
        values = slice(-attention.proj.in_features, None)
        feeds[attention.qkv] = list(block.norm1.parameters())
        feeds[attention.proj] = [each[values].t() for each in attention.qkv.parameters()]
        feeds[mlp.fc1] = list(block.norm2.parameters())
        feeds[mlp.fc2] = [mlp.norm.gamma]
    peaks: dict[nn.Module, torch.Tensor] = {}

    def note_peak(linear: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(dim=0)
        peaks[linear] = torch.maximum(peaks.get(linear, peak), peak)

    hooks = [linear.register_forward_pre_hook(note_peak) for linear in feeds]
    run_samples()
    for hook in hooks:
        hook.remove()
    for linear, sources in feeds.items():
        # A channel that was quiet in the samples may not be so in every picture.
        peak = peaks[linear].clamp(min=peaks[linear].median())
        weights = linear.weight.abs().amax(dim=0)
        scale = (peak / weights.clamp(min=weights.median())).sqrt()
        linear.weight.mul_(scale)
        for source in sources:
            source.div_(scale)
