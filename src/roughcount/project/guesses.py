"""The label table that the page fills. People may have it open in a spreadsheet meanwhile."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roughcount.core.labels import Label, LabelledPhoto, Point
from roughcount.errors import InputError, RoughcountError
from roughcount.inputs.tables.editor import LabelEditor
from roughcount.inputs.typed_counts import format_number, parse_count
from roughcount.project.catalogue import Catalogue
from roughcount.project.errors import Outdated
from roughcount.project.file_state import FileState, id_of, stamp_of

_JOURNAL = "guesses"


@dataclass(frozen=True)
class GuessTable:
    """The table as it is on disk. Photos go by the id of their file."""

    usable: list[LabelledPhoto] = field(default_factory=list)
    labels: dict[str, list[Label]] = field(default_factory=dict)
    """Those that are about a whole photo."""
    bad_rows: list[dict[str, Any]] = field(default_factory=list)
    unreadable: frozenset[str] = frozenset()
    """The photos that such rows name."""
    error: str | None = None
    """Why none of it can be read."""

    def guess(self, key: str) -> str | None:
        """The photo's last guess, or else its exact count, as it could be typed."""
        labels = sorted(self.labels.get(key, ()), key=lambda label: not label.exact)
        return as_typed(labels[-1]) if labels else None


