"""Changes to a picture that leave its count as it was."""

import io

import numpy as np
from PIL import Image, ImageEnhance


def jitter(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Other light and colour, and now and then grey, dusk, blur or heavy compression."""
    gamma = np.exp(random.uniform(-0.25, 0.25))
    gains = np.exp(random.uniform(-0.15, 0.1) + random.uniform(-0.05, 0.05, 3))
    if random.random() < 0.06:
        gamma, gains = gamma * 1.4, gains * random.uniform(0.35, 0.7)
    curves = 255 * gains[:, None] * np.linspace(0, 1, 256) ** gamma
    image = image.point(curves.clip(0, 255).round().astype(int).ravel().tolist())
    saturation = 0.0 if random.random() < 0.08 else random.uniform(0.7, 1.25)
    image = ImageEnhance.Color(image).enhance(saturation)
    if random.random() < 0.08:
        shrink = random.uniform(0.45, 0.8)
        small = (max(1, round(image.width * shrink)), max(1, round(image.height * shrink)))
        image = image.resize(small).resize(image.size)
    if random.random() < 0.08:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=int(random.integers(15, 60)))
        image = Image.open(compressed)
    return image
