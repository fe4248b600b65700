"""From tables and folders to checked examples, each with its table's share of the training."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roughcount.core.labels import LabelledPhoto
from roughcount.errors import InputError, TrainingError
from roughcount.inputs.discovery import Kind, discover
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.photos import photo_size
from roughcount.learning.split import Example, by_class, survey
from roughcount.progress import Progress

FEWEST_TO_TEACH = 3


def from_tables(
    tables: Sequence[Path], where: Mapping[str, str] | None, progress: Progress
) -> list[Example]:
    photos, listed = read_labels(tables, where), dict[Path, Path]()
    for table in reversed(tables[:-1]):
        # Alone, a table may lack the column of `where`, or have no row that matches.
        for conditions in (where, None):
            with suppress(InputError):
                listed |= {each.path: table for each in read_labels([table], conditions)}
                break
    examples = survey(photos, progress)
    return [replace(x, table=str(listed.get(x.photo.path, tables[-1]))) for x in examples]


def without_labels(sources: Sequence[str | os.PathLike[str]], progress: Progress) -> list[Example]:
    """The photos among some files and folders."""
    examples = []
    for source in sources:
        items = list(discover([source]))
        if unreadable := [each for each in items if each.kind is Kind.UNREADABLE]:
            raise InputError(f"{unreadable[0].path}: {unreadable[0].error}")
        paths = [Path(each.path).resolve() for each in items if each.kind is Kind.PHOTO]
        photos = [LabelledPhoto(path, photo_size(path), ()) for path in paths]
        examples += [replace(each, table=os.fspath(source)) for each in survey(photos, progress)]
    if sources and not examples:
        raise InputError("There are no photos among these files.")
    return examples


def shares_by_source(
    sources: Sequence[Path], shares: Mapping[str | os.PathLike[str], float]
) -> dict[str, float]:
    """`shares` must name each table or folder, by its path or by its last part."""
    found: dict[str, float] = {}
    for name, share in shares.items():
        named = [
            x for x in sources if Path(name) == Path(x.name) or Path(name).resolve() == x.resolve()
        ]
        if not named:
            raise TrainingError(f"--share names {name}, which is not among the tables.")
        if not 0 < share < math.inf:
            raise TrainingError(f"The share of {name} must be a number above 0, not {share}.")
        found |= dict.fromkeys(map(str, named), share)
    if shares and (missing := [each for each in sources if str(each) not in found]):
        raise TrainingError(f"{missing[0]} has no --share. Give one to every table, or to none.")
    return found


def check_examples(
    examples: list[Example], validation: list[Example], by_points: bool = False
) -> None:
    for name, own in by_class(examples).items():
        labels = "the labels" if name is None else f"the labels of {name}"
        if len(own) < FEWEST_TO_TEACH and not by_points:
            raise TrainingError(
                f"Training needs at least {FEWEST_TO_TEACH} photos and {labels} name {len(own)}. "
                "A few dozen make a useful model."
            )
        if not any(label.high > 0 for each in own for label in each.photo.labels):
            label = "label" if name is None else f"label of {name}"
            raise TrainingError(f"Every {label} is 0, so there is nothing to learn to count.")
    trained_on = {each.fingerprint for each in examples}
    if shared := [each.photo.path for each in validation if each.fingerprint in trained_on]:
        raise TrainingError(
            f"{len(shared)} of the validation photos, such as {shared[0]}, are also training "
            "photos. They would make the range too narrow. Remove them from one table."
        )


def as_one_class(examples: list[Example], names: Sequence[str]) -> list[Example]:
    """The sum of the classes, in the photos that have labels for them all."""
    photos = [each.photo.merged(names) for each in examples]
    return [replace(x, photo=own) for x, own in zip(examples, photos, strict=True) if own.labels]
