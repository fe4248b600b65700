"""NWPU-Crowd: one pool of photos, `{train,val,test}.txt` lists, and withheld test labels."""

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path

from roughcount.errors import InputError
from roughcount.files import atomic_file
from roughcount.inputs.datasets.samples import (
    Benchmark,
    Points,
    Sample,
    as_points,
    entries,
    load_matlab,
    photos_in,
    reading,
    subfolder,
)
from roughcount.inputs.discovery import natural_key


def recognise(folder: Path) -> Benchmark | None:
    mats, jsons = subfolder(folder, "mats"), subfolder(folder, "jsons")
    annotations = mats or jsons
    lists = [split for split in ("train", "val") if (folder / f"{split}.txt").is_file()]
    if not (annotations and lists):
        return None
    suffix, reader = (".mat", _read_matlab) if mats else (".json", _read_json)
    splits = {
        split: [
            Sample(photo, annotations / f"{photo.stem}{suffix}", reader)
            for photo in _listed_photos(folder, split)
        ]
        for split in lists
    }
    note = "NWPU-Crowd withholds its test labels: evaluate on val.csv."
    return Benchmark("NWPU-Crowd", folder, splits, note=note)


def unlabelled_photos(folder: str | os.PathLike[str]) -> list[Path]:
    """The photos of the test split, which a submission must count."""
    return _listed_photos(Path(folder), "test")


def write_submission(
    counts: Iterable[tuple[str | os.PathLike[str], float]], output: str | os.PathLike[str]
) -> None:
    """Write the benchmark's `id count` lines from (photo, count) pairs, in order of id."""
    lines: dict[str, str] = {}
    for photo, count in counts:
        identifier = Path(photo).stem
        if not identifier.isdecimal():
            raise InputError(f"{photo}: NWPU-Crowd's photos are named by number, as in 3610.jpg")
        if identifier in lines:
            raise InputError(f"{photo}: photo {identifier} has two counts")
        if not (math.isfinite(count) and count >= 0):
            raise InputError(f"{photo}: {count} is not a count")
        lines[identifier] = f"{identifier} {count:.4f}\n"
    if not lines:
        raise InputError("there are no counts to submit")
    with atomic_file(Path(output)) as scratch:
        text = "".join(lines[identifier] for identifier in sorted(lines, key=natural_key))
        scratch.write_text(text, encoding="utf-8", newline="\n")


def _listed_photos(folder: Path, split: str) -> list[Path]:
    listing = folder / f"{split}.txt"
    with reading(listing):
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    identifiers = [line.split()[0] for line in lines if line.strip()]
    # The download is five archives, which people unpack into one folder or five.
    pool = {
        photo.stem: photo
        for part in entries(folder)
        if part.name.lower().startswith("images") and part.is_dir()
        for photo in photos_in(part)
    }
    if missing := [identifier for identifier in identifiers if identifier not in pool]:
        raise InputError(
            f"{listing} lists photos that are in neither images nor images_part1 to 5: "
            f"{', '.join(missing[:5])} ({len(missing):,} in all)"
        )
    return [pool[identifier] for identifier in identifiers]


def _read_matlab(path: Path) -> Points:
    return as_points(load_matlab(path, "annPoints"))


def _read_json(path: Path) -> Points:
    return as_points(json.loads(path.read_bytes())["points"])
