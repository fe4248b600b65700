"""A network that reads a picture tile by tile, and once more as a whole.

A tile shows the small heads. The overview shows what kind of place this is, and people who are
larger than a tile.
"""

import torch
from torch import nn
from torch.nn import functional

from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import DensityNetwork

_TILE_CHANNELS = 384
_OVERVIEW_CHANNELS = 96
MIXED_CHANNELS = 128
KEPT_CHANNELS = 256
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

    def __init__(self, width: int) -> None:
        super().__init__()
        stacks = max(1, (width - KEPT_CHANNELS) // MIXED_CHANNELS)
        self._kept = width - stacks * MIXED_CHANNELS
        self.layers = _stack()
        self.others = nn.ModuleList(_stack() for _ in range(stacks - 1))

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        mixed = [stack(cells) for stack in (self.layers, *self.others)]
        return torch.cat([*mixed, cells[..., : self._kept]], dim=-1)


def _stack() -> nn.Module:
    return nn.Sequential(
        nn.Linear(_TILE_CHANNELS + _OVERVIEW_CHANNELS, MIXED_CHANNELS),
        *(Block(MIXED_CHANNELS) for _ in range(_BLOCKS)),
    )


class OverviewNetwork(DensityNetwork):
    """Takes pictures whose sides are multiples of `tile`."""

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
        self.tile = tile
        self.of_tiles = nn.Linear(self.channels, _TILE_CHANNELS)
        self.of_overview = nn.Linear(self.channels, _OVERVIEW_CHANNELS)
        self.projection = Mixer(width)

    def joined(self, pixels: torch.Tensor) -> torch.Tensor:
        side = self.tile
        rows, columns = pixels.shape[1] // side, pixels.shape[2] // side
        overview = pixels.float().reshape(-1, side, rows, side, columns, 3).mean(dim=(2, 4))
        tiles, whole = self.read(pixels, overview)
        around = self.of_overview(whole).movedim(-1, 1)
        around = functional.interpolate(around, tiles.shape[1:3], mode="bilinear")
        return torch.cat([self.of_tiles(tiles), around.movedim(1, -1)], dim=-1)

    def read(
        self, pixels: torch.Tensor, overview: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The encoder's joined levels of the picture, tile by tile, and of its overview."""
        side, cells = self.tile, self.tile // self.stride
        rows, columns = pixels.shape[1] // side, pixels.shape[2] // side
        tiles = pixels.reshape(-1, rows, side, columns, side, 3).transpose(2, 3)
        levels = super().joined(
            torch.cat([overview, tiles.reshape(-1, side, side, 3).to(overview)])
        )
        whole, levels = levels[: pixels.shape[0]], levels[pixels.shape[0] :]
        levels = levels.reshape(-1, rows, columns, cells, cells, self.channels).transpose(2, 3)
        return levels.reshape(-1, rows * cells, columns * cells, self.channels), whole
