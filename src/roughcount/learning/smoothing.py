"""Evening out a vision transformer's channels, so that eight bits lose little (SmoothQuant)."""

from collections.abc import Callable

import torch
from timm.models.vision_transformer import Block
from torch import nn


@torch.no_grad()
def smooth(network: nn.Module, run_samples: Callable[[], object]) -> None:
    """Move the scale of outsized channels from each norm into the next matrix.

    The network computes the same. `run_samples` passes some pictures through it.
    """
    pairs = [
        pair
        for block in network.modules()
        if isinstance(block, Block)
        for pair in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1))
    ]
    peaks: dict[nn.Module, torch.Tensor] = {}

    def note_peak(norm: nn.Module, _: object, output: torch.Tensor) -> None:
        peak = output.abs().flatten(0, -2).amax(dim=0)
        peaks[norm] = torch.maximum(peaks.get(norm, peak), peak)

    hooks = [norm.register_forward_hook(note_peak) for norm, _ in pairs]
    run_samples()
    for hook in hooks:
        hook.remove()
    for norm, linear in pairs:
        scale = ((peaks[norm] + 1e-3) / (linear.weight.abs().amax(dim=0) + 1e-4)).sqrt()
        norm.weight.div_(scale)
        norm.bias.div_(scale)
        linear.weight.mul_(scale)
