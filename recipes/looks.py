"""Changes of light, colour, weather and quality that leave a picture's count as it was."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from roughcount.learning.data.transforms import relight


def recolour(image: Image.Image, random: Generator, thermal: bool) -> Image.Image:
    """Depends on `random` alone, so that a window and its surroundings can be changed alike."""
    image = relight(image, random)
    colour = random.random()
    if thermal and colour < 0.2:
        return ImageOps.invert(image)
    if thermal and colour < 0.4:
        return ImageOps.colorize(image.convert("L"), (10, 0, 70), (255, 250, 150), (215, 50, 60))
    if colour < 0.06:
        return Image.merge("RGB", image.split()[::-1])
    return ImageEnhance.Color(image).enhance(0 if colour < 0.13 else random.uniform(0.65, 1.35))


def wear(image: Image.Image, random: Generator, finest_head: float) -> Image.Image:
    """Snow, a burnt-in clock, blur, grain, or the life of a small copy on the web."""
    if random.random() < 0.03:
        image = _snowed_on(image, random)
    if random.random() < 0.04:
        clock = "{:02}-{:02}-20{:02} {:02}:{:02} Camera 1".format(*random.integers(30, size=5))
        at, font = random.uniform(0, image.size), ImageFont.load_default(random.uniform(12, 44))
        ImageDraw.Draw(image).text(tuple(at), clock, "white", font, "mm", stroke_width=1)
    if random.random() < 0.08:
        grain = random.uniform(2, 10) * random.standard_normal((*image.size[::-1], 1), np.float32)
        image = Image.fromarray((np.array(image) + grain).clip(0, 255).astype(np.uint8))
    focus = random.random()
    if focus < 0.22:
        shrink = min(max(random.uniform(0.3, 0.9), 2.5 / finest_head), 1.0)
        small = image.resize([round(shrink * side) for side in image.size])
        return _compressed(small, random.integers(30, 90)).resize(image.size)
    if focus < 0.26:
        return image.filter(ImageFilter.BoxBlur(random.uniform(0.3, 2.5, 2).tolist()))
    if focus < 0.32:
        return ImageEnhance.Sharpness(image).enhance(random.uniform(1.5, 3))
    return _compressed(image, random.integers(10, 60)) if focus < 0.38 else image


def poor_copy(pixels: np.ndarray, head_sizes: np.ndarray, random: Generator) -> np.ndarray:
    """Now and then, in stranger colours or from a smaller copy than `recolour` and `wear` give."""
    image = Image.fromarray(pixels)
    if random.random() < 0.2:
        mix = np.eye(3) + random.normal(0, 0.2, (3, 3))
        mix = np.column_stack([mix / mix.sum(axis=1, keepdims=True).clip(min=0.8), np.zeros(3)])
        image = image.convert("RGB", tuple(mix.ravel()))
        image = ImageEnhance.Contrast(image).enhance(random.uniform(0.5, 1.4))
    if random.random() < 0.15:
        head = np.median(head_sizes) if len(head_sizes) else np.inf
        shrink = min(max(random.uniform(0.3, 0.65), 2.2 / head), 1.0)
        small = image.resize([round(shrink * side) for side in image.size])
        image = _compressed(small, random.integers(55, 90)).resize(image.size)
    return np.array(image)


def _compressed(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(quality))
    return Image.open(file)


def _snowed_on(image: Image.Image, random: Generator) -> Image.Image:
    flakes = Image.new("L", image.size)
    pen, fall = ImageDraw.Draw(flakes), random.normal(0, 2.5, 2)
    largest = random.uniform(1.5, 7)
    for _ in range(int(image.width * image.height * random.uniform(0.002, 0.012) / largest)):
        at, radius = random.uniform(0, image.size), largest * random.uniform(0.3, 1) ** 2
        for offset in (0, 0.5, 1):
            pen.circle(tuple(at + offset * fall), radius, int(random.integers(120, 256)))
    white = Image.new("RGB", image.size, "white")
    return Image.composite(white, image, flakes.filter(ImageFilter.GaussianBlur(0.8)))
