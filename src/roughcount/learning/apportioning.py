"""Tile labels from photo guesses: a teacher's map, rescaled so that it sums to the guess."""

from pathlib import Path

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.counting.card import Card
from roughcount.counting.folder import CARD
from roughcount.counting.model import Model
from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.learning.budget import Budget
from roughcount.learning.job import Job
from roughcount.learning.request import Request
from roughcount.learning.run import run
from roughcount.learning.split import Example
from roughcount.learning.targets import Targets

_TEACHER_SHARE = 0.25
_GRID = 40


def apportion(count_map: CountMap, targets: Targets) -> Targets:
    """Share the largest region's label out over a grid on it, in the proportions of the map."""
    index = int(targets.regions[:, 2:].prod(axis=1).argmax())
    x, y, width, height = targets.regions[index]
    rows, columns = np.indices((_GRID, _GRID)).reshape(2, -1) / _GRID
    sides = np.full_like(rows, 1 / _GRID)
    regions = np.stack([x + columns * width, y + rows * height, sides * width, sides * height], 1)
    shares = count_map.region_counts(regions) + 1e-9
    shares /= shares.sum()
    low, high = shares * targets.low[index], shares * targets.high[index]
    return Targets(regions, low, high, targets.size, tiles=True)


def tile_targets(
    job: Job, examples: list[Example], teacher: str | None, teacher_backbone: str
) -> tuple[list[Targets], Card | None]:
    """Tile labels for every photo, and the card of the teacher if one was needed.

    Without a `teacher` folder, a `density` model is trained on these same labels.
    """
    targets = [Targets.spanning(each.photo) for each in examples]
    guessed = [index for index, each in enumerate(targets) if not each.tiles and not each.empty]
    if not guessed:
        return targets, None
    model = Model.open(teacher or _train_teacher(job, examples, teacher_backbone))
    photos = {examples[index].fingerprint for index in guessed}
    runs = model.card.history
    if teacher and any(each.region_labels and photos & set(each.fingerprints) for each in runs):
        raise TrainingError(
            f"{teacher} has seen tile counts of these photos. A run that it taught would not "
            "be one from photo guesses. Leave the teacher out to train one from the guesses."
        )
    for index in job.progress.track("Sharing guesses out over tiles", guessed):
        example = examples[index]
        file = job.workspace.path / "maps" / f"{example.fingerprint}.npy"
        if not file.exists():
            with atomic_file(file) as scratch:
                np.save(scratch, model.count(example.photo.path).map.cells)
            job.save_clock()
        targets[index] = apportion(CountMap(np.load(file), example.photo.size), targets[index])
    return targets, model.card


def _train_teacher(job: Job, examples: list[Example], backbone: str) -> Path:
    folder = job.workspace.path / "teacher"
    if (folder / CARD).exists():
        return folder
    if job.accelerator.num_processes > 1:
        raise TrainingError("On several processes, train the teacher first: --set teacher=FOLDER.")
    minutes = job.budget.minutes and _TEACHER_SHARE * job.budget.minutes
    job.progress.note("Training a density model to share the guesses out over tiles.")
    job.save_clock()
    request = Request(
        tables=[],
        examples=examples,
        output=folder,
        settings={"backbone": backbone, "frozen": True},
        budget=Budget(minutes),
        seed=job.seed,
    )
    return run(request, job.progress).folder
