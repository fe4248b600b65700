"""Turning a benchmark's annotations into label tables. The head points go no further."""

import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.inputs.datasets.recognition import find_benchmarks
from roughcount.inputs.datasets.samples import Benchmark, Density, Points, Sample
from roughcount.inputs.datasets.upright import upright_points
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.photos import photo_orientation, photo_size
from roughcount.inputs.table_files import MAX_ROWS
from roughcount.inputs.tiling import Tiling, count_points, sum_density
from roughcount.progress import Progress

MIN_TILE = 16
_SPLITS = ("train", "val", "test")
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class WrittenTable:
    path: Path
    photos: int
    rows: int
    exact: bool


@dataclass(frozen=True)
class Conversion:
    """The name of the benchmark, the tables written, and anything that the user should know."""

    benchmark: str
    tables: tuple[WrittenTable, ...]
    notes: tuple[str, ...]


def convert(
    dataset: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    tile: int | None = None,
    stride: int | None = None,
    noise: float = 0.0,
    bias: float = 0.0,
    guesses: int = 1,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Conversion:
    """Write `train.csv`, `test.csv` and, where the benchmark has one, `val.csv` into `output`.

    The options shape `train.csv` alone; the others hold one exact count a photo. With `tile`, a
    row counts a square of that many pixels, and squares start `stride` apart. Each row is written
    `guesses` times, as its true count times `1 + bias` times a factor drawn uniformly within
    `noise` of 1, rounded to a whole number.

    A folder of several parts gets a subfolder of tables for each. Parts that count the same
    thing also get joint tables in `output` itself. Nothing is written unless all can be read.
    """
    _check_options(tile, stride, noise, bias, guesses, seed)
    output = Path(output)
    parts = find_benchmarks(Path(dataset))
    folders = _part_folders(parts, output)
    joint = len(parts) > 1 and parts[0].mixable
    _check_output([*folders, output] if joint else folders, overwrite)

    tiling = Tiling(tile, stride or tile) if tile else None
    exact = _exact_labels(parts, tiling, guesses, progress or Progress())
    tables: dict[Path, list[LabelledPhoto]] = {}
    for part, folder in zip(parts, folders, strict=True):
        for split, samples in part.splits.items():
            photos = [exact[sample.photo] for sample in samples]
            if split == "train" and (noise or bias):
                photos = [_roughened(photo, noise, bias, guesses, seed) for photo in photos]
            tables[folder / f"{split}.csv"] = photos
            if joint:
                tables.setdefault(output / f"{split}.csv", []).extend(photos)

    written = []
    for path in sorted(tables, key=lambda path: (path.parent, _SPLITS.index(path.stem))):
        photos = tables[path]
        write_labels(photos, path)
        rows = sum(len(photo.labels) for photo in photos)
        written.append(WrittenTable(path, len(photos), rows, photos[0].labels[0].exact))
    return Conversion(parts[0].name, tuple(written), tuple(_notes(parts, joint)))


def _check_options(
    tile: int | None, stride: int | None, noise: float, bias: float, guesses: int, seed: int
) -> None:
    if tile is not None and tile < MIN_TILE:
        raise InputError(f"--tile must be at least {MIN_TILE} pixels")
    if stride is not None and tile is None:
        raise InputError("--stride needs --tile")
    if stride is not None and tile is not None and not 1 <= stride <= tile:
        raise InputError(f"--stride must be from 1 to --tile ({tile}), or the tiles leave gaps")
    if not 0 <= noise <= 1:
        raise InputError("--noise is a fraction from 0 to 1: 0.05 means within 5%")
    if not -1 < bias <= 1:
        raise InputError("--bias is a fraction above -1 and up to 1: -0.2 means 20% too low")
    if guesses < 1:
        raise InputError("--guesses must be at least 1")
    if guesses > 1 and not noise:
        raise InputError("--guesses needs --noise, or every guess would be the same")
    if seed < 0:
        raise InputError("--seed must not be negative")


def _part_folders(parts: list[Benchmark], output: Path) -> list[Path]:
    if len(parts) == 1:
        return [output]
    # ShanghaiTech's part_A is part_A_final in some copies.
    names = [part.folder.name.removesuffix("_final") for part in parts]
    for part, name in zip(parts, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"there are two copies of {name}; give one, such as {part.folder}")
    return [output / name for name in names]


def _check_output(folders: list[Path], overwrite: bool) -> None:
    for folder in folders:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; --output takes a folder")
        for table in (folder / f"{split}.csv" for split in _SPLITS):
            if table.exists() and not overwrite:
                raise InputError(f"{table} exists; choose another folder, or add --overwrite")


def _exact_labels(
    parts: list[Benchmark], tiling: Tiling | None, guesses: int, progress: Progress
) -> dict[Path, LabelledPhoto]:
    """The labels of every photo: by tile in the training split, and whole in the others."""
    problems = []
    sized = []
    for part in parts:
        for split, samples in part.splits.items():
            if not samples:
                raise InputError(f"{part.folder}: the {split} split has no photos")
            for sample in samples:
                try:
                    sized.append((split == "train", sample, photo_size(sample.photo)))
                except InputError as error:
                    problems.append(str(error))
    _check_rows([size for training, _, size in sized if training], tiling, guesses)

    photos = {}
    for training, sample, size in progress.track("Reading annotations", sized):
        tiles = tiling.regions(size) if tiling and training else []
        try:
            photos[sample.photo] = LabelledPhoto(sample.photo, size, _labels(sample, size, tiles))
        except InputError as error:
            problems.append(str(error))
    if problems:
        heading = f"{len(problems):,} of the benchmark's files cannot be read:"
        raise InputError("\n  ".join([heading, *problems[:_PROBLEMS_SHOWN]]))
    return photos


def _check_rows(sizes: list[tuple[int, int]], tiling: Tiling | None, guesses: int) -> None:
    rows = guesses * (sum(map(tiling.total, sizes)) if tiling else len(sizes))
    if rows > MAX_ROWS:
        raise InputError(
            f"train.csv would have {rows:,} rows, and the limit is {MAX_ROWS:,}; "
            "use a larger --tile or --stride, or fewer --guesses"
        )


def _labels(sample: Sample, size: tuple[int, int], tiles: list[Region]) -> tuple[Label, ...]:
    """One exact label for each tile or, without tiles, for the whole photo."""
    regions = tiles or [Region(0, 0, *size)]
    match sample.annotation():
        case Points(xy):
            xy = upright_points(xy, size, photo_orientation(sample.photo))
            counts = count_points(xy, size, regions)
        case Density(cells):
            counts = [max(0.0, round(mass, 2)) for mass in sum_density(cells, size, regions)]
    return tuple(
        Label(count, count, region if tiles else None, exact=True)
        for count, region in zip(counts, regions, strict=True)
    )


def _roughened(
    photo: LabelledPhoto, noise: float, bias: float, guesses: int, seed: int
) -> LabelledPhoto:
    counts = np.array([label.low for label in photo.labels])
    # Seeded by the photo, so that its guesses do not depend on what is converted with it.
    identity = f"{photo.path.name} {photo.size} {round(counts.sum())}"
    generator = np.random.default_rng([seed, zlib.crc32(os.fsencode(identity))])
    factors = generator.uniform(1 - noise, 1 + noise, (len(counts), guesses))
    rough = (counts[:, None] * (1 + bias) * factors).round().tolist()
    labels = tuple(
        Label(guess, guess, label.region)
        for label, row in zip(photo.labels, rough, strict=True)
        for guess in row
    )
    return replace(photo, labels=labels)


def _notes(parts: list[Benchmark], joint: bool) -> list[str]:
    notes = [
        f"{part.folder} has no labelled {split} split, so it gives no {split}.csv."
        for part in parts
        for split in ("train", "test")
        if split not in part.splits
    ]
    notes += dict.fromkeys(part.note for part in parts if part.note)
    if joint:
        notes.append("Published results are for each part alone: compare on a part's own tables.")
    return notes
