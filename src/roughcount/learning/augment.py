"""Training pictures: a part of a photo, and changes that leave its count as it was."""

import io
import math

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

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


def repeated(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The picture and its mirror images, up to a `size` that is no smaller."""
    padding = ((0, size[1] - image.height), (0, size[0] - image.width), (0, 0))
    return Image.fromarray(np.pad(np.array(image), padding, "symmetric"))


def disguise(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Another empty picture made of this one: heaped, upside down, in other colours, harsher."""
    if random.random() < 0.2:
        image = _heaped(image, random)
    if random.random() < 0.3:
        image = ImageOps.flip(image)
    if random.random() < 0.3:
        bands = image.split()
        image = Image.merge("RGB", [bands[index] for index in random.permutation(3)])
    return ImageEnhance.Contrast(image).enhance(random.uniform(0.9, 1.6))


def _heaped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Round scraps of the picture, the size of heads and lit from above, strewn over it."""
    heap, across = image.copy(), math.exp(random.uniform(math.log(5), math.log(30)))
    size = np.maximum(across * random.uniform(0.8, 1.25, 2), 2).astype(int)
    ball = Image.radial_gradient("L").resize(size.tolist(), box=(28, 28, 228, 228))
    outline = ball.point(lambda level: 255 * (level < 140))
    shade = random.uniform(0, 0.9)
    shadow = ball.point(lambda level: int(shade * 255 * (level < 140)))
    scraps = min(2000, int(random.uniform(0.2, 1.5) * image.width * image.height / size.prod()))
    room = np.maximum(image.size - size, 1)
    for (left, top), (x, y) in random.integers(room, size=(scraps, 2, 2)).tolist():
        heap.paste(0, (x, y + int(size[1]) // 5), shadow)
        heap.paste(image.crop((left, top, left + size[0], top + size[1])), (x, y), outline)
    return heap.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 0.9)))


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
