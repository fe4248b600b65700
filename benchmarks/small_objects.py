"""Teaches 30-pixel birds in drawn 45-megapixel photos, to see which working size `train` finds.

    python benchmarks/small_objects.py FOLDER

The birds fly among specks that hold as much ink, so the two look alike in a reduced photo.
"""

import sys
from pathlib import Path

import numpy as np
from measuring import COMMAND, hardware, run_measured
from PIL import Image, ImageDraw

import roughcount

SIZE = (8256, 5504)
PHOTOS = {"guesses": 24, "test": 8}
GUESS_ERROR = 0.2
WINGS = np.array([(-15, -6), (-7, -7), (0, 2), (7, -7), (15, -6)])
SPECK_RADIUS = 6


def sky(birds: int, specks: int, random: np.random.Generator) -> Image.Image:
    clouds = random.uniform(0, 60, (6, 9, 1)) + random.uniform((130, 150, 170), (160, 180, 195))
    image = Image.fromarray(clouds.astype(np.uint8)).resize(SIZE, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    for index, centre in enumerate(random.uniform((0, 0), SIZE, (birds + specks, 2))):
        ink = (int(random.integers(20, 70)),) * 3
        if index < birds:
            angle = random.normal(0, 0.4)
            turn = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
            pen.line((centre + WINGS @ turn).ravel().tolist(), ink, width=4, joint="curve")
        else:
            pen.circle(centre.tolist(), SPECK_RADIUS, ink)
    return image


def draw_tables(folder: Path) -> None:
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for table, photos in PHOTOS.items():
        error, rows = GUESS_ERROR if table == "guesses" else 0, ["image,count"]
        for index in range(photos):
            birds, specks = random.integers(20, 600, size=2)
            sky(birds, specks, random).save(folder / f"{table}-{index}.jpg", quality=90)
            rows.append(f"{table}-{index}.jpg,{birds * (1 + random.uniform(-error, error)):.0f}")
        (folder / f"{table}.csv").write_text("\n".join(rows) + "\n")


def main(folder: Path) -> None:
    if not (folder / "test.csv").exists():
        draw_tables(folder)
    model = folder / "model"
    train = [*COMMAND, "train", folder / "guesses.csv", "--output", model, "--overwrite"]
    seconds, _ = run_measured(train)
    counter = roughcount.load(model)
    predictions = roughcount.evaluate(folder / "test.csv", counter).predictions
    counts, labels = np.array([(each.count, each.label) for each in predictions]).T
    print(f"{seconds / 60:.1f} minutes on {hardware()}")
    print(f"Working size: {counter.card.preprocessing.max_pixels / 1e6:.1f} megapixels")
    print(f"MAE {np.abs(counts - labels).mean():.1f} at a mean count of {labels.mean():.0f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
