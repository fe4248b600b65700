"""Mosaics of real seal tiles with a made-up georeference: the total, and memory at gigapixels.

    python benchmarks/mosaics.py total SEALS
    python benchmarks/mosaics.py memory SEALS [MODEL]

SEALS is `Data/elephant-seals` of github.com/pancakereport/seal-computer-vision.
"""

import csv
import json
import resource
import sys
import tempfile
from collections import Counter
from multiprocessing import Process
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from measuring import COMMAND, hardware, run_measured
from PIL import Image

TILE, METRES = 500, 0.02
PLACE = {"crs": "EPSG:32610", "transform": Affine(METRES, 0, 560_000, 0, -METRES, 4_100_000)}


def pups(folder, number, seed=0):
    """Whole tiles drawn at random, each with its number of pups."""
    with (folder / "annotations_final.csv").open() as file:
        counts = Counter()
        for name, *_, kind, _ in csv.reader(file):
            counts[folder / name] += kind == "pup"
    order = np.random.default_rng(seed).permutation(sorted(counts))
    whole = (path for path in order if Image.open(path).size == (TILE, TILE))
    return {path: counts[path] for path, _ in zip(whole, range(number), strict=False)}


def joined(tiles, across):
    pixels = np.stack([np.array(Image.open(path).convert("RGB")) for path in tiles])
    rows = pixels.reshape(-1, across, TILE, TILE, 3).transpose(4, 0, 2, 1, 3)
    return rows.reshape(3, -1, across * TILE)


def create(path, width, height, **options):
    shape = {"width": width, "height": height, "count": 3, "dtype": "uint8"}
    return rasterio.open(path, "w", "GTiff", tiled=True, **shape, **PLACE | options)


def total(seals, scratch, *_):
    """Teach from 40 tiles' rough counts, then count 36 other tiles singly and as one mosaic."""
    import roughcount

    random, rows = np.random.default_rng(0), [("image", "count")]
    for index, (path, count) in enumerate(pups(seals / "valid", 40).items()):
        with create(scratch / f"{index}.tif", TILE, TILE) as file:
            file.write(joined([path], 1))
        rows.append((f"{index}.tif", round(count * random.uniform(0.8, 1.2))))
    with (scratch / "guesses.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    roughcount.train(scratch / "guesses.csv", scratch / "pups")
    counter, tiles = roughcount.load(scratch / "pups"), pups(seals / "test", 36)
    print(f"Truth {sum(tiles.values())}")
    print(f"Tile by tile {sum(counter.count(path).count for path in tiles):.0f}")
    with create(scratch / "mosaic.tif", 6 * TILE, 6 * TILE) as file:
        file.write(joined(tiles, 6))
    estimate = counter.count(scratch / "mosaic.tif")
    print(f"As one mosaic {estimate.count:.1f} ({estimate.low:.0f} to {estimate.high:.0f})")


def write_survey(seals, path):
    """Two gigapixels, of which a diagonal coast has data."""
    patch = joined(pups(seals / "test", 16), 4)
    with create(path, 50_000, 40_000, nodata=0, sparse_ok=True, compress="lzw") as file:
        for step in range(20):
            top, left = 2000 * step, 2500 * step
            file.write(patch, window=((top, top + 2000), (left, left + 2000)))


def memory(seals, scratch, model="bundled"):
    # In a process of its own, since a child's peak starts at its parent's.
    writer = Process(target=write_survey, args=(seals, scratch / "survey.tif"))
    writer.start()
    writer.join()
    ring = [[560_000, 4_100_000], [561_000, 4_100_000], [561_000, 4_099_200]]
    (scratch / "zone.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    options = ["--model", model, "--zones", scratch / "zone.json", "--maps", scratch]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    seconds, megabytes = run_measured([*COMMAND, "count", scratch / "survey.tif", *options])
    cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    print(f"{model}: {megabytes:.0f} MB, {seconds:.0f} s, {cpu:.0f} CPU s on {hardware()}")


if __name__ == "__main__":
    task, folder, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        {"total": total, "memory": memory}[task](Path(folder), Path(scratch), *rest)
