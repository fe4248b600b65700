"""The ConvMLP encoder: a convolutional tokenizer and stage, then stages of channel MLPs."""

from dataclasses import dataclass

import torch
from torch import nn

from roughcount.learning.encoders import Normalise


@dataclass(frozen=True)
class Size:
    tokens: int
    convolution_blocks: int
    depths: tuple[int, int, int]
    widths: tuple[int, int, int]
    expansion: int


SIZES = {
    "convmlp_s": Size(64, 2, (2, 4, 2), (128, 256, 512), 2),
    "convmlp_m": Size(64, 3, (3, 6, 3), (128, 256, 512), 3),
    "convmlp_l": Size(96, 3, (4, 8, 3), (192, 384, 768), 3),
}


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Sequential):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        changed: torch.Tensor = super().forward(maps)  # type: ignore[no-untyped-call]
        return maps + changed


def _channel_mlp(width: int, expansion: int) -> _Residual:
    hidden = width * expansion
    return _Residual(
        nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
    )


class MLPBlock(nn.Module):
    """Two channel MLPs, and between them a depthwise convolution that mixes neighbours."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.first = _channel_mlp(width, expansion)
        self.norm = nn.LayerNorm(width)
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.second = _channel_mlp(width, expansion)
        # No shortcut goes round the convolution, so it starts close to passing its input on.
        with torch.no_grad():
            self.depthwise.weight.mul_(0.3)[:, :, 1, 1] = 1

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        cells = self.norm(self.first(maps.permute(0, 2, 3, 1)))
        cells = self.second(self.depthwise(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        mixed: torch.Tensor = cells.permute(0, 3, 1, 2)
        return mixed


class ConvMLP(nn.Module):
    """Gives the maps at strides 8, 16 and 32. Stages past the third repeat it at stride 32."""

    def __init__(self, size: Size, convolution_stage: bool = True, mlp_stages: int = 3) -> None:
        super().__init__()
        tokens, half, hidden = size.tokens, size.tokens // 2, size.widths[0]
        self.normalise = Normalise((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        self.tokenizer = nn.Sequential(
            _unit(3, half, 3, stride=2),
            _unit(half, half, 3),
            _unit(half, tokens, 3),
            nn.MaxPool2d(3, stride=2, padding=1),
        )
        self.convolution_stage = nn.Sequential(
            *(
                _Residual(
                    _unit(tokens, hidden, 1), _unit(hidden, hidden, 3), _unit(hidden, tokens, 1)
                )
                for _ in range(size.convolution_blocks if convolution_stage else 0)
            )
        )
        self.channels = list(size.widths[:mlp_stages])
        self.strides = [8, 16, 32][:mlp_stages]
        depths = [*size.depths[:2], size.depths[2] * (mlp_stages - 2)]
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(previous, width, 3, stride=2, padding=1),
                *(MLPBlock(width, size.expansion) for _ in range(depth)),
            )
            for previous, width, depth in zip(
                [tokens, *size.widths], self.channels, depths, strict=False
            )
        )

    def freeze_slow_parts(self) -> None:
        """The convolutions before the MLPs are half of the work. Their statistics freeze too."""
        self.tokenizer.requires_grad_(False)
        self.convolution_stage.requires_grad_(False)

    def train(self, mode: bool = True) -> "ConvMLP":
        return super().train(mode and next(self.tokenizer.parameters()).requires_grad)

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        maps = [self.convolution_stage(self.tokenizer(self.normalise(pixels)))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
