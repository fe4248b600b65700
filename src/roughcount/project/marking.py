"""The marks that someone has corrected, and the exact label that a checked count becomes."""

import threading

from roughcount.analysis.checking import Marks as Points
from roughcount.core.labels import Label
from roughcount.counting.card import fingerprint
from roughcount.errors import InputError
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.entry import Marks
from roughcount.project.errors import Outdated
from roughcount.project.guesses import Guesses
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
        """`None` goes back to the model's marks. `edits` is the entry's, as the user saw it.

        The marks are kept even if the label table then cannot be written.
        """
        entry = self._catalogue.get(key)
        if entry.is_video:
            raise InputError("Marks are checked on photos. Take frames of the video first.")
        (width, height), marks = self._pictures.size(entry), None
        if points is not None:
            if not all(0 <= x <= width and 0 <= y <= height for x, y in points):
                raise InputError("A mark lies outside the picture.")
            photo = entry.marks.photo if entry.marks else fingerprint(self._catalogue.path(entry))
            marks = Marks(points=tuple(points), checked=checked, photo=photo)
        with self._lock:
            with self._catalogue.lock:
                entry = self._catalogue.get(key)
                if entry.edits != edits:
                    raise Outdated(
                        "These marks were changed elsewhere. Here they are as they are now."
                    )
                self._catalogue.put(entry.but(marks=marks, edits=edits + 1, size=(width, height)))
                # A label is about the whole photo, and nobody has looked at what is left out.
                is_label = not self._drawings.exclusions(entry)
            if marks and marks.checked and is_label:
                self._guesses.put(entry, Label(len(marks.points), len(marks.points), exact=True))
            elif entry.is_checked:
                self._guesses.remove(entry, guesses=False, exact=True)
