"""Fine-tunes release 0.2.0's small network, in stages that change the mix of lessons.

python -m recipes.train_fast [STEP TO STOP AT]
"""

import sys
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from recipes import encode
from recipes.fitting import fit, map_loss, precision
from recipes.looks import poor_copy, recolour, wear
from recipes.places import FIRST_MODEL, WORK
from recipes.quick_blocks import quicken
from recipes.textures import printed
from recipes.windows import SOURCES, draw_window, photos_of, plain_window, wanted_maps
from roughcount.counting.folder import WEIGHTS
from roughcount.learning.allocator import reuse_freed_memory
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.rectifiers import sharpen
from roughcount.learning.optimisers import muon_and_adamw

BACKBONE, LEVELS, WIDTH, HIDDEN = "convnext_atto.d2_in1k", (1, 2), 128, 64
AREA = 800_000
CHECKPOINT = WORK / "fast.pt"
TAUGHT = WORK / "taught"
"""Unlabelled photos with `bundled`'s maps, from `recipes.label`."""
STEPS = 14_300
_RATE = 4e-4
# The side and the number of a step's windows.
_SMALL, _LARGE = (256, 8), (384, 4)
_FOLLOWED_WINDOWS = 4400
_FIXED_KERNELS_FROM = 7900
_FEATURES, _FEATURE_WEIGHT = 96, 4.0
# 28 cells of this network, and 32 of DINOv2's.
_SHARED_SIDE = 448


@dataclass(frozen=True)
class Stage:
    rates: dict[int, float]
    """The share of the peak rate at these steps, and a straight line between them."""
    strictness: float = 2.0
    """Above zero, it also follows DINOv2's features and returns to photos that fooled it."""
    taught: bool = True
    """One window of each step has `bundled`'s map."""
    cloth_every: int = 0
    """Printed cloth looks like a far crowd to so small a network."""
    batches: tuple[tuple[int, int], ...] = (_SMALL, _SMALL, _LARGE)
    hard_crowds: bool = False
    """More dense crowds, and poorer copies of all windows."""
    plain_crowds: bool = False
    """Half of the steps show dense crowds unaltered, to win back accuracy on them."""


_STAGES = {
    0: Stage({-1: 0, 99: 1, 750: 1, 6499: 0.08}, strictness=0, taught=False),
    2000: Stage({750: 1, 6499: 0.08}, taught=False),
    5000: Stage({750: 1, 6499: 0.08}),
    6500: Stage({6500: 0.22, 7299: 0}, cloth_every=1),
    7300: Stage({7300: 0.1, 7900: 0}, cloth_every=4, batches=(_LARGE,)),
    7900: Stage({7899: 0, 7999: 0.45, 12_900: 0}, 1.25, cloth_every=4, hard_crowds=True),
    12_900: Stage({12_899: 0, 12_949: 0.2, STEPS: 0}, cloth_every=4, plain_crowds=True),
}


def stage_at(step: int) -> Stage:
    return _STAGES[max(first for first in _STAGES if first <= step)]


def new_network() -> DensityNetwork:
    torch.manual_seed(0)
    network = DensityNetwork(Encoder(BACKBONE, LEVELS, False), WIDTH, HIDDEN, 1, sizes=True)
    network.load_state_dict(load_file(FIRST_MODEL / WEIGHTS), strict=False)
    network.log_size[-1].bias.data.fill_(2.5)
    sharpen(network.encoder, 1.0)
    return network.to(memory_format=torch.channels_last)


