"""Composes the scenes that the real photos lack: seats, herds, far people, and views from above.

People and other things are pasted in the same way, so that a pasted edge says nothing.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from recipes import textures
from recipes.coco import read_coco
from recipes.photo import Heads, Photo, read_table, write_table
from recipes.places import WORK
from recipes.textures import SIZE
from roughcount.inputs.drawn_scene import draw_scene

Scene = tuple[Image.Image, Heads | list]

_ANIMALS = {"bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
_SEATS = {"chair", "bench", "couch", "toilet", "suitcase"}
_THINGS = ("produce", "produce", "empty", "everyday")
_HAIRS = ((20, 17, 16), (30, 24, 20), (38, 28, 22), (74, 50, 32), (150, 115, 70), (160, 155, 150))
_SKINS = ((235, 195, 165), (205, 155, 120), (150, 100, 70), (96, 62, 42))
# The example that the README counts has seed 0, and is not among these.
_FIRST_SEED = 1000


@dataclass(frozen=True, eq=False)
class Cutout:
    kind: str
    image: Image.Image
    head: tuple[float, float, float]


@cache
def cutouts() -> list[Cutout]:
    """Outlined things that fill enough of their box, and have no person across them."""
    found = []
    for each in read_coco("train2017"):
        photo = Image.open(each.path).convert("RGB")
        for thing in each.things:
            width, height = thing.mask.size
            whole = thing.box[1] > 1 and np.mean(thing.mask) > 0.3 * 255
            if thing.kind == "person":
                usable = whole and height >= max(70, 1.5 * width)
            else:
                usable = whole and min(width, height) >= 24 and not each.people
            if usable:
                image = photo.crop(thing.box)
                image.putalpha(thing.mask.filter(ImageFilter.GaussianBlur(0.8)))
                shrink = min(1, 200 / max(image.size))
                image.thumbnail((200, 200))
                found.append(Cutout(thing.kind, image, tuple(shrink * np.array(thing.head()))))
    return found


def of_kind(*kinds: str) -> list[Cutout]:
    return [each for each in cutouts() if each.kind in kinds]


def pick(choices, random: Generator):
    return choices[random.integers(len(choices))]


def between(low: float, high: float, random: Generator) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def shade(colour, factor: float = 1.0) -> tuple[int, ...]:
    return tuple(min(255, max(0, round(factor * channel))) for channel in colour)


def any_colour(random: Generator, tint: float = 35) -> tuple[int, ...]:
    return shade(random.uniform(20, 220) + random.normal(0, tint, 3))


def backdrop(random: Generator) -> Image.Image:
    photos = read_table("everyday" if random.random() < 0.35 else "empty")
    photos = [each for each in photos if not len(each.heads)]
    return ImageOps.fit(pick(photos, random).open(), SIZE)


def ground(random: Generator) -> Image.Image:
    """A flat yard, pitch or beach from above, with markings."""
    flat = Image.new("RGB", SIZE, shade(random.uniform(70, 200) + random.normal(0, 22, 3)))
    image = Image.blend(flat, backdrop(random), random.uniform(0.1, 0.7))
    pen = ImageDraw.Draw(image, "RGBA")
    for _ in range(random.integers(10)):
        ends = (random.uniform(-0.3, 1.3, (2, 2)) * SIZE).ravel().tolist()
        pen.line(ends, (*any_colour(random), 170), round(between(1, 60, random)))
    return image


def spots(number: int, apart: float, random: Generator) -> np.ndarray:
    """Places in loose groups or in rows, from the top down, about `apart` at the closest."""
    if random.random() < 0.3:
        columns = max(1, round(between(0.5, 2, random) * number**0.5))
        grid = np.divmod(np.arange(number), columns)
        places = grid[1] * random.uniform(1.1, 3) + 1j * grid[0] * random.uniform(1.1, 3)
        places = (places - places.mean()) * apart * np.exp(1j * random.normal(0, 0.5))
        points = np.column_stack([places.real, places.imag]) + np.divide(SIZE, 2)
    else:
        centres = random.uniform(0, SIZE, (random.integers(1, 9), 2))
        reach = between(0.04, 0.4, random) * SIZE[0]
        points = random.normal(centres[random.integers(len(centres), size=number)], reach)
        points = np.unique((points / apart).round(), axis=0) * apart
    points = points + random.normal(0, 0.2 * apart, points.shape)
    points = points[((points >= 0) & (points < SIZE)).all(axis=1)]
    return points[np.argsort(points[:, 1])]


def paste(
    image: Image.Image, cutout: Cutout, at, scale: float, random: Generator, turn: float = 0.0
) -> None:
    """Put the cutout's head, or top, at `at`."""
    size = [max(1, round(scale * side)) for side in cutout.image.size]
    piece, across = cutout.image.resize(size, Image.Resampling.BILINEAR), scale * cutout.head[0]
    if random.random() < 0.5:
        piece, across = ImageOps.mirror(piece), size[0] - across
    piece = ImageEnhance.Brightness(piece).enhance(random.uniform(0.7, 1.15))
    piece = piece.rotate(turn, Image.Resampling.BILINEAR, expand=True) if turn else piece
    image.paste(piece, (round(at[0] - across), round(at[1] - scale * cutout.head[1])), piece)