class Guesses:
    """The file is the truth. A journal of what was done here shows what has been undone since.

    A spreadsheet that was open all along saves the table as it once was, with no sign of that.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._home = catalogue, catalogue.home
        self._lock = threading.RLock()
        self._journal: dict[str, dict[str, Any]] = catalogue.store.note(_JOURNAL) or {}
        self._read: tuple[object, GuessTable] | None = None

    def table(self) -> GuessTable:
        with self._lock:
            self.follow_checks()
            stamp = None
            with suppress(OSError):
                stamp = stamp_of(self._home.table)
            photos = hash(tuple((each.id, each.stamp) for each in self._catalogue.listed()))
            if self._read is None or self._read[0] != (stamp, photos):
                self._read = (stamp, photos), self._load()
            return self._read[1]

    def is_open_elsewhere(self) -> bool:
        """LibreOffice and Excel leave these files beside one that they have open."""
        table = self._home.table
        marks = f".~lock.{table.name}#", f"~${table.name}"
        return any(table.with_name(each).exists() for each in marks)

    def put(self, file: FileState, label: Label) -> None:
        """If the table cannot be written, the label waits among the `missing` ones."""
        path, key = self._path(file.name), _key(file.id, label.exact)
        with self._lock:
            table, earlier = self.table(), self._journal.get(key, {})
            now = _alike(table, file.id, label.exact)
            typed = {"name": file.name, "low": label.low, "high": label.high, "exact": label.exact}
            typed["replaced"] = [*earlier.get("replaced", ()), *now][-20:]
            if label.exact:  # An exact count of the user's own is there again after the check.
                typed["own"] = earlier.get("own") if "low" in earlier else next(reversed(now), None)
            self._note({key: typed})
            self._edit(lambda editor: editor.put(path, label))

    def put_regions(self, photos: Iterable[LabelledPhoto]) -> int:
        """Counts of rectangles, which the journal does not follow. Gives how many."""
        labels = [(self._path(self._home.name_of(x.path)), y) for x in photos for y in x.labels]

        def put(editor: LabelEditor) -> None:
            for path, label in labels:
                editor.put(path, label)

        self._edit(put)
        return len(labels)

    def remove(self, file: FileState, exact: bool) -> None:
        """The photo's guesses, or else its exact counts."""
        path = self._path(file.name)
        with self._lock:
            removed = _alike(self.table(), file.id, exact)
            self._edit(lambda editor: editor.remove(path, not exact, exact))
            self._note({_key(file.id, exact): _removal(file.name, exact, removed)})

    def follow_checks(self) -> None:
        """Take back the exact label of each photo that is no longer checked, however that came."""
        with self._lock, suppress(RoughcountError):  # A locked table is tried again next time.
            for typed in list(self._journal.values()):
                if typed["exact"] and not self._catalogue.is_checked(id_of(typed["name"])):
                    self.withdraw(typed["name"])

    def withdraw(self, name: str) -> None:
        """Take back the exact label that a check gave, unless someone has changed it since."""
        key, path = _key(id_of(name), exact=True), self._path(name)
        with self._lock:
            if "low" not in (typed := self._journal.get(key, {})):
                return
            given, own = as_typed(_label(typed)), typed.get("own")

            def take_back(editor: LabelEditor) -> None:
                if given in [as_typed(x) for x in editor.whole_labels(path).values() if x.exact]:
                    if own:
                        editor.put(path, Label(*parse_count(own), exact=True))
                    else:
                        editor.remove(path, False, True)

            self._edit(take_back)
            self._note({key: _removal(name, True, [] if given == own else [given])})

    def remove_photos(self, files: Iterable[FileState]) -> None:
        """For photos that are about to be deleted. Rows that stay are shown as bad ones."""
        files = list(files)

        def remove(editor: LabelEditor) -> None:
            for file in files:
                editor.remove_photo(self._path(file.name))

        with self._lock:
            with suppress(RoughcountError):
                self._edit(remove)
            self._note({_key(file.id, exact): None for file in files for exact in (False, True)})

    def remove_row(self, number: int, cells: list[str]) -> None:
        def remove(editor: LabelEditor) -> None:
            if editor.rows.pop(number, None) != cells:
                raise Outdated("The table has changed since. Look at its rows again.")

        self._edit(remove)

    def missing(self) -> list[tuple[FileState, Label]]:
        """What was typed here, where the table has nothing, or again what it had before."""
        found = []
        with self._lock:
            table = self.table()
            for typed in (each for each in self._journal.values() if "low" in each):
                file, label = self._catalogue.find(id_of(typed["name"])), _label(typed)
                # A row that cannot be read is listed as such.
                if file is None or file.id in table.unreadable:
                    continue
                now = _alike(table, file.id, label.exact)
                # Someone who has marked the row as exact has kept it.
                kept = as_typed(label) in now + _alike(table, file.id, exact=True)
                if not kept and (not now or now[-1] in typed["replaced"]):
                    found.append((file, label))
        return found

    def returned(self) -> list[tuple[FileState, Label]]:
        """What was removed here, and is in the table again."""
        with self._lock:
            labels = self.table().labels
            return [
                (file, label)
                for typed in self._journal.values()
                if "removed" in typed and (file := self._catalogue.find(id_of(typed["name"])))
                for label in labels.get(file.id, ())
                if label.exact == typed["exact"] and as_typed(label) in typed["removed"]
            ]

    def restore(self) -> None:
        """Write the missing labels, and remove those that have returned."""
        with self._lock:
            missing, returned = self.missing(), self.returned()

            def redo(editor: LabelEditor) -> None:
                for file, label in missing:
                    editor.put(self._path(file.name), label_of(file) if label.exact else label)
                for file, label in returned:
                    editor.remove(self._path(file.name), not label.exact, label.exact)

            self._edit(redo)

    def give_up(self) -> None:
        """The table is as it should be."""
        with self._lock:
            undone = [*self.missing(), *self.returned()]
            self._note({_key(file.id, label.exact): None for file, label in undone})

    def _edit(self, change: Callable[[LabelEditor], None]) -> None:
        with self._lock:
            editor = LabelEditor(self._home.table)
            before = {number: list(cells) for number, cells in editor.rows.items()}
            change(editor)
            try:
                if editor.rows != before:
                    editor.save()
            except OSError as error:
                raise InputError(
                    f"{self._home.table.name} cannot be written: {str(error.strerror).lower()}. "
                    "If it is open in another program, close it there."
                ) from error
            self._read = None

    def _note(self, changes: dict[str, Any]) -> None:
        journal = {key: typed for key, typed in (self._journal | changes).items() if typed}
        with self._catalogue.store.transaction():
            self._catalogue.store.set_note(_JOURNAL, journal)
        self._journal = journal

    def _load(self) -> GuessTable:
        try:
            editor = LabelEditor(self._home.table)
            usable, problems = editor.check()
        except InputError as error:
            return GuessTable(error=str(error))
        labels = {
            file.id: whole
            for photo in usable
            if (file := self._file_at(photo.path))
            and (whole := list(editor.whole_labels(photo.path).values()))
        }
        bad_rows = [
            {"row": row, "cells": editor.rows[row], "problem": self._home.relative(problem)}
            for row, problem in sorted(problems.items())
        ]
        listed = self._catalogue.listed() if problems else []
        unreadable = frozenset(
            x.id for x in listed if editor.has_unreadable_row(self._path(x.name))
        )
        return GuessTable(usable, labels, bad_rows, unreadable)

    def _file_at(self, path: Path) -> FileState | None:
        is_inside = any(map(path.is_relative_to, self._home.roots))
        return self._catalogue.find(id_of(self._home.name_of(path))) if is_inside else None

    def _path(self, name: str) -> Path:
        """As a table's reader finds it."""
        path = self._home.path(name)
        return path.parent.resolve() / path.name


def as_typed(label: Label) -> str:
    return "-".join(dict.fromkeys(map(format_number, (label.low, label.high))))


def label_of(file: FileState) -> Label:
    """Of a checked photo."""
    return Label.of_points([Point(x, y) for x, y in file.marks.points] if file.marks else [])


def _label(typed: dict[str, Any]) -> Label:
    return Label(typed["low"], typed["high"], exact=typed["exact"])


def _removal(name: str, exact: bool, removed: list[str]) -> dict[str, Any] | None:
    return {"name": name, "exact": exact, "removed": removed} if removed else None


def _alike(table: GuessTable, key: str, exact: bool) -> list[str]:
    return [as_typed(each) for each in table.labels.get(key, ()) if each.exact == exact]


def _key(file_id: str, exact: bool) -> str:
    return f"{file_id} {'exact' if exact else 'guess'}"
