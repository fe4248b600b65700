"""Turning annotations, or a benchmark's, into label tables. Points and boxes go no further."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

import numpy as np

from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.errors import InputError
from roughcount.files import check_writable
from roughcount.inputs.annotations.marks import Marked
from roughcount.inputs.annotations.placing import Placed, place
from roughcount.inputs.annotations.recognition import FORMATS, read_annotations
from roughcount.inputs.annotations.tabulating import Classes, tabulate
from roughcount.inputs.datasets.recognition import LAYOUTS, find_benchmarks
from roughcount.inputs.datasets.samples import Benchmark, Density, Points, Sample, report_problems
from roughcount.inputs.datasets.upright import upright_points
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.photos import photo_orientation, photo_size
from roughcount.inputs.tables.files import MAX_ROWS
from roughcount.inputs.tiling import Tiling, count_points, sum_density
from roughcount.progress import Progress

MIN_TILE = 16
_SPLITS = ("train", "val", "test")

Tables = dict[Path, list[tuple[LabelledPhoto, str | None]]]
"""For each table, its photos and the class that each entry counts."""


@dataclass(frozen=True)
class WrittenTable:
    path: Path
    photos: int
    rows: int
    exact: bool


@dataclass(frozen=True)
class Conversion:
    """The benchmark or format, the tables written, and anything that the user should know."""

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
    classes: Sequence[str] = (),
    merge: bool = False,
    photos: str | os.PathLike[str] | None = None,
    unmarked_empty: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Conversion:
    """Write `train.csv` and, where `dataset` has such splits, `val.csv` and `test.csv`.

    `dataset` is a benchmark's folder, or a labelling tool's file or folder. For the latter, each
    of `classes` (by default all) is counted in tiles, on its own or, with `merge`, as one. The
    photos are looked for nearby, or in `photos`. Those that nobody may have looked at are left
    out, unless `unmarked_empty`.

    The rest shape `train.csv` alone; the others hold one exact count a photo. With `tile`, a
    row counts a square of that many pixels, and squares start `stride` apart. Each row is written
    `guesses` times, as its true count times `1 + bias` times a factor drawn uniformly within
    `noise` of 1, rounded to a whole number.

    A folder of several parts gets a subfolder of tables for each. Parts that count the same
    thing also get joint tables in `output` itself. Nothing is written unless all can be read.
    """
    _check_options(tile, stride, noise, bias, guesses, seed)
    dataset, output, progress = Path(dataset), Path(output), progress or Progress()
    tiling = Tiling(tile, stride or tile) if tile else None
    if not dataset.exists():
        raise InputError(f"{dataset}: no such folder or file")
    if photos is not None and not Path(photos).is_dir():
        raise InputError(f"--photos: {photos} is not a folder")
    if parts := find_benchmarks(dataset):
        name = parts[0].name
        if classes or merge or photos or unmarked_empty:
            raise InputError(f"{name} takes no --class, --merge, --photos or --unmarked-empty")
        tables, notes = _benchmark_tables(parts, output, tiling, guesses, overwrite, progress)
    else:
        _check_output([output], overwrite)
        name, found = _annotations(dataset, progress)
        folder = (dataset if dataset.is_dir() else dataset.parent).resolve()
        given = None if photos is None else Path(photos).resolve()
        placed, notes = place(found, folder, given, unmarked_empty, progress)
        chosen = Classes(placed, [classes] if isinstance(classes, str) else classes, merge)
        tables, more = _annotation_tables(placed, chosen, output, tiling, guesses)
        notes += more

    written = []
    for path in sorted(tables, key=lambda path: (path.parent, _SPLITS.index(path.stem))):
        entries = [photo for photo, _ in tables[path]]
        if path.stem == "train" and (noise or bias):
            entries = [_roughened(photo, noise, bias, guesses, seed) for photo in entries]
        write_labels(entries, path, [kind for _, kind in tables[path] if kind])
        rows = sum(len(photo.labels) for photo in entries)
        number = len({photo.path for photo in entries})
        written.append(WrittenTable(path, number, rows, entries[0].labels[0].exact))
    # Beside a new train.csv, an older test.csv might hold its photos.
    notes += [
        f"{stale} is from an earlier run."
        for split in _SPLITS
        if (stale := output / f"{split}.csv").exists() and stale not in tables
    ]
    return Conversion(name, tuple(written), tuple(notes))


def _annotations(source: Path, progress: Progress) -> tuple[str, list[Marked]]:
    # The file's own name stays, since a link often points at a nameless blob in a cache.
    whole = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    if found := read_annotations(whole, progress):
        return found
    formats = ", ".join(FORMATS)
    if not source.is_dir():
        raise InputError(
            f"{source}: not a folder, nor points or boxes in a known format ({formats}). "
            "Unpack an archive first. A table of counts goes straight to 'roughcount train'."
        )
    raise InputError(
        f"{source}: not a benchmark folder, and it holds no annotations ({formats}). "
        f"A benchmark's folder holds one of these:\n{LAYOUTS}"
    )


def _annotation_tables(
    placed: list[Placed], classes: Classes, output: Path, tiling: Tiling | None, guesses: int
) -> tuple[Tables, list[str]]:
    tiling = tiling or Tiling(classes.tile, classes.tile)
    _check_rows([photo.size for photo in placed], tiling, guesses * len(classes.names))
    # Someone who gives only a `val` folder means to train on it.
    split = any(photo.split == "train" for photo in placed)
    tables: Tables = {}
    for photo in placed:
        table = output / f"{(split and photo.split) or 'train'}.csv"
        if entries := tabulate(photo, classes, tiling, whole=table.stem != "train"):
            tables.setdefault(table, []).extend(entries)
    if output / "train.csv" not in tables:
        raise InputError("every tile touches a crowd of unknown size; try a smaller --tile")
    notes = [f"Marked: {classes.summary}. Tiles are {tiling.tile} pixels wide."]
    if crowds := sum(each.crowd or each.hides_all_kinds for one in placed for each in one.marks):
        notes.append(f"Tiles that touch an uncounted region ({crowds:,} in all) are left out.")
    if classes.names[1:]:
        choice = quote(f"class={classes.names[0]}")
        notes.append(f"Choose one with train --where {choice}, or convert with --merge.")
    return tables, notes


def _benchmark_tables(
    parts: list[Benchmark],
    output: Path,
    tiling: Tiling | None,
    guesses: int,
    overwrite: bool,
    progress: Progress,
) -> tuple[Tables, list[str]]:
    folders = _part_folders(parts, output)
    joint = len(parts) > 1 and parts[0].mixable
    _check_output([*folders, output] if joint else folders, overwrite)
    exact = _exact_labels(parts, tiling, guesses, progress)
    tables: Tables = {}
    for part, folder in zip(parts, folders, strict=True):
        for split, samples in part.splits.items():
            for target in [folder, output] if joint else [folder]:
                entries = tables.setdefault(target / f"{split}.csv", [])
                entries += [(exact[sample.photo], None) for sample in samples]
    return tables, _notes(parts, joint)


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
        check_writable(folder, folder=True)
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
    report_problems(problems)
    return photos


def _check_rows(sizes: list[tuple[int, int]], tiling: Tiling | None, guesses: int) -> None:
    rows = guesses * (sum(map(tiling.total, sizes)) if tiling else len(sizes))
    if rows > MAX_ROWS:
        raise InputError(
            f"train.csv would have {rows:,} rows, and the limit is {MAX_ROWS:,}; "
            "use a larger --tile or --stride, fewer --guesses, or one --class"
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
