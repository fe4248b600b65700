"""Fine-tunes release 0.2.0's small network, in stages that change the mix of lessons.

python -m recipes.train_fast [STEP TO STOP AT]
"""

import sys

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from recipes import encode
from recipes.fitting import fit, map_loss, precision
from recipes.looks import recolour, wear
from recipes.places import FIRST_MODEL, WORK
from recipes.textures import printed
from recipes.windows import SOURCES, draw_window, photos_of, wanted_maps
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
STEPS = 7900
# From the second stage: DINOv2's features, photos that fooled it, and a falling rate.
_SECOND_STAGE = 2000
# From the third: `bundled`'s maps.
_THIRD_STAGE = 5000
# From the fourth: printed cloth, which looks like a far crowd to so small a network.
_FOURTH_STAGE = 6500
# The last has less cloth, and larger windows, to win back accuracy on crowds.
_LAST_STAGE = 7300
# The share of the peak rate at these steps, and a straight line between them.
_SCHEDULE = {
    -1: 0, 99: 1, 750: 1, 6499: 0.08, _FOURTH_STAGE: 0.22, 7299: 0, _LAST_STAGE: 0.1, STEPS: 0,
}  # fmt: skip
_RATE = 4e-4
_BATCHES = ((256, 8), (256, 8), (384, 4))
_STRICTNESS = 2.0
_FEATURES, _FEATURE_WEIGHT = 96, 4.0
# 28 cells of this network, and 32 of DINOv2's.
_SHARED_SIDE = 448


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
        first_stage = step < _SECOND_STAGE
        if not first_stage and step % 4 == 0:
            return self._follow_encoder(step, random)
        side, number = _BATCHES[step % len(_BATCHES) if step < _LAST_STAGE else -1]
        asked = [None] * number
        if not first_stage:
            weights = self.false_counts.double().clamp(max=9).numpy() + 1e-3
            for slot in range(number // 4):
                asked[slot] = self.photos[random.choice(len(weights), p=weights / weights.sum())]
        windows = [draw_window(random, side, AREA, photo=each) for each in asked]
        lessons = [(each.pixels, wanted_maps(each, self.network.stride)) for each in windows]
        if step >= _THIRD_STAGE:
            lessons.append(self._taught(side, random))
        if step >= _FOURTH_STAGE and (step < _LAST_STAGE or step % 4 == 1):
            lessons += [_with_cloth(*each, random) for each in lessons[-1 - number // 4 : -1]]
        if first_stage:
            return self._loss(lessons, 0)[0]
        loss, maps, _ = self._loss(lessons, _STRICTNESS)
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
        for index in random.integers(min(step * 2 // 3, encode.WINDOWS), size=3):
            window = encode.numbered_window(index)
            top, left = 112 * random.integers(2, size=2)
            ours, theirs = (
                np.s_[tuple(slice(at // cell, (at + _SHARED_SIDE) // cell) for at in (top, left))]
                for cell in (16, 14)
            )
            pixels = window.pixels[top : top + _SHARED_SIDE, left : left + _SHARED_SIDE]
            lessons.append((pixels, wanted_maps(window, 16)[:, *ours]))
            features.append(torch.load(encode.ENCODED / f"{index}.pt")[1][*theirs, :_FEATURES])
        loss, maps, cells = self._loss(lessons, _STRICTNESS)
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
        return float(np.interp(step, list(_SCHEDULE), list(_SCHEDULE.values())))

    pupil = Pupil()
    optimisers = muon_and_adamw(pupil.network.parameters(), _RATE, 0.02)
    optimisers.append(torch.optim.AdamW(pupil.to_features.parameters(), 3e-3))
    fit(pupil, optimisers, pupil, rate_factor, stop, CHECKPOINT)


if __name__ == "__main__":
    reuse_freed_memory()
    main(*map(int, sys.argv[1:]))
