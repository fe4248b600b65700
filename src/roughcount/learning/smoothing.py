"""Evening out a network's channels, so that eight bits lose little (SmoothQuant)."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from timm.layers.layer_scale import LayerScale
from timm.models.vision_transformer import Block
from torch import nn

from roughcount.learning import plain

Feeds = Iterator[tuple[nn.Linear | nn.Conv2d, list[torch.Tensor]]]
"""Each layer, and the weights that scale its input's channels along their last axis."""


@torch.no_grad()
def smooth(network: nn.Module, run_samples: Callable[[], object]) -> None:
    """Move the scale of outsized channels from the input of each matrix into the matrix.

    The network computes the same. `run_samples` passes some pictures through it.
    """
    feeds = dict(each for module in list(network.modules()) for each in _feeds(module))
    if not feeds:
        return
    peaks: dict[nn.Module, torch.Tensor] = {}

    def note_peak(layer: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        peak = _by_channel(inputs[0].abs(), layer).flatten(0, -2).amax(dim=0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [layer.register_forward_pre_hook(note_peak) for layer in feeds]
    run_samples()
    for hook in hooks:
        hook.remove()
    for layer, sources in feeds.items():
        # A channel that was quiet in the samples may not be so in every picture.
        peak = peaks[layer].clamp(min=peaks[layer].median())
        matrix = _by_channel(layer.weight, layer)
        weights = matrix.abs().flatten(0, -2).amax(dim=0)
        scale = (peak / weights.clamp(min=weights.median())).sqrt()
        matrix.mul_(scale)
        for source in sources:
            source.div_(scale)


def _by_channel(values: torch.Tensor, layer: nn.Module) -> torch.Tensor:
    """A view with the layer's input channels last."""
    return values.movedim(1, -1) if isinstance(layer, nn.Conv2d) else values


def _feeds(block: Any) -> Feeds:
    if isinstance(block, plain.Block):
        for source, layer in (block.spatial, block.widen), (block.widen, block.narrow):
            yield layer, [each.movedim(0, -1) for each in source.parameters()]
    elif isinstance(block, Block):
        yield from _in_transformer(block)


def _in_transformer(block: Any) -> Feeds:
    attention, mlp = block.attn, block.mlp
    # A scale cannot be moved through GELU, so this one is a step of its own.
    mlp.norm = LayerScale(mlp.fc2.in_features, init_values=1.0)
    values = slice(-attention.proj.in_features, None)
    yield attention.qkv, list(block.norm1.parameters())
    yield attention.proj, [each[values].t() for each in attention.qkv.parameters()]
    yield mlp.fc1, list(block.norm2.parameters())
    yield mlp.fc2, [mlp.norm.gamma]
