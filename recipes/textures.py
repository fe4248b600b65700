"""Drawn pictures that hold nobody but have the texture of a crowd."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

SIZE = (1024, 768)


def clouds(random: Generator, coarsest: int = 3) -> Image.Image:
    """Noise with detail at every size, like rock, foam or foliage from afar."""
    field = np.zeros((SIZE[1], SIZE[0], 3))
    roughness, tint = random.uniform(0.5, 1.2), random.uniform(0, 0.6)
    for octave in range(8):
        cells = coarsest * 2**octave
        noise = random.normal(size=(cells, cells, 1)) + tint * random.normal(size=(cells, cells, 3))
        layer = Image.fromarray((128 + 30 * noise).clip(0, 255).astype(np.uint8))
        field += roughness**octave * (
            np.array(layer.resize(SIZE, Image.Resampling.BICUBIC)) - 128.0
        )
    base = random.uniform(40, 200) + random.normal(0, 20, 3)
    pixels = base + field / field.std() * random.uniform(3, 55)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def pebbles(random: Generator) -> Image.Image:
    """Shaded round things, heaped or scattered: stones, seeds, berries, drops."""
    image = clouds(random)
    radius, stretch = np.exp(random.uniform(np.log(2.5), np.log(20))), random.uniform(1, 2.2)
    number = min(9_000, int(random.uniform(0.05, 0.9) * SIZE[0] * SIZE[1] / radius**2))
    base = random.uniform(50, 200) + random.normal(0, 25, 3)
    variety, tint, gloss = random.uniform(8, 60), random.uniform(2, 40), random.uniform(0, 0.8)
    corners, recedes = int(random.choice([5, 7, 16, 16])), random.random() < 0.5
    pen = ImageDraw.Draw(image, "RGBA")
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    for y in np.sort(random.uniform(0, SIZE[1], number)):
        size = radius * random.uniform(0.7, 1.3) * (0.45 + y / SIZE[1] if recedes else 1)
        outline = (np.cos(angles) * stretch**0.5 + 1j * np.sin(angles) / stretch**0.5) * size
        outline *= random.uniform(0.88, 1.1, corners) * np.exp(1j * random.uniform(0, np.pi))
        centre = complex(random.uniform(0, SIZE[0]), y)
        colour = base + random.normal(0, variety) + random.normal(0, tint, 3)
        layers = [
            (1.12, 0.25, 0.0, 110),
            (1, 0, 0.7, 255),
            (0.8, -0.1, 0.9, 255),
            (0.55, -0.18, 1, 255),
        ]
        for shrink, shift, light, alpha in [*layers, (0.22, -0.32, 1 + gloss, 255)]:
            points = centre + shrink * outline + shift * size * (0.6 + 1j)
            fill = (*(light * colour).clip(0, 255).astype(int).tolist(), alpha)
            pen.polygon([(point.real, point.imag) for point in points], fill)
    return image


def windows(random: Generator) -> Image.Image:
    """Rows of rectangles: facades by day and night, seats, shelves."""
    sky, dimming = clouds(random), random.uniform(0.15, 1)
    image = sky.point(lambda level: int(dimming * level))
    pen = ImageDraw.Draw(image)
    for _ in range(int(random.integers(4, 30))):
        left, top = random.uniform(-100, SIZE[0]), random.uniform(-100, SIZE[1])
        across, down = random.uniform(5, 26) * random.uniform(0.8, 1.3, 2)
        columns, rows = random.integers(5, 30, 2)
        wall = tuple(random.integers(0, 40, 3) + int(random.integers(0, 150)))
        pen.rectangle((left, top, left + columns * across, top + rows * down), wall)
        glass, lit = random.uniform(60, 230) + random.normal(0, 30, 3), random.uniform(0.3, 1)
        for column, row in np.argwhere(random.random((columns, rows)) < lit):
            x, y = left + (column + 0.2) * across, top + (row + 0.2) * down
            fill = tuple((glass * random.uniform(0.3, 1.3)).clip(0, 255).astype(int).tolist())
            pen.rectangle((x, y, x + 0.6 * across, y + 0.6 * down), fill)
    return image


def print_page(random: Generator) -> Image.Image:
    image = Image.new("RGB", SIZE, tuple(random.integers(200, 256, 3)))
    pen, height = ImageDraw.Draw(image), int(random.integers(9, 34))
    letters = list(string.ascii_letters + string.digits + " " * 12)
    for y in range(0, SIZE[1], int(1.4 * height)):
        pen.text(
            (10, y), "".join(random.choice(letters, 220)), "black", ImageFont.load_default(height)
        )
    return image.point(lambda level: 255 - level) if random.random() < 0.3 else image


def nearly_flat(random: Generator) -> Image.Image:
    """A lens cap, a wall or an overcast sky, with sensor noise."""
    level = random.choice([0, 255, random.uniform(0, 255)]) + random.normal(0, 6, 3)
    pixels = level + random.normal(0, random.uniform(0.5, 12), (SIZE[1], SIZE[0], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def static(random: Generator) -> Image.Image:
    """A receiver without a signal."""
    grain = int(random.integers(1, 6))
    shape = (SIZE[1] // grain, SIZE[0] // grain, random.choice([1, 3]))
    noise = np.broadcast_to(random.integers(256, size=shape, dtype=np.uint8), (*shape[:2], 3))
    return Image.fromarray(noise.copy()).resize(SIZE, Image.Resampling.BILINEAR)


def printed(random: Generator, side: int) -> Image.Image:
    """Cloth or wallpaper: small motifs in a few colours, scattered or repeated."""

    def colour() -> np.ndarray:
        return random.uniform(10, 240) + random.normal(0, random.uniform(3, 55), 3)

    def noise(grain: float, period: int) -> np.ndarray:
        cells = np.maximum(2, period / grain * random.uniform(0.75, 1.3, 2)).astype(int)
        layer = Image.fromarray(random.standard_normal(cells, np.float32))
        layer = np.array(layer.resize((period, period), Image.Resampling.BICUBIC))
        return np.tile(layer, (side // period + 1,) * 2)[:side, :side, None]

    grain = np.exp(random.uniform(np.log(2), np.log(11)))
    period = int(grain * random.uniform(5, 14)) if random.random() < 0.5 else side
    pixels = np.zeros((side, side, 3)) + colour()
    for _ in range(random.integers(1, 5)):
        motif = noise(grain, period) + random.uniform(0, 1) * noise(2.5 * grain, period)
        cover = ((motif - random.uniform(0, 1.3)) * random.uniform(1.5, 6)).clip(0, 1)
        pixels += cover * (colour() - pixels)
    folds = 1 + random.uniform(0, 0.25) * noise(random.uniform(25, 120), side)
    return Image.fromarray((pixels * folds).clip(0, 255).astype(np.uint8))


def glitter(random: Generator) -> Image.Image:
    """Points of light on a dark ground: sun on water, sequins, wet asphalt, stars, a far town."""
    dimming, size = random.uniform(0.05, 0.6), np.exp(random.uniform(np.log(0.7), np.log(5)))
    pixels = dimming * np.array(clouds(random), np.float32)
    patches = np.array(clouds(random).convert("L"), np.float32)
    patches = np.exp(random.uniform(0, 1.5) * (patches - patches.mean()) / (patches.std() + 1))
    tint, variety = random.uniform(0.6, 1, 3), random.choice([0.05, 0.15, 0.5])
    stretch = random.choice([1, 1, random.uniform(1, 4)])
    for radius in size * np.array([0.6, 1, 1.8]):
        chance = np.exp(random.uniform(np.log(0.002), np.log(0.08))) / (stretch * radius**2)
        lit = random.random(patches.shape) < chance * patches / patches.mean()
        sparks = np.zeros_like(pixels)
        colours = tint * random.lognormal(0, variety, (lit.sum(), 3))
        sparks[lit] = colours * random.lognormal(4.7, 0.7, (lit.sum(), 1))
        glow = gaussian_filter(sparks, (radius, stretch * radius, 0))
        pixels += 2 * np.pi * stretch * radius**2 * glow
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def weave(random: Generator) -> Image.Image:
    """A bumpy surface in slanting light: knitwear, gravel, bark, foam, scales or mesh."""
    grain = np.exp(random.uniform(np.log(1.2), np.log(7)))
    noise = random.standard_normal(SIZE[::-1], np.float32)
    relief = gaussian_filter(noise, grain * random.uniform(0.6, 1.4, 2))
    relief /= relief.std()
    if random.random() < 0.5:
        y, x = np.indices(relief.shape) / (1.3 * grain)
        turn = random.uniform(0, np.pi)
        along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        relief = 0.4 * relief + 2 * np.sin(along + 0.3 * relief) * np.sin(across)
    relief = np.abs(relief) * random.choice([-1, 1]) if random.random() < 0.6 else relief
    slope = np.tensordot(random.normal(0, grain, 2), np.gradient(relief), 1)
    light = np.exp(random.uniform(0.2, 0.7) * (slope + relief - relief.mean()))
    pixels = random.uniform(0.2, 1) * np.array(clouds(random)) * light[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def repeated(photo: Image.Image, random: Generator) -> Image.Image:
    """A piece of a photo again and again, plain or mirrored: lace, tiles, mesh or a carpet."""
    width, height = np.exp(random.uniform(np.log(7), np.log(130))) * random.uniform(0.75, 1.3, 2)
    motif = np.array(_piece(photo, (round(width), round(height)), random))
    side = round(np.hypot(*SIZE))
    growth = [(0, side - len(motif)), (0, side - motif.shape[1]), (0, 0)]
    sheet = np.pad(motif, growth, random.choice(["wrap", "symmetric"]))
    # Cloth hangs, and floors recede.
    corners = np.array([(0, 0), (0, side), (side, side), (side, 0)])
    corners = corners + (side / 2 - corners) * random.uniform(0, random.uniform(0, 0.6), (4, 2))
    image = Image.fromarray(sheet).transform(
        (side, side), Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BICUBIC
    )
    left, top = (side - SIZE[0]) // 2, (side - SIZE[1]) // 2
    image = image.rotate(random.choice([0, 45, random.uniform(0, 90)]), Image.Resampling.BICUBIC)
    return image.crop((left, top, left + SIZE[0], top + SIZE[1]))


def heaped(photo: Image.Image, random: Generator) -> Image.Image:
    """Scraps of a photo that lie on each other and cast shadows: leaves, rubble, straw, sweets."""
    image, length = photo.copy(), np.exp(random.uniform(np.log(6), np.log(60)))
    thin, dark = random.choice([1, 0.7, 0.4, 0.12]), random.uniform(0, 0.8)
    scraps = []
    for _ in range(60):
        size = (length * random.lognormal(0, 0.3) * np.array([1, thin])).clip(2).astype(int)
        scrap, mask = _piece(photo, tuple(size), random), Image.new("L", (32, 32))
        ImageDraw.Draw(mask).regular_polygon(
            (16, 16, 16), int(random.choice([3, 4, 5, 16])), 0, 255
        )
        scrap.putalpha(mask.resize(scrap.size))
        scrap = scrap.rotate(random.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
        scraps.append((scrap, scrap.getchannel("A").point(lambda level: int(dark * level))))
    number = min(20_000, int(random.uniform(0.3, 3) * SIZE[0] * SIZE[1] / (thin * length**2)))
    drop = 1 + int(0.1 * length)
    for x, y in random.integers(-int(length), SIZE, (number, 2)).tolist():
        scrap, shadow = scraps[random.integers(len(scraps))]
        image.paste((0, 0, 0), (x + drop // 2, y + drop), shadow)
        image.paste(scrap, (x, y), scrap)
    return image


def _piece(photo: Image.Image, size: tuple[int, int], random: Generator) -> Image.Image:
    """From anywhere in the photo, reduced by up to eight times."""
    extent = np.minimum(np.multiply(size, 8 ** random.random()), np.subtract(photo.size, 1))
    corner = random.uniform(0, photo.size - extent)
    return photo.resize(size, Image.Resampling.BICUBIC, (*corner, *(corner + extent)))