def herd(random: Generator) -> Scene:
    image = ground(random) if random.random() < 0.5 else backdrop(random)
    others = [each for each in cutouts() if each.kind != "person"]
    pool = of_kind(*_ANIMALS) if random.random() < 0.6 else others
    kinds, side = of_kind(pick(pool, random).kind), between(9, 90, random)
    turning = pick((8, 8, 180), random)
    for spot in spots(round(between(30, 2500, random)), 0.6 * side, random):
        animal = pick(kinds, random)
        scale = side * random.uniform(0.8, 1.2) / max(animal.image.size)
        paste(image, animal, spot, scale, random, random.uniform(-turning, turning))
    return image, []


def far_people(random: Generator) -> Scene:
    image = ground(random) if random.random() < 0.5 else backdrop(random)
    pen, heads, people = ImageDraw.Draw(image), [], of_kind("person")
    size, rain = between(1.8, 9, random), pick((0, 0, 0, 0.7), random)
    for x, y in spots(round(between(3, 500, random)), 3 * size, random):
        person, own = pick(people, random), size * random.uniform(0.85, 1.15)
        paste(image, person, (x, y), own / person.head[2], random)
        if random.random() < rain:
            colour, box = any_colour(random, 55), np.array([x, y, x, y])
            for start in range(180, 360, 45):
                dome = (box + own * np.array([-2.4, -1.4, 2.4, 2.6])).tolist()
                pen.pieslice(dome, start, start + 45, shade(colour, 1.5 - start / 450))
        heads.append((x, y, own))
    return image, heads


