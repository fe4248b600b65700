"""The label table that the page fills. People may have it open in a spreadsheet meanwhile."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.errors import InputError, RoughcountError
from roughcount.inputs.tables.editor import LabelEditor
from roughcount.inputs.typed_counts import format_number
from roughcount.project.catalogue import Catalogue
from roughcount.project.entry import Entry, id_of, stamp_of
from roughcount.project.errors import Outdated

_JOURNAL = "guesses"


@dataclass(frozen=True)
class Table:
    """The table as it is on disk. Photos go by the id of their entry."""

    usable: list[LabelledPhoto] = field(default_factory=list)
    labels: dict[str, list[Label]] = field(default_factory=dict)
    """Those that are about a whole photo."""
    bad_rows: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    """Why none of it can be read."""

    def guess(self, key: str) -> str | None:
        """The photo's last guess, or else its exact count, as it could be typed."""
        labels = sorted(self.labels.get(key, ()), key=lambda label: not label.exact)
        return as_typed(labels[-1]) if labels else None


class Guesses:
    """The file is the truth. A journal of what was typed here shows what it has lost since.

    A spreadsheet that was open all along saves the table as it once was, with no sign of that.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._home = catalogue, catalogue.home
        self._lock = threading.RLock()
        self._journal: dict[str, dict[str, Any]] = catalogue.store.note(_JOURNAL) or {}
        self._read: tuple[object, Table] | None = None

    def table(self) -> Table:
        with self._lock:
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

    def put(self, entry: Entry, label: Label) -> None:
        """If the table cannot be written, the label waits among the `missing` ones."""
        path, key = self._path(entry), _key(entry, label.exact)
        with self._lock:
            earlier = self._journal.get(key, {"replaced": []})["replaced"]
            replaced = [*earlier, *_alike(self.table(), entry, label.exact)][-20:]
            typed = {"name": entry.name, "low": label.low, "high": label.high}
            self._note({key: typed | {"exact": label.exact, "replaced": replaced}})
            self._edit(lambda editor: editor.put(path, label))

    def remove(self, entry: Entry, guesses: bool, exact: bool) -> None:
        path = self._path(entry)
        with self._lock:
            self._edit(lambda editor: editor.remove(path, guesses, exact))
            kinds = [kind for kind, gone in ((False, guesses), (True, exact)) if gone]
            self._note({_key(entry, kind): None for kind in kinds})

    def remove_photos(self, entries: Iterable[Entry]) -> None:
        """For photos that are about to be deleted. Rows that stay are shown as bad ones."""
        entries = list(entries)

        def remove(editor: LabelEditor) -> None:
            for entry in entries:
                editor.remove_photo(self._path(entry))

        with self._lock:
            with suppress(RoughcountError):
                self._edit(remove)
            self._note({_key(entry, exact): None for entry in entries for exact in (False, True)})

    def remove_row(self, number: int, cells: list[str]) -> None:
        def remove(editor: LabelEditor) -> None:
            if editor.rows.pop(number, None) != cells:
                raise Outdated("The table has changed since. Look at its rows again.")

        self._edit(remove)

    def missing(self) -> list[tuple[Entry, Label]]:
        """What was typed here, where the table has nothing, or again what it had before."""
        found = []
        with self._lock:
            table = self.table()
            for typed in self._journal.values():
                label = Label(typed["low"], typed["high"], exact=typed["exact"])
                entry = self._catalogue.find(id_of(typed["name"]))
                if entry is None:
                    continue
                now = _alike(table, entry, label.exact)
                # Someone who has marked the row as exact has kept it.
                kept = as_typed(label) in now + _alike(table, entry, exact=True)
                if not kept and (not now or now[-1] in typed["replaced"]):
                    found.append((entry, label))
        return found

    def restore(self) -> None:
        with self._lock:
            missing = self.missing()

            def put_back(editor: LabelEditor) -> None:
                for entry, label in missing:
                    editor.put(self._path(entry), label)

            self._edit(put_back)

    def give_up(self) -> None:
        """The missing labels were removed on purpose."""
        with self._lock:
            self._note({_key(entry, label.exact): None for entry, label in self.missing()})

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

    def _load(self) -> Table:
        try:
            editor = LabelEditor(self._home.table)
            usable, problems = editor.check()
        except InputError as error:
            return Table(error=str(error))
        labels = {
            entry.id: whole
            for photo in usable
            if (entry := self._entry_at(photo.path))
            and (whole := list(editor.whole_labels(photo.path).values()))
        }
        bad_rows = [
            {"row": row, "cells": editor.rows[row], "problem": self._home.relative(problem)}
            for row, problem in sorted(problems.items())
        ]
        return Table(usable, labels, bad_rows)

    def _entry_at(self, path: Path) -> Entry | None:
        names = [path.relative_to(x).as_posix() for x in self._home.roots if path.is_relative_to(x)]
        return self._catalogue.find(id_of(names[-1])) if names else None

    def _path(self, entry: Entry) -> Path:
        """As a table's reader finds it."""
        path = self._home.path(entry.name)
        return path.parent.resolve() / path.name


def as_typed(label: Label) -> str:
    return "-".join(dict.fromkeys(map(format_number, (label.low, label.high))))


def _alike(table: Table, entry: Entry, exact: bool) -> list[str]:
    return [as_typed(each) for each in table.labels.get(entry.id, ()) if each.exact == exact]


def _key(entry: Entry, exact: bool) -> str:
    return f"{entry.id} {'exact' if exact else 'guess'}"
