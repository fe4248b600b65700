"""Changes to a picture that leave its count, and the places of its people, as they were."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torchvision.transforms import v2


def _relight(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Another exposure and tint, and now and then night or haze."""
    gamma = np.exp(random.uniform(-0.25, 0.25))
    gains = np.exp(random.uniform(-0.15, 0.1) + random.uniform(-0.05, 0.05, 3))
    light, haze = random.random(), 0.0
    if light < 0.1:
        lamps = np.exp(random.uniform(-0.6, 0.15, 3))
        gamma, gains = gamma * random.uniform(1.1, 1.8), gains * lamps * random.uniform(0.3, 0.9)
    elif light < 0.14:
        haze = random.uniform(0.15, 0.5)
    curves = (1 - haze) * gains[:, None] * np.linspace(0, 1, 256) ** gamma + 0.7 * haze
    return image.point((255 * curves).clip(0, 255).round().astype(int).ravel().tolist())


def _snow(image: Image.Image, random: np.random.Generator) -> Image.Image:
    flakes = Image.new("L", image.size)
    pen, fall = ImageDraw.Draw(flakes), random.normal(0, 2.5, 2)
    largest = random.uniform(1.5, 7)
    for _ in range(int(image.width * image.height * random.uniform(0.002, 0.012) / largest)):
        at, radius = random.uniform(0, image.size), largest * random.uniform(0.3, 1) ** 2
        for offset in (0, 0.5, 1):
            pen.circle(tuple(at + offset * fall), radius, int(random.integers(120, 256)))
    white = Image.new("RGB", image.size, "white")
    return Image.composite(white, image, flakes.filter(ImageFilter.GaussianBlur(0.8)))


def _burn_in_a_clock(image: Image.Image, random: np.random.Generator) -> Image.Image:
    clock = "{:02}-{:02}-20{:02} {:02}:{:02} Camera 1".format(*random.integers(30, size=5))
    (x, y), font = random.uniform(0, image.size), ImageFont.load_default(random.uniform(12, 44))
    ImageDraw.Draw(image := image.copy()).text((x, y), clock, "white", font, "mm", stroke_width=1)
    return image


def _copy_from_the_web(image: Image.Image, random: np.random.Generator) -> Image.Image:
    width, height = np.ceil(random.uniform(0.45, 0.9) * np.array(image.size)).astype(int).tolist()
    small: Image.Image = v2.functional.jpeg(
        image.resize((width, height)), int(random.integers(30, 90))
    )
    return small.resize(image.size)


def _sometimes(
    change: Callable[[Image.Image, np.random.Generator], Image.Image], chance: float = 1.0
) -> Callable[[Image.Image], Image.Image]:
    """It draws from PyTorch's generator, as torchvision's transforms do."""

    def transform(image: Image.Image) -> Image.Image:
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        return change(image, random) if chance == 1 or random.random() < chance else image

    return transform


PLAIN = v2.PILToTensor()
"""Like the others, from a PIL image to (3, height, width) uint8."""

JITTER = v2.Compose(
    [
        _sometimes(_relight),
        v2.ColorJitter(saturation=(0.6, 1.35)),
        v2.RandomGrayscale(0.08),
        v2.RandomAdjustSharpness(2.2, p=0.06),
        v2.RandomApply([v2.JPEG((10, 60))], 0.1),
        PLAIN,
        v2.RandomApply([v2.GaussianBlur(7, (0.4, 1.5))], 0.12),
        v2.RandomApply([v2.GaussianNoise(sigma=0.025)], 0.08),
    ]
)
"""Other light and colour, and now and then grey, night, blur, grain or heavy compression."""

WEAR = v2.Compose(
    [
        _sometimes(_snow, 0.03),
        _sometimes(_burn_in_a_clock, 0.04),
        _sometimes(_copy_from_the_web, 0.22),
        v2.RandomApply([v2.RandomChannelPermutation()], 0.07),
        JITTER,
    ]
)
"""For a model that must count anyone's photos: also snow, a clock, small copies and odd colours."""

DISGUISE = v2.Compose(
    [
        v2.RandomApply([v2.RandomChannelPermutation()], 0.3),
        v2.ColorJitter(contrast=(0.9, 1.6)),
    ]
)
"""Makes another empty picture of an empty one: in other colours, or harsher."""
