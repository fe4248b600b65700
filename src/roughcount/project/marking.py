"""The marks that someone has corrected, and the exact label that a checked count becomes."""

import threading

from roughcount.analysis.checking import Marks as Points
from roughcount.counting.card import fingerprint
from roughcount.errors import InputError
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.errors import Outdated
from roughcount.project.file_state import Marks
from roughcount.project.guesses import Guesses, label_of
from roughcount.project.pictures import Pictures

MOST_MARKS = 10_000


class Marking:
    def __init__(
        self, catalogue: Catalogue, drawings: Drawings, pictures: Pictures, guesses: Guesses
    ) -> None:
        self._catalogue, self._drawings = catalogue, drawings
        self._pictures, self._guesses = pictures, guesses
        self._lock = threading.Lock()

    def set(self, key: str, points: Points | None, checked: bool, edits: int) -> None:
        """`None` goes back to the model's marks. `edits` is the file's, as the user saw it.

        The marks are kept even if the label table then cannot be written.
        """
        file = self._catalogue.get(key)
        if file.is_video:
            raise InputError("Marks are checked on photos. Take frames of the video first.")
        (width, height), marks = self._pictures.size(file), None
        if points is not None:
            if not all(0 <= x <= width and 0 <= y <= height for x, y in points):
                raise InputError("A mark lies outside the picture.")
            photo = file.marks.photo if file.marks else fingerprint(self._catalogue.path(file))
            marks = Marks(points=tuple(points), checked=checked, photo=photo)
        with self._lock:
            with self._catalogue.lock:
                file = self._catalogue.get(key)
                if file.edits != edits:
                    raise Outdated(
                        "These marks were changed elsewhere. Here they are as they are now."
                    )
                file = file.but(marks=marks, edits=edits + 1, size=(width, height))
                self._catalogue.put(file)
                # A label is about the whole photo, and nobody has looked at what is left out.
                is_label = not self._drawings.exclusions(file)
            if file.is_checked and is_label:
                self._guesses.put(file, label_of(file))
            else:
                self._guesses.withdraw(file.name)
