"""Training pictures: a part of a photo, and changes that leave its count as it was."""

import io
import math

import numpy as np
from PIL import Image, ImageEnhance

from roughcount.inputs.labels import LabelledPhoto
from roughcount.inputs.photos import open_photo
from roughcount.learning.targets import Box


def cut_out(photo: LabelledPhoto, box: Box, size: tuple[int, int]) -> Image.Image:
    """The `box` of the photo, resized to `size`."""
    width, height = photo.size
    needed = (
        math.ceil(width * size[0] / (box[2] - box[0])),
        math.ceil(height * size[1] / (box[3] - box[1])),
    )
    image = open_photo(photo.path, at_least=lambda _: needed).image
    across, down = image.width / width, image.height / height
    left, top = max(box[0] * across, 0), max(box[1] * down, 0)
    right, bottom = min(box[2] * across, image.width), min(box[3] * down, image.height)
    return image.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))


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