class Pupil(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = new_network()
        self.to_features = nn.Sequential(
            nn.Linear(WIDTH, 256), nn.ReLU(), nn.Linear(256, _FEATURES)
        )
        self.photos = [(name, i) for name in SOURCES for i in range(len(photos_of(name)))]
        self.register_buffer("false_counts", torch.zeros(len(self.photos)))

    def forward(self, step: int, random: Generator) -> torch.Tensor:
        stage = stage_at(step)
        if step >= _FIXED_KERNELS_FROM:
            quicken(self.network)
        if stage.plain_crowds and step % 4 >= 2:
            side, number = _LARGE
            windows = [plain_window(random, side, AREA, x) for x in _crowds(random, number)]
            lessons = [(each.pixels, wanted_maps(each, self.network.stride)) for each in windows]
            return self._loss(lessons, stage.strictness)[0]
        if stage.strictness and step % (8 if stage.plain_crowds else 4) == 0:
            return self._follow_encoder(step, random)
        side, number = stage.batches[step % len(stage.batches)]
        asked = [None] * number
        if stage.strictness:
            weights = self.false_counts.double().clamp(max=9).numpy() + 1e-3
            for slot in range(number // 4):
                asked[slot] = self.photos[random.choice(len(weights), p=weights / weights.sum())]
        if stage.hard_crowds:
            asked[-number // 4 :] = _crowds(random, number // 4, 0.6)
        windows = [draw_window(random, side, AREA, photo=each) for each in asked]
        lessons = [
            (
                poor_copy(each.pixels, each.heads[:, 2], random)
                if stage.hard_crowds
                else each.pixels,
                wanted_maps(each, self.network.stride),
            )
            for each in windows
        ]
        if stage.taught:
            lessons.append(self._taught(side, random))
        if stage.cloth_every and (step - 1) % stage.cloth_every == 0:
            lessons += [_with_cloth(*each, random) for each in lessons[-1 - number // 4 : -1]]
        loss, maps, _ = self._loss(lessons, stage.strictness)
        if not stage.strictness:
            return loss
        for window, count in zip(windows, maps.detach().sum(dim=(1, 2)), strict=False):
            place = self.photos.index((window.source, window.photo))
            # A crowd's photo is no example of a false one, even where its window is empty.
            false = 0 if len(window.heads) or window.source in ("dense", "street") else count
            self.false_counts[place] += 0.4 * (false - self.false_counts[place])
        return loss

    def _loss(self, lessons: list[tuple], strictness: float) -> tuple[torch.Tensor, ...]:
        pixels, wanted = (torch.from_numpy(np.stack(each)) for each in zip(*lessons, strict=True))
        with precision():
            cells = self.network.embed(pixels).float()
        maps, log_sizes = self.network.heads(cells)[:, 0], self.network.log_size(cells)[..., 0]
        return map_loss(maps, log_sizes, wanted, strictness).mean(), maps, cells

    def _follow_encoder(self, step: int, random: Generator) -> torch.Tensor:
        """A count says nothing of what an empty window holds. DINOv2's features do."""
        lessons, features = [], []
        for index in random.integers(min(step * 2 // 3, _FOLLOWED_WINDOWS), size=3):
            window = encode.numbered_window(index)
            top, left = 112 * random.integers(2, size=2)
            ours, theirs = (
                np.s_[tuple(slice(at // cell, (at + _SHARED_SIDE) // cell) for at in (top, left))]
                for cell in (16, 14)
            )
            pixels = window.pixels[top : top + _SHARED_SIDE, left : left + _SHARED_SIDE]
            lessons.append((pixels, wanted_maps(window, 16)[:, *ours]))
            features.append(torch.load(encode.ENCODED / f"{index}.pt")[1][*theirs, :_FEATURES])
        loss, maps, cells = self._loss(lessons, stage_at(step).strictness)
        wanted = torch.stack(features).float().movedim(-1, 1)
        wanted = functional.interpolate(wanted, maps.shape[1:], mode="bilinear").movedim(1, -1)
        return loss + _FEATURE_WEIGHT * functional.mse_loss(self.to_features(cells), wanted)

    def _taught(self, side: int, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        with np.load(random.choice(sorted(TAUGHT.iterdir()))) as kept:
            pixels, wanted, cells = kept["pixels"], kept["wanted"], side // 16
        row, column = (random.integers(length - cells + 1) for length in wanted.shape[1:])
        image = Image.fromarray(pixels[16 * row :, 16 * column :][:side, :side])
        image = wear(recolour(image, random, thermal=False), random, 8)
        return np.array(image), wanted[:, row : row + cells, column : column + cells]


def _crowds(random: Generator, number: int, power: float = 0.3) -> list[tuple[str, int]]:
    """Dense photos, drawn by their counts to this power."""
    sizes = np.array([len(each.heads) for each in photos_of("dense")]) ** power
    return [("dense", each) for each in random.choice(len(sizes), number, p=sizes / sizes.sum())]


def _with_cloth(
    pixels: np.ndarray, wanted: np.ndarray, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same lesson with a print over part of it, under which nobody counts."""
    side, cells = len(pixels), wanted.shape[-1]
    shape = Image.fromarray(random.standard_normal((3, 3), np.float32) + random.uniform(0, 1))
    covered = np.array(shape.resize((side, side), Image.Resampling.BICUBIC)) > 0
    cloth = np.array(wear(recolour(printed(random, side), random, False), random, 8))
    shown = 1 - covered.reshape(cells, 16, cells, 16).mean(axis=(1, 3), dtype=np.float32)
    weights = np.stack([shown, np.ones_like(shown), shown])
    return np.where(covered[..., None], cloth, pixels), wanted * weights


def main(stop: int = STEPS) -> None:
    def rate_factor(step: int) -> float:
        rates = stage_at(step).rates
        return float(np.interp(step, list(rates), list(rates.values())))

    pupil = Pupil()
    optimisers = muon_and_adamw(pupil.network.parameters(), _RATE, 0.02)
    optimisers.append(torch.optim.AdamW(pupil.to_features.parameters(), 3e-3))
    fit(pupil, optimisers, pupil, rate_factor, stop, CHECKPOINT)


if __name__ == "__main__":
    reuse_freed_memory()
    main(*map(int, sys.argv[1:]))
