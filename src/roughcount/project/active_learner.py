"""Teaching as the guesses come in: a refit after each, its curve, and what to ask about next."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from roughcount.core.labels import LabelledPhoto
from roughcount.counting.folder import GRAPH, ModelSource
from roughcount.counting.model import Model
from roughcount.errors import RoughcountError
from roughcount.learning.heads.choosing import Look, look_at, most_instructive
from roughcount.learning.heads.curve import CurvePoint, advice
from roughcount.learning.heads.fit import Fit
from roughcount.learning.heads.fitter import HeadFitter
from roughcount.learning.split import Example, survey
from roughcount.project.catalogue import Catalogue
from roughcount.project.file_state import FileState, stamp_of
from roughcount.project.guesses import Guesses
from roughcount.project.tasks import Cancelled, Task, TaskRunner, explained

FEWEST_GUESSES = 5
_MOST_FITTED = 600
# The way to fit is chosen anew whenever the guesses have grown by this much.
_GROWTH = 1.5
_POINTS_FILLED_IN = 12
# Nobody guesses at more photos than this, so only an even sample is compared.
_COMPARED = 200
_LOOKS_AT_A_TIME = 8
_SUGGESTED = 30
_PATIENCE_SECONDS = 5.0
_TASK = "active learning"


class ActiveLearner:
    """It works only after `status` was asked for, and on the quick `base` alone."""

    def __init__(
        self, catalogue: Catalogue, tasks: TaskRunner, guesses: Guesses, base: ModelSource
    ) -> None:
        self._catalogue, self._guesses, self._source = catalogue, guesses, base
        self._tasks, self._cache = tasks, catalogue.home.encoded
        kept = catalogue.store.note("curve") or {}
        self._points: dict[str, CurvePoint | str] = {
            key: CurvePoint(**each) for key, each in kept.items()
        }
        """By the labels so far: the point, or why they cannot be fitted."""
        self._looks: dict[tuple[str, str], Look | None] = {}
        self._examples: dict[tuple[Path, str], Example] = {}
        self._fitter: HeadFitter | None = None
        self._chosen: tuple[Fit, int] | None = None

    def status(self) -> dict[str, Any]:
        photos = self._guesses.table().usable[:_MOST_FITTED]
        keys = self._keys(photos)
        if busy := bool(self._due(keys) or self._unseen()):
            self._tasks.start(_TASK, self._work)
        found = [self._points.get(key) for key in keys]
        curve = [each for each in found if isinstance(each, CurvePoint)]
        return {
            "busy": busy,
            "refitting": bool(self._due(keys)),
            "curve": [
                {"photos": x.photos, "error": x.error, "constant": x.constant} for x in curve
            ],
            "advice": advice(curve),
            "problem": found[-1] if found and isinstance(found[-1], str) else None,
            "held_out": self._held_out(curve[-1]) if curve else {},
        }

    def to_ask(self) -> list[FileState]:
        """Photos without a label, the most instructive first as far as they have been looked at."""
        labelled = self._guesses.table().labels
        seen = [
            (x, look)
            for x in self._compared()
            if (look := self._looks.get(_version(x))) is not None
        ]
        others = [(file, look) for file, look in seen if file.id not in labelled]
        guessed = [look for file, look in seen if file.id in labelled]
        order = most_instructive(guessed, [look for _, look in others], _SUGGESTED)
        best = [others[index][0] for index in order]
        # A photo that has been looked at without result cannot be read.
        rest = [x for x in _spread(self._photos()) if self._looks.get(_version(x), 0) is not None]
        return list({x.id: x for x in best + rest if x.id not in labelled}.values())

    def in_order(self) -> list[FileState]:
        """Every photo: those to ask about, and then those with a label."""
        self.status()
        self._tasks.wait(_TASK, _PATIENCE_SECONDS)
        labelled = map(self._catalogue.find, self._guesses.table().labels)
        return [*self.to_ask(), *filter(None, labelled)]

    def forget(self) -> None:
        """Delete all that was worked out from the photos."""
        self._tasks.stop(_TASK)
        self._points, self._looks, self._examples = {}, {}, {}
        self._fitter = self._chosen = None
        shutil.rmtree(self._cache, ignore_errors=True)
        self._keep([])

    @cached_property
    def _base(self) -> Model:
        return Model.open(self._source)

    def _work(self, task: Task) -> None:
        """The latest guess comes first, then what to ask, and last the curve's earlier points."""
        while not task.cancelled:
            photos = self._guesses.table().usable[:_MOST_FITTED]
            keys = self._keys(photos)
            due, unseen = self._due(keys), self._unseen()
            if due and (due[0] == len(photos) or not unseen):
                self._points[keys[due[0] - 1]] = self._point(photos[: due[0]], task)
                self._keep(keys)
            elif not unseen:
                return
            for file in unseen[:_LOOKS_AT_A_TIME]:
                self._looks[_version(file)] = self._look(file)

    def _point(self, photos: Sequence[LabelledPhoto], task: Task) -> CurvePoint | str:
        self._fitter = self._fitter or HeadFitter(self._cache, [self._source], progress=task)
        try:
            examples = [replace(self._example(each, task), photo=each) for each in photos]
            if not any(each.total.count for each in examples):
                return "Every guess is 0, so there is nothing to learn to count yet."
            if self._chosen and len(photos) < _GROWTH * self._chosen[1]:
                return CurvePoint.of(self._fitter.refit(self._chosen[0], examples), len(photos))
            self._chosen = self._fitter.fit(examples), len(photos)
            return CurvePoint.of(self._chosen[0], len(photos))
        except Cancelled:
            raise
        except Exception as error:  # It would otherwise be tried again for ever.
            return self._catalogue.home.relative(explained(error))

    def _example(self, photo: LabelledPhoto, task: Task) -> Example:
        if (key := (photo.path, stamp_of(photo.path))) not in self._examples:
            [self._examples[key]] = survey([photo], task)
        return self._examples[key]

    def _look(self, file: FileState) -> Look | None:
        try:
            return look_at(self._base, self._catalogue.path(file))
        except RoughcountError:
            return None

    def _keys(self, photos: Sequence[LabelledPhoto]) -> list[str]:
        """One for the first photo, one for the first two, and so on."""
        digest, keys = hashlib.sha256(self._base.card.checksums[GRAPH].encode()), []
        for photo in photos:
            digest.update(repr((photo.path.name, photo.size, photo.labels, photo.group)).encode())
            keys.append(digest.hexdigest()[:16])
        return keys

    def _due(self, keys: list[str]) -> list[int]:
        """The numbers of photos that the curve lacks, the largest first."""
        step = math.ceil(len(keys) / _POINTS_FILLED_IN) or 1
        known = [number for number, key in enumerate(keys, 1) if key in self._points]
        return [
            number
            for number in range(len(keys), FEWEST_GUESSES - 1, -1)
            if (number == len(keys) and number not in known)
            or (number % step == 0 and all(abs(number - each) >= step for each in known))
        ]

    def _keep(self, keys: list[str]) -> None:
        self._points = {key: self._points[key] for key in keys if key in self._points}
        points = {key: asdict(x) for key, x in self._points.items() if isinstance(x, CurvePoint)}
        with self._catalogue.store.transaction():
            self._catalogue.store.set_note("curve", points)

    def _held_out(self, point: CurvePoint) -> dict[str, float]:
        """What the model counts in each guessed photo, without having learned from it."""
        counts = {}
        for file in filter(None, map(self._catalogue.find, self._guesses.table().labels)):
            example = self._examples.get((self._catalogue.home.path(file.name), file.stamp))
            if example and example.fingerprint in point.counts:
                counts[file.id] = point.counts[example.fingerprint]
        return counts

    def _photos(self) -> list[FileState]:
        return [each for each in self._catalogue.listed() if not each.is_video]

    def _compared(self) -> list[FileState]:
        guessed = list(self._guesses.table().labels)[-_COMPARED:]
        both = [*_spread(self._photos())[:_COMPARED], *map(self._catalogue.find, guessed)]
        return list({each.id: each for each in both if each}.values())

    def _unseen(self) -> list[FileState]:
        return [each for each in self._compared() if _version(each) not in self._looks]


def _version(file: FileState) -> tuple[str, str]:
    return file.id, file.stamp


def _spread(photos: list[FileState]) -> list[FileState]:
    """Ids are hashes, so this is a fair sample at any length, which new photos barely change."""
    return sorted(photos, key=lambda each: each.id)
