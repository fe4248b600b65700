"""A ConvNeXt rebuilt from convolutions and ReLU alone, so that all of it runs in eight bits.

Layer norms need floats, and moving to floats and back took half of a ConvNeXt's time. The new
layers are also smaller. Each starts as the least-squares fit to the layer that it replaces.
"""

from typing import Any

import torch
from timm.models.convnext import ConvNeXtStage
from torch import nn
from torch.nn import functional

from roughcount.errors import TrainingError
from roughcount.learning.encoders import Encoder

_KERNEL = 5
_EXPANSION = 3
_RIDGE = 1e-4
_FITTED_CELLS = 20_000
_EACH_CHANNEL = (0, 2, 3)


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(channels, channels, _KERNEL, 1, _KERNEL // 2, groups=channels)
        self.widen = nn.Conv2d(channels, _EXPANSION * channels, 1)
        self.narrow = nn.Conv2d(_EXPANSION * channels, channels, 1)

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        change: torch.Tensor = self.narrow(self.widen(self.spatial(cells)).relu_())
        return cells + change

    def imitate(
        self, old: Any, cells: torch.Tensor, old_cells: torch.Tensor, wanted: torch.Tensor
    ) -> None:
        """Give `wanted` from `cells`, by way of the units of `old` that changed its cells most."""
        rim = (old.conv_dw.kernel_size[0] - _KERNEL) // 2
        self.spatial.weight.copy_(functional.pad(old.conv_dw.weight, [-rim] * 4))
        deviation, mean = torch.std_mean(self.spatial(cells), _EACH_CHANNEL)
        assert self.spatial.bias is not None
        self.spatial.weight.div_(deviation.view(-1, 1, 1, 1) + 1e-6)
        self.spatial.bias.sub_(mean).div_(deviation + 1e-6)

        channels = 1 if old.use_conv_mlp else -1
        units = old.mlp.fc1(old.norm(old.conv_dw(old_cells).movedim(1, channels)))
        units = units.movedim(channels, 1)
        reach = (old.mlp.fc2.weight.flatten(1) * old.gamma[:, None]).norm(dim=0)
        strongest = (reach * units.relu().std(_EACH_CHANNEL)).topk(self.widen.out_channels)
        units = units[:, strongest.indices]
        units = units / (units.std(_EACH_CHANNEL, keepdim=True) + 1e-6)
        hidden = regress(self.widen, self.spatial(cells), units).relu()
        regress(self.narrow, hidden, wanted - cells)


class PlainNet(nn.Module):
    """Has the stages, widths and depths of `encoder`, whose `model` it is to replace."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.stages, self._strides = nn.ModuleList(), encoder.strides
        before = 3
        for stage in _stages(encoder):
            width, step = stage.blocks[0].conv_dw.in_channels, 2 if self.stages else 4
            blocks = (Block(width) for _ in stage.blocks)
            self.stages.append(nn.Sequential(nn.Conv2d(before, width, step, step), *blocks))
            before = width

    def forward(self, cells: torch.Tensor) -> list[torch.Tensor]:
        levels = [cells := stage(cells) for stage in self.stages]
        return [each for index, each in enumerate(levels) if 4 * 2**index in self._strides]

    @torch.no_grad()
    def imitate(self, encoder: Encoder, pixels: torch.Tensor) -> None:
        model: Any = encoder.model
        stages: Any = self.stages
        cells = encoder.normalise(pixels)
        last = model.stem_1(model.stem_0(cells))
        for (reduction, *blocks), old in zip(stages, _stages(encoder), strict=True):
            steps = [old.downsample(last)]
            for block in old.blocks:
                steps.append(block(steps[-1]))
            # Channels of like size share eight bits well, and learn at one rate.
            sizes = torch.stack([x.square().mean(_EACH_CHANNEL, keepdim=True) for x in steps])
            sizes = sizes.amax(dim=0).sqrt()
            unit = (sizes * sizes.median()).sqrt() + 1e-6
            cells = regress(reduction, cells, steps[0] / unit)
            for index, block in enumerate(blocks):
                block.imitate(old.blocks[index], cells, steps[index], steps[index + 1] / unit)
                cells = block(cells)
            last = steps[-1]


class _Raw(nn.Module):
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels.permute(0, 3, 1, 2).float()


@torch.no_grad()
def fold_normalisation(encoder: Any) -> None:
    """Into the first convolution. In floats, it would take a tenth of the time."""
    stem, normalise = encoder.model.stages[0][0], encoder.normalise
    stem.weight.div_(normalise.deviation)
    stem.bias.sub_((stem.weight * normalise.mean).sum(dim=(1, 2, 3)))
    encoder.normalise = _Raw()


def _stages(encoder: Encoder) -> list[Any]:
    stages: list[Any] = [x for x in encoder.model.children() if isinstance(x, ConvNeXtStage)]
    # Its later variants have no layer scale, or a deeper stem.
    if not stages or stages[0].blocks[0].gamma is None or hasattr(encoder.model, "stem_2"):
        raise TrainingError("plain needs an original ConvNeXt, such as convnext_atto.d2_in1k.")
    return stages


@torch.no_grad()
def regress(layer: nn.Conv2d | nn.Linear, given: torch.Tensor, wanted: torch.Tensor) -> Any:
    """Fit `layer` by ridge regression, and return what it then makes of `given`."""
    inputs = given
    if isinstance(layer, nn.Conv2d):
        inputs = functional.unfold(given, layer.kernel_size, stride=layer.stride).movedim(1, -1)
        wanted = wanted.movedim(1, -1)
    inputs, wanted = inputs.flatten(0, -2), wanted.flatten(0, -2)
    step = max(1, len(inputs) // _FITTED_CELLS) | 1  # An even step would skip whole columns.
    inputs, wanted = inputs[::step], wanted[::step]
    centred = inputs - inputs.mean(dim=0)
    gram = centred.T @ centred
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + 1e-6)
    weight = torch.linalg.solve(gram, centred.T @ wanted).T
    assert layer.bias is not None
    layer.weight.copy_(weight.reshape(layer.weight.shape))
    layer.bias.copy_(wanted.mean(dim=0) - weight @ inputs.mean(dim=0))
    return layer(given)
