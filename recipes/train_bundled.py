"""Trains what follows `bundled`'s frozen encoder, on the encoded windows."""

import sys

import numpy as np
import torch

from recipes.encode import ENCODED, WINDOWS, new_network
from recipes.fitting import fit, map_loss, precision
from recipes.places import WORK
from roughcount.learning.allocator import reuse_freed_memory
from roughcount.learning.methods.density.overview import OverviewNetwork
from roughcount.learning.optimisers import muon_and_adamw

CHECKPOINT = WORK / "bundled.pt"
_STEPS = 3850
_BATCH = 8
_RATE = 2.5e-3
_DECAY = 0.1
_STRICTNESS = 1.0
# One shift for a whole window, as another camera would give.
_SHIFT = 0.12
_NOISE = 0.12


def trained_part(network: OverviewNetwork) -> torch.nn.Module:
    return torch.nn.ModuleList([network.projection, network.heads, network.log_size])


def main(steps: int = _STEPS) -> None:
    network = new_network()
    network.heads.start_at(0.02)
    network.log_size[-1].bias.data.fill_(2.5)

    noise = torch.randn(_BATCH, 40, 40, 480).bfloat16()

    def batch_loss(step: int, random: np.random.Generator) -> torch.Tensor:
        epoch, place = divmod(step, WINDOWS // _BATCH)
        order = np.random.default_rng(epoch).permutation(WINDOWS)[place * _BATCH :][:_BATCH]
        _, cells, wanted = zip(*(torch.load(ENCODED / f"{i}.pt") for i in order), strict=True)
        cells = torch.stack(cells)
        spread = cells[:, ::5, ::5].float().std(dim=(0, 1, 2))
        cells += (_SHIFT * spread * torch.randn(_BATCH, 1, 1, len(spread))).bfloat16()
        # Eight bits will add about this much noise.
        cells += (_NOISE * spread).bfloat16() * noise.roll(int(random.integers(noise.numel())))
        with precision():
            mixed = network.projection(cells if torch.is_autocast_enabled("cpu") else cells.float())
            maps, log_sizes = network.heads(mixed)[:, 0], network.log_size(mixed)[..., 0]
        return map_loss(maps, log_sizes.float(), torch.stack(wanted), _STRICTNESS).mean()

    def rate_factor(step: int) -> float:
        return min((step + 1) / 60, 1, (1 - step / steps) / 0.8)

    part = trained_part(network)
    optimisers = muon_and_adamw(part.parameters(), _RATE, _DECAY)
    fit(part, optimisers, batch_loss, rate_factor, steps, CHECKPOINT)


if __name__ == "__main__":
    reuse_freed_memory()
    main(*map(int, sys.argv[1:]))
