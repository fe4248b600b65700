"""Turning annotations, or a benchmark's, into label tables."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roughcount.core.labels import LabelledPhoto
from roughcount.errors import InputError
from roughcount.files import check_writable
from roughcount.inputs.annotations.marks import Marked
from roughcount.inputs.annotations.placing import place
from roughcount.inputs.annotations.recognition import FORMATS, read_annotations
from roughcount.inputs.annotations.tabulating import Classes, annotation_splits
from roughcount.inputs.datasets.recognition import LAYOUTS, find_benchmarks
from roughcount.inputs.datasets.samples import Benchmark
from roughcount.inputs.datasets.tabulating import exact_labels
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.simulated_guesses import roughened
from roughcount.inputs.tiling import Tiling, tally_points
from roughcount.progress import Progress

MIN_TILE = 16
_SPLITS = ("train", "val", "test")

Tables = dict[Path, list[LabelledPhoto]]


@dataclass(frozen=True)
class WrittenTable:
    path: Path
    photos: int
    rows: int
    exact: bool
    points: int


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
    points: bool = False,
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
    out, unless `unmarked_empty`. Their points are kept, but a benchmark's only with `points`.

    The rest shape `train.csv` alone; the others hold one exact count a photo. With `tile`, a
    row counts a square of that many pixels, and squares start `stride` apart. Each row is written
    `guesses` times, as its true count times `1 + bias` times a factor drawn uniformly within
    `noise` of 1, rounded to a whole number.

    A folder of several parts gets a subfolder of tables for each. Parts that count the same
    thing also get joint tables in `output` itself. Nothing is written unless all can be read.
    """
    _check_options(tile, stride, noise, bias, guesses, seed)
    if points and (noise or bias):
        raise InputError("--points keeps exact counts, so it cannot go with --noise or --bias")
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
        joint = len(parts) > 1 and parts[0].mixable
        targets = [[folder, *[output] * joint] for folder in _part_folders(parts, output)]
        _check_output([folder for folders in targets for folder in folders], overwrite)
        labelled = exact_labels(parts, tiling, guesses, points, progress)
        tables, notes = _benchmark_tables(parts, targets, labelled), _notes(parts, joint)
    else:
        _check_output([output], overwrite)
        name, found = _annotations(dataset, progress)
        folder = (dataset if dataset.is_dir() else dataset.parent).resolve()
        given = None if photos is None else Path(photos).resolve()
        placed, notes = place(found, folder, given, unmarked_empty, progress)
        chosen = Classes(placed, [classes] if isinstance(classes, str) else classes, merge)
        splits, more = annotation_splits(placed, chosen, tiling, guesses)
        tables = {output / f"{split}.csv": each for split, each in splits.items()}
        notes += more

    written = []
    for path in sorted(tables, key=lambda path: (path.parent, _SPLITS.index(path.stem))):
        entries = tables[path]
        if path.stem == "train" and (noise or bias):
            entries = [roughened(photo, noise, bias, guesses, seed) for photo in entries]
        write_labels(entries, path)
        rows = sum(len(photo.labels) for photo in entries)
        exact, marks = entries[0].labels[0].exact, tally_points(entries).total()
        written.append(WrittenTable(path, len(entries), rows, exact, marks))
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


def _benchmark_tables(
    parts: list[Benchmark], targets: list[list[Path]], labelled: dict[Path, LabelledPhoto]
) -> Tables:
    """`targets` are the folders in which each part gets tables."""
    tables: Tables = {}
    for part, folders in zip(parts, targets, strict=True):
        for split, samples in part.splits.items():
            for folder in folders:
                entries = tables.setdefault(folder / f"{split}.csv", [])
                entries += [labelled[sample.photo] for sample in samples]
    return tables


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
