"""Trains what follows `bundled`'s frozen encoder: two members, whose maps are averaged."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from recipes.encode import ENCODED, HIDDEN, WINDOWS, new_network
from recipes.fitting import fit, map_loss, precision
from recipes.places import WORK
from roughcount.learning.allocator import reuse_freed_memory
from roughcount.learning.methods.density.overview import (
    KEPT_CHANNELS,
    MIXED_CHANNELS,
    OverviewNetwork,
)
from roughcount.learning.optimisers import muon_and_adamw

_EPOCHS = 7
_BATCH = 8
_RATE = 2.5e-3
_STRICTNESS = 1.0
# One shift for a whole window, as another camera would give.
_SHIFT = 0.12


@dataclass(frozen=True)
class Member:
    """Members that learn differently err differently, so their mean is better than either."""

    checkpoint: Path
    windows: int
    decay: float
    noise: float
    """Eight bits will add about 0.12. More keeps it from learning its windows by heart."""
    dropped_channels: float


MEMBERS = (
    Member(WORK / "bundled-0.pt", 4400, decay=0.1, noise=0.12, dropped_channels=0),
    Member(WORK / "bundled-1.pt", WINDOWS, decay=0.15, noise=0.3, dropped_channels=0.1),
)


def trained_part(network: OverviewNetwork) -> torch.nn.Module:
    return torch.nn.ModuleList([network.projection, network.heads, network.log_size])


@torch.no_grad()
def joined_members() -> OverviewNetwork:
    """One network in which each member's head reads its own blocks. The last gives the sizes."""
    network, single = new_network(len(MEMBERS)), new_network()
    stacks, heads = (network.projection.layers, *network.projection.others), network.heads
    for place, member in enumerate(MEMBERS):
        trained_part(single).load_state_dict(torch.load(member.checkpoint)["network"])
        stacks[place].load_state_dict(single.projection.layers.state_dict())
        rows = slice(place * HIDDEN, (place + 1) * HIDDEN)
        heads.hidden.weight[rows] = _widened(single.heads.hidden.weight, place)
        heads.hidden.bias[rows] = single.heads.hidden.bias
        heads.weight[place], heads.bias[place] = single.heads.weight[0], single.heads.bias[0]
    sizes = single.log_size.state_dict()
    network.log_size.load_state_dict(sizes | {"0.weight": _widened(sizes["0.weight"], place)})
    return network


def _widened(weight: torch.Tensor, place: int) -> torch.Tensor:
    """With zeros for the other members' channels."""
    mixed, kept = weight.split([MIXED_CHANNELS, KEPT_CHANNELS], dim=1)
    return torch.cat([*(mixed * (each == place) for each in range(len(MEMBERS))), kept], dim=1)


def train(member: Member) -> None:
    network, batches = new_network(), member.windows // _BATCH
    steps = _EPOCHS * batches
    network.heads.start_at(0.02)
    network.log_size[-1].bias.data.fill_(2.5)

    noise = torch.randn(_BATCH, 40, 40, 480).bfloat16()

    def batch_loss(step: int, random: np.random.Generator) -> torch.Tensor:
        epoch, place = divmod(step, batches)
        order = np.random.default_rng(epoch).permutation(member.windows)[place * _BATCH :][:_BATCH]
        _, cells, wanted = zip(*(torch.load(ENCODED / f"{i}.pt") for i in order), strict=True)
        cells = torch.stack(cells)
        spread = cells[:, ::5, ::5].float().std(dim=(0, 1, 2))
        cells += (_SHIFT * spread * torch.randn(_BATCH, 1, 1, len(spread))).bfloat16()
        cells += (member.noise * spread).bfloat16() * noise.roll(
            int(random.integers(noise.numel()))
        )
        cells *= functional.dropout(torch.ones_like(cells[:, :1, :1]), member.dropped_channels)
        with precision():
            mixed = network.projection(cells if torch.is_autocast_enabled("cpu") else cells.float())
            maps, log_sizes = network.heads(mixed)[:, 0], network.log_size(mixed)[..., 0]
        return map_loss(maps, log_sizes.float(), torch.stack(wanted), _STRICTNESS).mean()

    def rate_factor(step: int) -> float:
        return min((step + 1) / 60, 1, (1 - step / steps) / 0.8)

    part = trained_part(network)
    optimisers = muon_and_adamw(part.parameters(), _RATE, member.decay)
    fit(part, optimisers, batch_loss, rate_factor, steps, member.checkpoint)


if __name__ == "__main__":
    reuse_freed_memory()
    for each in MEMBERS:
        train(each)
