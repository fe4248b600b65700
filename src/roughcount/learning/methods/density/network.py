"""A pretrained encoder, a projection of its joined levels, and small heads that count each cell."""

import math

import torch
from torch import nn
from torch.nn import functional

from roughcount.learning.encoders import Encoder

_SIZE_HIDDEN = 16
_USUAL_LOG_SIZE = 2.5


class Heads(nn.Module):
    """Several two-layer perceptrons side by side, each giving every cell a count."""

    def __init__(self, width: int, hidden: int, members: int) -> None:
        super().__init__()
        self.members = members
        self.hidden = nn.Linear(width, members * hidden)
        self.weight = nn.Parameter(torch.randn(members, hidden) * 0.3 / math.sqrt(hidden))
        self.bias = nn.Parameter(torch.zeros(members))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        """(..., rows, columns, width) to (..., members, rows, columns)."""
        hidden = functional.gelu(self.hidden(cells))
        # One product with a block-diagonal matrix is faster than one for each member.
        own = torch.eye(self.members, device=cells.device)[:, :, None]
        logits = functional.linear(hidden, (own * self.weight).flatten(1))
        return functional.softplus(logits.float() + self.bias).movedim(-1, -3)

    @torch.no_grad()
    def start_at(self, count_per_cell: float) -> None:
        """Answer the average from the first step. Starting far above it collapses to zero."""
        level = max(count_per_cell, 1e-4)
        self.bias.fill_(level + math.log(-math.expm1(-level)))


class DensityNetwork(nn.Module):
    projection: nn.Module

    def __init__(
        self, encoder: Encoder, width: int, hidden: int, members: int, sizes: bool = False
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.stride = max(encoder.strides)
        self._folds = [self.stride // stride for stride in encoder.strides]
        self.channels = sum(
            each * fold**2 for each, fold in zip(encoder.channels, self._folds, strict=True)
        )
        width = min(width, self.channels)
        self.projection = nn.Linear(self.channels, width)
        self.heads = Heads(width, hidden, members)
        self.log_size = (
            nn.Sequential(nn.Linear(width, _SIZE_HIDDEN), nn.ReLU(), nn.Linear(_SIZE_HIDDEN, 1))
            if sizes
            else None
        )
        """The pixels across each cell's heads, if the labels have said."""
        if self.log_size:
            nn.init.constant_(list(self.log_size.parameters())[-1], _USUAL_LOG_SIZE)

    def joined(self, pixels: torch.Tensor) -> torch.Tensor:
        """All levels on the coarsest one's grid: (batch, rows, columns, channels).

        A finer level is folded into channels rather than averaged, which keeps small heads apart.
        """
        levels = []
        for level, fold in zip(self.encoder(pixels), self._folds, strict=True):
            batch, channels, rows, columns = level.shape
            level = functional.layer_norm(level.permute(0, 2, 3, 1), (channels,))
            level = level.reshape(batch, rows // fold, fold, columns // fold, fold * channels)
            levels.append(level.transpose(2, 3).flatten(3))
        return torch.cat(levels, dim=-1)

    def embed(self, pixels: torch.Tensor) -> torch.Tensor:
        """What the heads read: (batch, rows, columns, width)."""
        embedded: torch.Tensor = self.projection(self.joined(pixels))
        return embedded

    def log_sizes(self, cells: torch.Tensor) -> torch.Tensor | None:
        return self.log_size(cells)[..., 0] if self.log_size else None

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.outputs(self.embed(pixels))

    def outputs(self, cells: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The map, the picture's features, each cell's features, and perhaps the sizes."""
        sizes = [] if (logs := self.log_sizes(cells)) is None else [logs.exp()]
        return self.heads(cells).mean(dim=1), cells.mean(dim=(1, 2)), cells, *sizes


@torch.no_grad()
def fit_projection(projection: nn.Linear, cells: torch.Tensor, whitening: float) -> None:
    """Point `projection` along the principal components of `cells` (n, channels).

    Each component is divided by its deviation to the power of `whitening`.
    """
    cells = cells.cpu()
    mean, deviation = cells.mean(dim=0), cells.std(dim=0)
    deviation = deviation + 0.1 * deviation.mean() + 1e-3
    standard = (cells - mean) / deviation
    variances, directions = torch.linalg.eigh((standard.T @ standard).double() / len(cells))
    width = projection.out_features
    variances, directions = variances.flip(0)[:width], directions.flip(1)[:, :width]
    variances = variances.clamp(min=0) + 1e-3 * variances.mean() + 1e-3
    gains = variances ** (-whitening / 2)
    gains /= (gains**2 * variances).mean().sqrt()
    weight = ((directions * gains).T.float() / deviation).half().float()
    projection.weight.copy_(weight)
    projection.bias.copy_((-weight @ mean).half())
