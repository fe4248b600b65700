"""The tables of the teaching benchmark that have to be made: one classroom, and seal pups."""

import csv
import os
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.photos import photo_size

Truth = dict[Path, int]

GUESS_ERROR = 0.2
_SAME_ROOM = 0.8
_SITTINGS = 12


def field() -> Path:
    return Path(os.environ["ROUGHCOUNT_FIELD"])


def classroom(guessed: int = 30, tested: int = 24) -> tuple[Truth, Truth]:
    """SCUT-HEAD A's first room. Its frames have no times, so like ones stay on one side."""
    source = field() / "test-for-image"
    paths = sorted(source.glob("JPEGImages/PartA_*.jpg"))[::4]
    looks = np.array([_look(path) for path in paths])
    room = np.flatnonzero(looks @ looks[0] > _SAME_ROOM)
    sittings = fcluster(linkage(looks[room], "ward"), _SITTINGS, "maxclust")
    truth = {
        paths[index]: (source / f"Annotations/{paths[index].stem}.xml")
        .read_text()
        .count("<object>")
        for index in room
    }
    counts = np.array(list(truth.values()))
    order = sorted(set(sittings), key=lambda sitting: counts[sittings == sitting].mean())
    frames = np.array(list(truth))
    first, second = (frames[np.isin(sittings, order[side::2])] for side in (0, 1))
    return _thinned(truth, list(first), guessed), _thinned(truth, list(second), tested)


def seal_pups(guessed: int = 40, tested: int = 16) -> tuple[Truth, Truth]:
    """Aerial tiles from the set's own training and test splits."""
    halves = []
    for split, number in (("train", guessed), ("test", tested)):
        folder = field() / "seal-computer-vision/Data/elephant-seals" / split
        rows = list(csv.reader((folder / "annotations_final.csv").read_text().splitlines()))
        pups = Counter(row[0] for row in rows if row[5] == "pup")
        truth = {folder / row[0]: pups[row[0]] for row in rows}
        halves.append(_thinned(truth, sorted(truth), number))
    return halves[0], halves[1]


def guessed(truth: Truth, random: np.random.Generator, factor: float = 1.0) -> list[LabelledPhoto]:
    errors = random.uniform(1 - GUESS_ERROR, 1 + GUESS_ERROR, len(truth))
    counts = np.round(factor * errors * list(truth.values()))
    return [labelled(path, count) for path, count in zip(truth, counts.tolist(), strict=True)]


def as_guess(photo: LabelledPhoto, random: np.random.Generator) -> LabelledPhoto:
    total = photo.total()
    return guessed({photo.path: total.count}, random)[0] if total.exact else photo


def labelled(path: Path, count: float, exact: bool = False) -> LabelledPhoto:
    return LabelledPhoto(path, photo_size(path), (Label(count, count, exact=exact),))


def write_tables(halves: tuple[Truth, Truth], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_labels(guessed(halves[0], np.random.default_rng(0)), folder / "guesses.csv")
    write_labels([labelled(*each, exact=True) for each in halves[1].items()], folder / "test.csv")
    return folder


def _look(path: Path) -> np.ndarray:
    image = Image.open(path)
    image.draft("L", (64, 36))
    grey = np.array(image.convert("L").resize((24, 14), Image.Resampling.BOX), float).ravel()
    return (grey - grey.mean()) / np.linalg.norm(grey - grey.mean())


def _thinned(truth: Truth, paths: list[Path], number: int) -> Truth:
    return {paths[i]: truth[paths[i]] for i in np.linspace(0, len(paths) - 1, number, dtype=int)}
