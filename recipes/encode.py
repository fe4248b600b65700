"""Runs `bundled`'s frozen encoder over the training windows, once, and keeps the result."""

import numpy as np
import torch
from torch.nn import functional

from recipes.fitting import precision
from recipes.places import WORK
from recipes.windows import Window, draw_window, wanted_maps
from roughcount.files import atomic_file
from roughcount.learning.allocator import reuse_freed_memory
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import fit_projection
from roughcount.learning.methods.density.overview import OverviewNetwork

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
LEVELS = (2, 5, 8, 11)
TILE = 280
AREA = 1_050_000
WIDTH, HIDDEN = 384, 64
ENCODED = WORK / "encoded"
WINDOWS = 4400
_SAMPLES = 96


def new_network() -> OverviewNetwork:
    """With the projections that `main` fitted, if it has."""
    torch.manual_seed(0)
    network = OverviewNetwork(Encoder(BACKBONE, LEVELS, True, TILE), WIDTH, HIDDEN, 1, TILE, True)
    if (WORK / "projections.pt").exists():
        network.load_state_dict(torch.load(WORK / "projections.pt"), strict=False)
    return network


def numbered_window(index: int) -> Window:
    return draw_window(np.random.default_rng([0, index]), 2 * TILE, AREA, TILE)


def read(network: OverviewNetwork, index: int) -> tuple[Window, torch.Tensor, torch.Tensor]:
    window = numbered_window(index)
    with precision():
        tiles, whole = network.read(
            torch.from_numpy(window.pixels)[None], torch.from_numpy(window.overview)[None]
        )
    return window, tiles[0].float(), whole[0].float()


@torch.no_grad()
def main() -> None:
    network = new_network()
    if not (WORK / "projections.pt").exists():
        _, tiles, wholes = zip(*(read(network, index) for index in range(_SAMPLES)), strict=True)
        fit_projection(network.of_tiles, torch.stack(tiles)[:, ::2, ::2].flatten(0, 2), 0.5)
        fit_projection(network.of_overview, torch.stack(wholes).flatten(0, 2), 0.5)
        fitted = {k: v for k, v in network.state_dict().items() if k.startswith("of_")}
        torch.save(fitted, WORK / "projections.pt")
    ENCODED.mkdir(exist_ok=True)
    for index in range(WINDOWS):
        if (ENCODED / f"{index}.pt").exists():
            continue
        window, tiles, whole = read(network, index)
        left, top, right, bottom = (2 * window.place - 1).tolist()
        half = [[right - left, 0, right + left], [0, bottom - top, bottom + top]]
        grid = functional.affine_grid(torch.tensor([half]) / 2, [1, 1, *tiles.shape[:2]], False)
        around = network.of_overview(whole).movedim(-1, 0)[None]
        around = functional.grid_sample(around, grid, "bilinear", "border", False)[0]
        cells = torch.cat([network.of_tiles(tiles), around.movedim(0, -1)], dim=-1)
        wanted = torch.from_numpy(wanted_maps(window, network.stride))
        with atomic_file(ENCODED / f"{index}.pt") as scratch:
            torch.save((window.source, cells.bfloat16(), wanted), scratch)


if __name__ == "__main__":
    reuse_freed_memory()
    main()
