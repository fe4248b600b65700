"""Training pictures: a part of a photo, and changes that leave its count as it was."""

import io
import math

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from roughcount.core.labels import LabelledPhoto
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
    """Other light and colour, and now and then grey, night, blur, grain or heavy compression."""
    image = _relit(image, random)
    saturation = 0.0 if random.random() < 0.08 else random.uniform(0.6, 1.35)
    image = ImageEnhance.Color(image).enhance(saturation)
    focus = random.random()
    if focus < 0.07:
        shrink = random.uniform(0.4, 0.8)
        small = (max(1, round(image.width * shrink)), max(1, round(image.height * shrink)))
        image = image.resize(small).resize(image.size)
    elif focus < 0.12:
        # Unequal radii smear as a moving camera does.
        image = image.filter(ImageFilter.BoxBlur(random.uniform(0.3, 2.5, 2).tolist()))
    elif focus < 0.18:
        image = ImageEnhance.Sharpness(image).enhance(random.uniform(1.5, 3))
    if random.random() < 0.08:
        grain = random.normal(0, random.uniform(2, 9), (image.height, image.width, 1))
        image = Image.fromarray((np.array(image) + grain).clip(0, 255).astype(np.uint8))
    if random.random() < 0.1:
        compressed = io.BytesIO()
        image.save(compressed, "JPEG", quality=int(random.integers(10, 60)))
        image = Image.open(compressed)
    return image


def disguise(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Another empty picture made of this one: upside down, in other colours, or harsher."""
    if random.random() < 0.3:
        image = ImageOps.flip(image)
    if random.random() < 0.3:
        bands = image.split()
        image = Image.merge("RGB", [bands[index] for index in random.permutation(3)])
    return ImageEnhance.Contrast(image).enhance(random.uniform(0.9, 1.6))


def _relit(image: Image.Image, random: np.random.Generator) -> Image.Image:
    gamma = np.exp(random.uniform(-0.25, 0.25))
    gains = np.exp(random.uniform(-0.15, 0.1) + random.uniform(-0.05, 0.05, 3))
    weather, haze = random.random(), 0.0
    if weather < 0.08:
        lamps = np.exp(random.uniform(-0.4, 0.15, 3))
        gamma, gains = gamma * random.uniform(1.1, 1.6), gains * lamps * random.uniform(0.3, 0.9)
    elif weather < 0.12:
        haze = random.uniform(0.15, 0.5)
    curves = (1 - haze) * gains[:, None] * np.linspace(0, 1, 256) ** gamma + 0.7 * haze
    return image.point((255 * curves).clip(0, 255).round().astype(int).ravel().tolist())
