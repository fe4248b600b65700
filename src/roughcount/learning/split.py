"""Which photos are held out. Related photos always stay on the same side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roughcount.core.labels import LabelledCount, LabelledPhoto, class_names
from roughcount.counting.card import fingerprint
from roughcount.counting.intervals import FEWEST_PHOTOS
from roughcount.errors import InputError, TrainingError
from roughcount.inputs.photos import open_photo
from roughcount.learning.lookalikes import lookalike_pairs
from roughcount.progress import Progress

_THUMBNAIL = (32, 32)
_DECODED = (128, 128)


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled photo that has been decoded once, and so is known to be whole."""

    photo: LabelledPhoto
    fingerprint: str
    thumbnail: NDArray[np.float32]
    """Flattened grey levels with mean 0 and length 1, so that a dot product is a correlation."""
    table: str = ""
    """Where it was listed first."""
    share: float | None = None
    """That table's share of the training, against the others'."""

    @cached_property
    def total(self) -> LabelledCount:
        return self.photo.total()


@dataclass(frozen=True, eq=False)
class Split:
    """Photos to train on, and how they are validated: on other photos, or else by folds."""

    training: list[Example]
    exact: list[Example]
    """Set aside to correct the guesses' bias."""
    validation: list[Example]
    folds: NDArray[np.intp]
    """The training photos' folds. With validation photos they are all -1."""

    @classmethod
    def of(
        cls,
        training: list[Example],
        exact: list[Example],
        validation: list[Example],
        folds: int,
        seed: int,
    ) -> "Split":
        dealt = np.full(len(training), -1) if validation else deal_folds(training, folds, seed)
        return cls(training, exact, validation, dealt)

    @cached_property
    def everything(self) -> list[Example]:
        return self.training + self.exact + self.validation

    @cached_property
    def trains(self) -> NDArray[np.bool_]:
        """(training photos, fits). Each fit is denied one fold, and the last is denied none."""
        return np.asarray(self.folds[:, None] != np.arange(self.folds.max() + 2))


def by_class(examples: Sequence[Example]) -> dict[str | None, list[Example]]:
    """The photos that have labels of each class, with only those. One class needs no name."""
    names = class_names(each.photo for each in examples)
    if len(names) < 2:
        return {None: list(examples)}
    return {name: of_class(examples, name) for name in names}


def of_class(examples: Sequence[Example], name: str | None) -> list[Example]:
    if name is None:
        return list(examples)
    photos = [each.photo.of_class(name) for each in examples]
    return [replace(x, photo=own) for x, own in zip(examples, photos, strict=True) if own.labels]


def survey(photos: Sequence[LabelledPhoto], progress: Progress) -> list[Example]:
    """Decode every photo, and report all that are damaged at once."""
    examples, problems = [], []
    for photo in progress.track("Checking photos", photos):
        try:
            image = open_photo(photo.path, at_least=lambda _: _DECODED).image
        except InputError as error:
            problems.append(str(error))
            continue
        grey = np.array(
            image.convert("L").resize(_THUMBNAIL, Image.Resampling.BILINEAR), np.float32
        )
        centred = (grey - grey.mean()).ravel()
        thumbnail = centred / max(float(np.linalg.norm(centred)), 1e-6)
        examples.append(Example(photo, fingerprint(photo.path), thumbnail))
    if problems:
        raise InputError("\n".join(["Some photos cannot be read:", *problems]))
    return examples


def related_groups(examples: Sequence[Example]) -> NDArray[np.intp]:
    """A number for each photo, shared by copies, neighbouring frames and a table's `group`."""
    thumbnails = np.stack([each.thumbnail for each in examples])
    counts = np.array([each.total.count for each in examples])
    duplicates = [(one, other) for one, other in lookalike_pairs(thumbnails, counts).tolist()]
    first: dict[str, int] = {}
    named = [
        (index, first.setdefault(example.photo.group, index))
        for index, example in enumerate(examples)
        if example.photo.group
    ]
    return _components(duplicates + named, len(examples))


def deal_folds(examples: Sequence[Example], folds: int, seed: int) -> NDArray[np.intp]:
    """A fold for each photo, each fold with small crowds and large. Few groups give fewer folds."""
    groups = related_groups(examples)
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise TrainingError(
            "Training needs photos to hold out, but these are all copies of one photo or share "
            "one group. Add other photos, name several groups, or give a table with --val."
        )
    folds = min(folds, len(sizes))
    mean_counts = np.bincount(groups, [each.total.count for each in examples]) / sizes
    random = np.random.default_rng(seed)
    filled = np.zeros(folds)
    fold_of_group = np.empty(len(sizes), dtype=np.intp)
    for group in np.lexsort((random.random(len(sizes)), mean_counts)):
        fold_of_group[group] = np.argmin(filled + random.random(folds))
        filled[fold_of_group[group]] += sizes[group]
    return fold_of_group[groups]


def hold_out(
    examples: Sequence[Example], seed: int, seen: frozenset[str] = frozenset()
) -> tuple[list[Example], list[Example]]:
    """Photos to train on, and a tenth to validate on (up to a third of a small table).

    Photos that a parent model has `seen` say nothing about new ones, so others are preferred.
    """
    wanted = min(max(len(examples) / 10, min(20, len(examples) / 3)), 300)
    unseen = [each for each in examples if each.fingerprint not in seen]
    pool = unseen if len(unseen) >= FEWEST_PHOTOS else list(examples)
    if len(pool) < len(examples) and len(pool) <= 1.5 * wanted:
        held_out = pool
    else:
        folds = deal_folds(pool, max(2, round(len(pool) / wanted)), seed)
        chosen = np.argmin(np.abs(np.bincount(folds) - wanted))
        held_out = [each for each, fold in zip(pool, folds, strict=True) if fold == chosen]
    excluded = set(held_out)
    return [each for each in examples if each not in excluded], held_out


def _components(pairs: list[tuple[int, int]], size: int) -> NDArray[np.intp]:
    ends = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), (ends[0], ends[1])), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)
