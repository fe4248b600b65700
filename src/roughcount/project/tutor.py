"""Teaching as the guesses come in: a refit after each, its curve, and what to ask about next."""

import hashlib
import logging
import math
import shutil
import threading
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
from roughcount.learning.heads.curve import Point, advice
from roughcount.learning.heads.lesson import Lesson
from roughcount.learning.heads.teacher import Teacher
from roughcount.learning.split import Example, survey
from roughcount.project.catalogue import Catalogue
from roughcount.project.entry import Entry, stamp_of
from roughcount.project.guesses import Guesses
from roughcount.project.relay import Abandoned, Relay

FEWEST_GUESSES = 5
_MOST_FITTED = 600
# The way to fit is chosen anew whenever the guesses have grown by this much.
_GROWTH = 1.5
_POINTS_FILLED_IN = 12
# Nobody guesses at more photos than this, so only an even sample is compared.
_COMPARED = 200
_LOOKS_AT_A_TIME = 8
_SUGGESTED = 30


class Tutor:
    """It works only after `status` was asked for, and on the quick `base` alone."""

    def __init__(self, catalogue: Catalogue, guesses: Guesses, base: ModelSource) -> None:
        self._catalogue, self._guesses, self._source = catalogue, guesses, base
        self.cache = catalogue.home.hidden / "encoded"
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopping = False
        kept = catalogue.store.note("curve") or {}
        self._points: dict[str, Point | str] = {key: Point(**each) for key, each in kept.items()}
        """By the labels so far: the point, or why they cannot be fitted."""
        self._looks: dict[tuple[str, str], Look | None] = {}
        self._examples: dict[tuple[Path, str], Example] = {}
        self._teacher: Teacher | None = None
        self._chosen: tuple[Lesson, int] | None = None

    def status(self) -> dict[str, Any]:
        photos = self._guesses.table().usable[:_MOST_FITTED]
        keys = self._keys(photos)
        with self._lock:
            busy = bool(self._due(keys) or self._unseen())
            if busy and not self._stopping and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()
        found = [self._points.get(key) for key in keys]
        curve = [each for each in found if isinstance(each, Point)]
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

    def to_ask(self) -> list[Entry]:
        """Photos without a label, the most instructive first as far as they have been looked at."""
        labelled = self._guesses.table().labels
        looks = {each: self._looks.get(_version(each)) for each in self._compared()}
        seen = {each: look for each, look in looks.items() if look is not None}
        others = [each for each in seen if each.id not in labelled]
        guessed = [look for each, look in seen.items() if each.id in labelled]
        order = most_instructive(guessed, [seen[each] for each in others], _SUGGESTED)
        best = [others[index] for index in order]
        # A photo that has been looked at without result cannot be read.
        rest = [x for x in _spread(self._photos()) if self._looks.get(_version(x), 0) is not None]
        return list({x.id: x for x in best + rest if x.id not in labelled}.values())

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
        if self._thread:
            self._thread.join()

    def forget(self) -> None:
        """Delete all that was worked out from the photos."""
        self.stop()
        self._points, self._looks, self._examples = {}, {}, {}
        self._teacher = self._chosen = None
        shutil.rmtree(self.cache, ignore_errors=True)
        self._keep([])
        self._stopping = False

    @cached_property
    def _base(self) -> Model:
        return Model.open(self._source)

    def _work(self) -> None:
        """The latest guess comes first, then what to ask, and last the curve's earlier points."""
        while not self._stopping:
            photos = self._guesses.table().usable[:_MOST_FITTED]
            keys = self._keys(photos)
            due, unseen = self._due(keys), self._unseen()
            try:
                if due and (due[0] == len(photos) or not unseen):
                    self._points[keys[due[0] - 1]] = self._point(photos[: due[0]])
                    self._keep(keys)
                elif not unseen:
                    return
            except Abandoned:
                return
            for entry in unseen[:_LOOKS_AT_A_TIME]:
                self._looks[_version(entry)] = self._look(entry)

    def _point(self, photos: Sequence[LabelledPhoto]) -> Point | str:
        progress = Relay(self._report)
        self._teacher = self._teacher or Teacher(self.cache, [self._source], progress=progress)
        try:
            examples = [replace(self._example(each), photo=each) for each in photos]
            if not any(each.total.count for each in examples):
                return "Every guess is 0, so there is nothing to learn to count yet."
            if self._chosen and len(photos) < _GROWTH * self._chosen[1]:
                return Point.of(self._teacher.refit(self._chosen[0], examples), len(photos))
            self._chosen = self._teacher.fit(examples), len(photos)
            return Point.of(self._chosen[0], len(photos))
        except (RoughcountError, OSError) as error:
            return self._catalogue.home.relative(str(error))
        except Abandoned:
            raise
        except Exception as error:  # It would otherwise be tried again for ever.
            logging.getLogger(__name__).exception("Fitting failed")
            return f"Fitting failed ({error!r})."

    def _report(self, stage: str, fraction: float) -> None:
        if self._stopping:
            raise Abandoned

    def _example(self, photo: LabelledPhoto) -> Example:
        if (key := (photo.path, stamp_of(photo.path))) not in self._examples:
            [self._examples[key]] = survey([photo], Relay(self._report))
        return self._examples[key]

    def _look(self, entry: Entry) -> Look | None:
        try:
            return look_at(self._base, self._catalogue.path(entry))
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
        points = {key: asdict(x) for key, x in self._points.items() if isinstance(x, Point)}
        with self._catalogue.store.transaction():
            self._catalogue.store.set_note("curve", points)

    def _held_out(self, point: Point) -> dict[str, float]:
        """What the model counts in each guessed photo, without having learned from it."""
        counts = {}
        for entry in filter(None, map(self._catalogue.find, self._guesses.table().labels)):
            example = self._examples.get((self._catalogue.home.path(entry.name), entry.stamp))
            if example and example.fingerprint in point.counts:
                counts[entry.id] = point.counts[example.fingerprint]
        return counts

    def _photos(self) -> list[Entry]:
        return [each for each in self._catalogue.listed() if not each.is_video]

    def _compared(self) -> list[Entry]:
        guessed = list(self._guesses.table().labels)[-_COMPARED:]
        both = [*_spread(self._photos())[:_COMPARED], *map(self._catalogue.find, guessed)]
        return list({each.id: each for each in both if each}.values())

    def _unseen(self) -> list[Entry]:
        return [each for each in self._compared() if _version(each) not in self._looks]


def _version(entry: Entry) -> tuple[str, str]:
    return entry.id, entry.stamp


def _spread(photos: list[Entry]) -> list[Entry]:
    """Ids are hashes, so this is a fair sample at any length, which new photos barely change."""
    return sorted(photos, key=lambda each: each.id)