def seats(random: Generator) -> Scene:
    """Rows of seats that recede. Half of the rooms are empty."""
    image, heads = backdrop(random), []
    pen, people = ImageDraw.Draw(image), of_kind("person")
    chair = pick(of_kind(*_SEATS), random) if random.random() < 0.35 else None
    colour, desk, floor = any_colour(random, 45), any_colour(random), any_colour(random, 8)
    taken = between(0.03, 0.8, random) if random.random() < 0.55 else 0
    width, growth = between(8, 45, random), random.uniform(1.02, 1.2)
    y, slope = random.uniform(0.05, 0.45) * SIZE[1], random.normal(0, 0.15)
    roundness, gap, tall = random.uniform(0.05, 0.45), *random.uniform((1.05, 0.6), (1.5, 1.3))
    has_desks, pitch = random.random() < 0.4, random.uniform(0.4, 1.1)
    rise = slope * SIZE[0] / 2
    pen.polygon([(0, y - rise), (SIZE[0], y + rise), SIZE, (0, SIZE[1])], shade(floor, 0.45))
    while y < SIZE[1] and width < 150:
        for x in np.arange(-random.uniform(0, width), SIZE[0], gap * width):
            top, light = y + slope * (x - SIZE[0] / 2), random.uniform(0.85, 1.1)
            if chair:
                paste(image, chair, (x, top), width / chair.image.width, random)
            else:
                for inset, factor in ((0, 0.35), (0.04, 1.25), (0.1, 0.9)):
                    half = width * (0.5 - inset)
                    box = (x - half, top + inset * width, x + half, top + tall * width)
                    pen.rounded_rectangle(box, roundness * width, shade(colour, light * factor))
            if random.random() < taken:
                person, size = pick(people, random), 0.5 * width * random.uniform(0.85, 1.1)
                at = (x + random.normal(0, 0.1 * width), top - random.uniform(0.2, 0.5) * width)
                bust = person.image.crop((0, 0, person.image.width, round(3 * person.head[2])))
                sitter = Cutout("person", bust, person.head)
                paste(image, sitter, at, size / person.head[2], random)
                heads.append((*at, size))
        if has_desks:
            edge = y + 0.8 * width
            pen.line([(0, edge - rise), (SIZE[0], edge + rise)], desk, round(0.5 * width))
        y, width = y + width * (pitch + 0.6 * has_desks), width * growth
    return image, heads


def from_above(random: Generator) -> Scene:
    """Heads, shoulders, foreshortened bodies and shadows, as a drone sees them."""
    image = ground(random).resize((2 * SIZE[0], 2 * SIZE[1]))
    pen, heads, size = ImageDraw.Draw(image, "RGBA"), [], between(2.5, 14, random)
    sun = between(0.5, 6, random) * np.exp(1j * random.uniform(0, 2 * np.pi))
    lean, darkness = 1j * random.uniform(0.3, 3.5), int(random.uniform(10, 120))
    uniform = any_colour(random, 55) if random.random() < 0.35 else None
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 12))

    def blob(centre: complex, along: complex, across: float, fill) -> None:
        offsets = along * (circle.real + 1j * circle.imag * across / abs(along))
        pen.polygon([(p.real, p.imag) for p in 2 * (place + size * (centre + offsets))], fill)

    for x, y in spots(round(between(6, 1200, random)), 2.4 * size, random):
        place, facing = complex(x, y), np.exp(1j * random.normal(0, 3 / (1 + abs(lean)) ** 1.5))
        coat = shade(uniform, random.uniform(0.8, 1.2)) if uniform else any_colour(random, 40)
        blob(lean + sun / 2, sun / 2, 0.7, (0, 0, 0, darkness))
        for side in (-1, 1):
            step = random.normal(0, 0.3) * 1j * facing
            blob(0.75 * lean + 0.3 * side * facing + step, 0.3 * lean, 0.25, (35, 38, 52))
            blob(0.4 * lean + side * facing - step, 0.2 * lean + 0.2j, 0.2, pick(_SKINS, random))
        blob(0.38 * lean, 0.3 * lean, 0.75, shade(coat, 0.8))
        blob(0.2 * lean, 1.05 * facing, 0.55, coat)
        blob(0.18j * facing, 0.42, 0.42, pick(_SKINS, random))
        blob(0, 0.47, 0.47, pick(_HAIRS, random))
        heads.append((x, y, size))
    return image.reduce(2), heads


def aslant(random: Generator) -> Scene:
    """A real photo at any angle, as a ceiling camera or a tilted phone shows people."""
    photo = pick(read_table(pick(("dense", "street", "street", "hard_hats"), random)), random)
    image, angle = photo.open(), random.uniform(0, 2 * np.pi)
    middle = complex(*image.size) / 2
    places = (photo.heads[:, :2] @ (1, 1j) - middle) * np.exp(-1j * angle) + middle
    turned = image.rotate(math.degrees(angle), Image.Resampling.BICUBIC)
    return turned, np.column_stack([places.real, places.imag, photo.heads[:, 2]])


