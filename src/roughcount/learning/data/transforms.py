"""Changes to a picture that leave its count, and the places of its people, as they were."""

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2


def relight(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Another exposure and tint, and now and then night or haze. It depends on `random` alone."""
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


def _relight(image: Image.Image) -> Image.Image:
    return relight(image, np.random.default_rng(int(torch.randint(2**62, ()))))


PLAIN = v2.PILToTensor()
"""Like the others, from a PIL image to (3, height, width) uint8."""

JITTER = v2.Compose(
    [
        _relight,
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

DISGUISE = v2.Compose(
    [
        v2.RandomVerticalFlip(0.3),
        v2.RandomApply([v2.RandomChannelPermutation()], 0.3),
        v2.ColorJitter(contrast=(0.9, 1.6)),
        JITTER,
    ]
)
"""Only for empty pictures, of which it makes others: upside down, in other colours, or harsher."""
