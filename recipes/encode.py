"""Runs `bundled`'s frozen encoder over the training windows, once, and keeps the result."""

import numpy as np
import torch
from torch.nn import functional

from recipes.fitting import precision
from recipes.places import WORK
from recipes.windows import Window, draw_window, photos_of, wanted_maps
from roughcount.files import atomic_file
from roughcount.learning.allocator import reuse_freed_memory
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import fit_projection
from roughcount.learning.methods.density.overview import (
    KEPT_CHANNELS,
    MIXED_CHANNELS,
    OverviewNetwork,
)

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
LEVELS = (2, 5, 8, 11)
TILE = 280
AREA = 1_050_000
HIDDEN = 64
ENCODED = WORK / "encoded"
WINDOWS = 7000
# The head overfits crowds first, so the windows from here on show nothing else.
_FIRST_OF_CROWDS, _DENSE_SHARE = 5100, 0.78
_SAMPLES = 96


def new_network(members: int = 1) -> OverviewNetwork:
    """With the projections that `main` fitted, if it has."""
    torch.manual_seed(0)
    encoder, width = Encoder(BACKBONE, LEVELS, True, TILE), members * MIXED_CHANNELS + KEPT_CHANNELS
    network = OverviewNetwork(encoder, width, HIDDEN, members, TILE, True)
    if (WORK / "projections.pt").exists():
        network.load_state_dict(torch.load(WORK / "projections.pt"), strict=False)
    return network


def numbered_window(index: int) -> Window:
    random, photo = np.random.default_rng([0, index]), None
    if index >= _FIRST_OF_CROWDS:
        name = "dense" if random.random() < _DENSE_SHARE else "street"
        photo = name, int(random.integers(len(photos_of(name))))
    return draw_window(random, 2 * TILE, AREA, TILE, photo)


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
