"""Counting something else: a photo's examples, what they find, and the model that they make."""

import threading
from dataclasses import dataclass
from functools import cached_property, partial

from roughcount.core.estimate import Estimate
from roughcount.counting.card import fingerprint
from roughcount.counting.folder import BUNDLED_NAME
from roughcount.counting.model import Model
from roughcount.errors import InputError
from roughcount.learning.things.exemplars import Exemplar
from roughcount.learning.things.predictor import ExemplarPredictor
from roughcount.project.catalogue import Catalogue
from roughcount.project.errors import Outdated
from roughcount.project.file_state import Examples, FileState
from roughcount.project.models import Models
from roughcount.project.tasks import Cancelled, Task, TaskRunner, explained

_TASK = "finding things"
# A refit is mostly over by then, and the answer to a tap then holds its result.
_PATIENCE_SECONDS = 1.5


@dataclass(frozen=True)
class Found:
    """What the `examples` find in the file of this `key`, or why they cannot."""

    key: str
    examples: Examples
    estimate: Estimate | None = None
    error: str | None = None


class Things:
    """One photo at a time is held encoded, so that a correction only needs a refit."""

    def __init__(self, catalogue: Catalogue, tasks: TaskRunner, models: Models) -> None:
        self._catalogue, self._tasks, self._models = catalogue, tasks, models
        self._lock = threading.Lock()
        self._encoded: tuple[tuple[str, str], ExemplarPredictor] | None = None
        self._found: Found | None = None

    def set(self, key: str, examples: Examples, edits: int) -> None:
        """`edits` is the file's `example_edits`, as the user saw it."""
        if (file := self._catalogue.get(key)).is_video:
            raise InputError("Examples are drawn on photos. Take frames of the video first.")
        photo = file.examples.photo if file.examples else fingerprint(self._catalogue.path(file))
        with self._catalogue.lock:
            if (file := self._catalogue.get(key)).example_edits != edits:
                raise Outdated("These examples were changed elsewhere. Here they are as they are.")
            examples = examples.model_copy(update={"photo": photo})
            self._catalogue.put(file := file.but(examples=examples, example_edits=edits + 1))
        self.found(file)
        self._tasks.wait(_TASK, _PATIENCE_SECONDS)

    def found(self, file: FileState) -> Found | None:
        """The latest result for the photo. If that is of earlier examples, a refit is started."""
        if not file.examples or not file.examples.has_box:
            return None
        found = self._found if self._found and self._found.key == file.id else None
        if not found or found.examples != file.examples:
            self._tasks.start(_TASK, partial(self._find, file, file.examples))
        return found

    def progress(self) -> Task | None:
        return self._tasks.find(_TASK)

    def estimate(self, file: FileState, task: Task | None = None) -> Estimate:
        with self._lock:
            found = self._found
            if found and found.estimate and (found.key, found.examples) == (file.id, file.examples):
                return found.estimate
            return self._predictor(file).predict(_exemplars(file), progress=task)

    def use(self, file: FileState) -> str:
        """Save the examples as a model, and count with that. Gives its name."""
        exemplars, names = _exemplars(file), file.examples.classes if file.examples else ()
        subject = names[0] if len(names) == 1 and names[0] else None
        with self._lock:
            folder = self._models.unused_path(" ".join(names))
            self._predictor(file).fit(exemplars).save(folder, subject=subject)
        self._models.switch(folder.name)
        return folder.name

    def forget(self) -> None:
        self._tasks.stop(_TASK)
        self._encoded = self._found = None

    @cached_property
    def _base(self) -> Model:
        is_open = self._models.name == BUNDLED_NAME
        return self._models.current if is_open else Model.open(BUNDLED_NAME)

    def _predictor(self, file: FileState) -> ExemplarPredictor:
        if not self._encoded or self._encoded[0] != (file.id, file.stamp):
            predictor = ExemplarPredictor(self._base, self._catalogue.path(file))
            self._encoded = (file.id, file.stamp), predictor
        return self._encoded[1]

    def _find(self, file: FileState, examples: Examples, task: Task) -> None:
        try:
            self._found = Found(file.id, examples, self.estimate(file, task))
        except Cancelled:
            raise
        except Exception as error:  # It would otherwise be tried again for ever.
            message = self._catalogue.home.relative(explained(error))
            self._found = Found(file.id, examples, error=message)


def _exemplars(file: FileState) -> list[Exemplar]:
    if not file.examples or not file.examples.has_box:
        raise InputError("Draw a box round one of the things first.")
    # The model's classes come in the order of their examples, and keep their colours so.
    names = file.examples.class_names
    return [
        Exemplar(*each.box, like=each.like, class_name=names[each.kind] if names else None)
        for each in sorted(file.examples.items, key=lambda each: each.kind)
    ]
