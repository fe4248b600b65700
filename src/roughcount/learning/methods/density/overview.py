"""A network that reads a picture tile by tile, and once more as a whole.

A tile shows the small heads. The overview shows what kind of place this is, and people who are
larger than a tile.
"""

import torch
from torch import nn
from torch.nn import functional

from roughcount.errors import TrainingError
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import DensityNetwork

_TILE_CHANNELS = 384
_OVERVIEW_CHANNELS = 96
_MIXED_CHANNELS = 128
_KEPT_CHANNELS = 256
_BLOCKS = 4


class Block(nn.Module):
    """A ConvNeXt block, on (batch, rows, columns, channels)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.pointwise = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        change: torch.Tensor = self.pointwise(self.spatial(cells.movedim(-1, 1)).movedim(1, -1))
        return cells + change


class Mixer(nn.Module):
    """Lets each cell see its neighbours, across the edges of tiles too.

    The last channels are the tile's strongest components, unchanged: they know of much besides
    people, which teaching needs. A wider mixer has several stacks of blocks side by side.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        stacks = max(1, (width - _KEPT_CHANNELS) // _MIXED_CHANNELS)
        self._kept = width - stacks * _MIXED_CHANNELS
        self.layers = _stack(channels)
        self.others = nn.ModuleList(_stack(channels) for _ in range(stacks - 1))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        mixed = [stack(cells) for stack in (self.layers, *self.others)]
        return torch.cat([*mixed, cells[..., : self._kept]], dim=-1)


def _stack(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(channels, _MIXED_CHANNELS),
        *(Block(_MIXED_CHANNELS) for _ in range(_BLOCKS)),
    )


class OverviewNetwork(DensityNetwork):
    """Takes pictures whose sides are multiples of `tile`.

    It runs in four steps, at whose seams its graph can be cut: `cut`, `encode`, `join`, `head`.
    """

    def __init__(
        self,
        encoder: Encoder,
        width: int,
        hidden: int,
        members: int,
        tile: int,
        sizes: bool = False,
    ) -> None:
        super().__init__(encoder, width, hidden, members, sizes)
        width = self.heads.hidden.in_features
        if width < _MIXED_CHANNELS:
            raise TrainingError(f"overview needs a width of at least {_MIXED_CHANNELS}.")
        self.tile, self._own = tile, min(_TILE_CHANNELS, self.channels)
        self.of_tiles = nn.Linear(self.channels, self._own)
        self.of_overview = nn.Linear(self.channels, _OVERVIEW_CHANNELS)
        self.projection = Mixer(self._own + _OVERVIEW_CHANNELS, width)

    def tile_encoder(self) -> nn.Module:
        """All the weights of `encode`."""
        return nn.ModuleList([self.encoder, self.of_tiles, self.of_overview])

    def levels(self, tiles: torch.Tensor) -> torch.Tensor:
        return super().joined(tiles)

    def joined(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.beside(*self.join(pixels, self.encode(self.cut(pixels))))

    def cut(self, pixels: torch.Tensor) -> torch.Tensor:
        """Each picture squeezed into one tile, and then all their tiles, row by row."""
        side, pixels = self.tile, pixels.float()
        rows, columns = pixels.shape[1] // side, pixels.shape[2] // side
        overview = pixels.reshape(-1, side, rows, side, columns, 3).mean(dim=(2, 4))
        tiles = pixels.reshape(-1, rows, side, columns, side, 3).transpose(2, 3)
        return torch.cat([overview, tiles.reshape(-1, side, side, 3)])

    def encode(self, tiles: torch.Tensor) -> torch.Tensor:
        """Each tile's features as a part of a picture, and then as an overview."""
        levels = self.levels(tiles)
        return torch.cat([self.of_tiles(levels), self.of_overview(levels)], dim=-1)

    def join(
        self, pixels: torch.Tensor, features: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The features of each picture's tiles on one grid, and those of its overview."""
        batch, cells, length = pixels.shape[0], features.shape[1], features.shape[3]
        rows, columns = pixels.shape[1] // self.tile, pixels.shape[2] // self.tile
        tiles = features[batch:].reshape(batch, rows, columns, cells, cells, length)
        grid = tiles.transpose(2, 3).reshape(batch, rows * cells, columns * cells, length)
        return grid, features[:batch]

    def head(self, joined: torch.Tensor, overview: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.outputs(self.projection(self.beside(joined, overview)))

    def beside(self, joined: torch.Tensor, overview: torch.Tensor) -> torch.Tensor:
        around = overview[..., self._own :].movedim(-1, 1)
        around = functional.interpolate(around, joined.shape[1:3], mode="bilinear")
        return torch.cat([joined[..., : self._own], around.movedim(1, -1)], dim=-1)