def drawn_square(random: Generator) -> Scene:
    seed = _FIRST_SEED + int(random.integers(10**6))
    scene = draw_scene(round(between(3, 400, random)), seed, SIZE)
    return scene.image, np.column_stack([scene.heads, np.zeros(len(scene.heads))])


def texture(random: Generator) -> Scene:
    kinds = [textures.pebbles] * 6 + [textures.windows] * 2
    kinds += [textures.clouds, textures.print_page, textures.nearly_flat, textures.static]
    return pick(kinds, random)(random), []


def cloth(random: Generator) -> Scene:
    """To a small network, a print looks like a far crowd."""
    return textures.printed(random, SIZE[0]).crop((0, 0, *SIZE)), []


def surface(random: Generator) -> Scene:
    return pick((textures.glitter, textures.weave), random)(random), []


def pattern(random: Generator) -> Scene:
    photo = ImageOps.fit(pick(read_table(pick(("empty", "produce"), random)), random).open(), SIZE)
    image = pick((textures.repeated, textures.heaped), random)(photo, random)
    return Image.blend(image, ImageOps.autocontrast(image), random.random()), []


def mosaic(random: Generator) -> Scene:
    """Real photos of things, reduced side by side until the things are as small as far heads."""
    photos = [each for each in read_table(pick(_THINGS, random)) if not len(each.heads)]
    first, side = random.integers(len(photos)), round(between(70, 380, random))
    # Neighbours in a table are often of one kind.
    pieces = [
        ImageOps.fit(x.open(), (side, side)) for x in photos[first:][: pick((1, 4, 20), random)]
    ]
    image = Image.new("RGB", SIZE)
    for x in range(0, SIZE[0], side):
        for y in range(0, SIZE[1], side):
            image.paste(pick(pieces, random).rotate(90 * random.integers(4)), (x, y))
    return ImageEnhance.Color(image).enhance(pick((0, 0.4, 1, 1), random)), []


def patched(random: Generator) -> Scene:
    """A real crowd that is partly covered, so that people nearby do not make a texture count."""
    photo = pick(read_table(pick(("dense", "street"), random)), random)
    image, cover = (
        photo.open(),
        pick((pattern, pattern, surface, cloth, texture), random)(random)[0],
    )
    shape = Image.fromarray(random.standard_normal((3, 4), np.float32))
    covered = np.array(shape.resize(image.size, Image.Resampling.BICUBIC)) > 0
    image = Image.composite(ImageOps.fit(cover, image.size), image, Image.fromarray(covered))
    x, y = photo.heads[:, :2].astype(int).T
    return image, photo.heads[~covered[y, x]]


def held_out_surface(random: Generator) -> Scene:
    return surface(random)


def main() -> None:
    (WORK / "composed").mkdir(exist_ok=True)
    kinds = {texture: 90, herd: 160, seats: 200, far_people: 140, from_above: 140, drawn_square: 24}
    kinds |= {
        cloth: 90,
        aslant: 120,
        surface: 140,
        held_out_surface: 16,
        pattern: 500,
        patched: 200,
        mosaic: 400,
    }
    for kind, (compose, number) in enumerate(kinds.items()):
        if (WORK / f"{compose.__name__}.csv").exists():
            continue
        photos = []
        for index in range(number):
            random = np.random.default_rng([kind, index])
            image, heads = compose(random)
            image = image.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 0.9)))
            light = Image.fromarray(random.integers(256, size=(9, 12), dtype=np.uint8))
            light = light.resize(image.size, Image.Resampling.BICUBIC).convert("RGB")
            path = WORK / "composed" / f"{compose.__name__}-{index}.jpg"
            Image.blend(image, light, random.uniform(0, 0.2)).save(path, quality=88)
            photos.append(Photo(path, np.reshape(heads, (-1, 3))))
        write_table(compose.__name__, photos)


if __name__ == "__main__":
    main()
