"""Spot checks of a photo, of several or of a total, each kept with the answers so far."""

import threading
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely
from pydantic import BaseModel

from roughcount.analysis.spot_checks.check import (
    LEAST_ANSWERS,
    Answer,
    SpotCheck,
    SpotResult,
    spot_check,
)
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.analysis.totals.total import Total
from roughcount.core.estimate import Estimate
from roughcount.core.labels import Label, Point
from roughcount.counting.card import checksum, fingerprint
from roughcount.errors import InputError
from roughcount.inputs.typed_counts import parse_guess
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.errors import Missing, Outdated
from roughcount.project.file_state import FileState
from roughcount.project.results import Results
from roughcount.project.totals import Totals

_NOTE = "spot checks"

Given = str | list[tuple[float, float]]
"""A typed count, or the heads that were tapped, in the whole picture's pixels."""


class Step(BaseModel):
    """The result after so many `patches`."""

    patches: int
    count: float
    low: float
    high: float


class SpotCheckState(BaseModel):
    id: str
    files: list[str]
    titles: list[str]
    total: str | None
    """The total that it is of. Else it is of the sum of its files."""
    basis: list[object]
    """For each file, what must stay the same for the result to hold."""
    answers: list[Given] = []
    steps: list[Step] = []


class SpotChecks:
    """A result rests on the sample, and so holds under any model."""

    def __init__(
        self, catalogue: Catalogue, drawings: Drawings, results: Results, totals: Totals
    ) -> None:
        self._catalogue, self._store, self._home = catalogue, catalogue.store, catalogue.home
        self._drawings, self._results, self._totals = drawings, results, totals
        self._lock = threading.RLock()
        kept = (SpotCheckState(**each) for each in self._store.note(_NOTE) or ())
        self._states = {each.id: each for each in kept}

    def listed(self) -> list[SpotCheckState]:
        return list(self._states.values())[::-1]

    def get(self, key: str) -> SpotCheckState:
        if state := self._states.get(key):
            return state
        raise Missing("This spot check is no longer there.")

    def is_current(self, state: SpotCheckState) -> bool:
        """Whether its files are still there, with the same pictures and the same parts left out."""
        with suppress(Missing, OSError):
            files = list(map(self._catalogue.get, state.files))
            return self._basis(files, state.total) == state.basis
        return False

    def start(self, files: Sequence[FileState], total: str | None = None) -> str:
        """Asking again for the same goes on with the one that there is."""
        with self._lock:
            keys = [each.id for each in files]
            for state in self.listed():
                if (state.files, state.total) == (keys, total) and self.is_current(state):
                    return state.id
            if total:
                check = spot_check(_unchanged(self._totals.total(total)))
            else:
                check = spot_check([self._estimate(each) for each in files])
            # Files go by their names, so that the folder can be moved.
            check = _with_paths(check, self._home.name_of)
            state = SpotCheckState(
                id=f"spot_{uuid.uuid4().hex[:12]}",
                files=keys,
                titles=[each.title for each in files],
                total=total,
                basis=self._basis(files, total),
            )
            self._save(state, check)
            return state.id

    def check(self, key: str) -> SpotCheck:
        return _with_paths(self._kept(key), lambda name: str(self._home.path(name)))

    def patch(self, key: str, number: int) -> Patch:
        if not 0 <= number < len(patches := self.check(key).patches):
            raise Missing("There is no such patch.")
        return patches[number]

    def answer(self, key: str, number: int, given: Given) -> None:
        """For the next patch, or an earlier one again."""
        with self._lock:
            state, check = self._current(key), self._kept(key)
            if not 0 <= number < min(len(state.answers) + 1, check.proposed):
                raise Outdated("This spot check was changed elsewhere. Here it is as it is now.")
            if isinstance(given, str):
                parse_guess(given)
            elif not all(check.patches[number].holds(*point) for point in given):
                raise InputError("A mark lies outside the patch.")
            answers = [*state.answers[:number], given, *state.answers[number + 1 :]]
            steps = [each for each in state.steps if each.patches <= number]
            first = max(number + 1, min(LEAST_ANSWERS, check.proposed))
            for patches in range(first, len(answers) + 1):
                found = check.result(list(map(_answer, answers[:patches])))
                steps.append(
                    Step(patches=patches, count=found.count, low=found.low, high=found.high)
                )
            self._save(state.model_copy(update={"answers": answers, "steps": steps}))

    def more(self, key: str) -> None:
        with self._lock:
            state, check = self._current(key), self._kept(key)
            if len(state.answers) == check.proposed:
                self._save(state, check.more())

    def result(self, key: str) -> SpotResult:
        if not (state := self._current(key)).steps:
            raise InputError(f"Count {LEAST_ANSWERS} patches first.")
        return self.check(key).result(list(map(_answer, state.answers)))

    def finished(self, files: Collection[str]) -> list[SpotCheckState]:
        """Those that have a result which holds, and are of none but these files."""
        own = (x for x in self.listed() if x.steps and all(key in files for key in x.files))
        return list(filter(self.is_current, own))

    def remove(self, unwanted: Callable[[SpotCheckState], object]) -> None:
        with self._lock:
            gone = [each.id for each in self.listed() if unwanted(each)]
            self._states = {key: x for key, x in self._states.items() if key not in gone}
            self._write(dict.fromkeys(gone))

    def _current(self, key: str) -> SpotCheckState:
        if not self.is_current(state := self.get(key)):
            raise Outdated("The pictures of this spot check have changed. Start another.")
        return state

    def _kept(self, key: str) -> SpotCheck:
        return SpotCheck.from_dict(self._store.note(self.get(key).id))

    def _estimate(self, file: FileState) -> Estimate:
        if file.is_video:
            raise InputError(f"{file.title} is a video. Spot-check its total, if it pans.")
        with self._catalogue.lock:
            if not (file := self._catalogue.get(file.id)).rows:
                raise InputError(file.error or f"{file.title} is not counted yet. Count it first.")
            estimate = self._results.estimate(file, 0)
        return replace(estimate, path=str(self._catalogue.path(file)))

    def _basis(self, files: Sequence[FileState], total: str | None) -> list[object]:
        return [
            [
                _fingerprint(self._home.path(each.name), each.stamp),
                "" if total else repr(self._drawings.exclusions(each)),
            ]
            for each in files
        ]

    def _save(self, state: SpotCheckState, check: SpotCheck | None = None) -> None:
        self._states = self._states | {state.id: state}
        self._write({state.id: check.to_dict()} if check else {})

    def _write(self, notes: dict[str, object]) -> None:
        states = [each.model_dump(mode="json") for each in self._states.values()]
        with self._store.transaction():
            for name, note in (notes | {_NOTE: states}).items():
                self._store.set_note(name, note)
        self._catalogue.changed()


@lru_cache(maxsize=50_000)
def _fingerprint(path: Path, stamp: str) -> str:
    return fingerprint(path)


def _unchanged(total: Total) -> Total:
    for source in total.sources:
        if checksum(Path(source.path)) != source.sha256:
            raise Outdated(f"{source.path} has changed since this total was made. Make it again.")
    return total


def _answer(given: Given) -> Answer:
    return given if isinstance(given, str) else Label.of_points([Point(*each) for each in given])


def _with_paths(check: SpotCheck, change: Callable[[str], str]) -> SpotCheck:
    paths = {path: change(path) for each in check.draws if (path := each.patch.path)}
    draws = (
        replace(each, patch=replace(each.patch, path=paths[each.patch.path or ""]))
        for each in check.draws
    )
    return replace(check, draws=tuple(draws))


def patch_outline(patch: Patch) -> dict[str, Any]:
    """The part of the whole picture that is `shown`, and the `rings` round what is to count."""
    x, y, width, height = patch.box
    shape = shapely.from_wkt(patch.outline) or shapely.box(x, y, x + width, y + height)
    rings = shapely.get_rings(shapely.get_parts(shape))
    return {"shown": patch.shown, "rings": [shapely.get_coordinates(x).tolist() for x in rings]}
