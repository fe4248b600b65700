"""The project's files and what is kept about each. Every change goes to the store at once."""

import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from roughcount.core.estimate import Estimate
from roughcount.counting.card import fingerprint
from roughcount.inputs.discovery import Kind, discover, natural_key
from roughcount.outputs.heatmaps import DENSITY_MARK, MARK
from roughcount.pipeline.store import Store
from roughcount.project.entry import Entry, id_of, new_entry, stamp_of
from roughcount.project.errors import Missing
from roughcount.project.home import Home

MOST_FILES = 50_000
_RESCAN_SECONDS = 2.0
# However large the folder, looking through it takes no more than this share of the time.
_SCANNING_SHARE = 0.05


class Catalogue:
    """What is kept about a file that has gone is hidden, and is there again when the file is."""

    def __init__(self, home: Home, store: Store) -> None:
        self.home, self.store = home, store
        self.lock = threading.Condition()
        """Held to change entries, or to read several as of one moment. A change notifies it."""
        self.disk = threading.RLock()
        """Held, before `lock`, to add, delete or look for files."""
        self.revision = time.time_ns() // 1_000_000
        self._entries = {(each := Entry(**state)).id: each for state in store.states().values()}
        self._pending = {key for key, entry in self._entries.items() if entry.is_pending}
        self._present = {key for key, entry in self._entries.items() if entry.is_sent}
        self._order: list[str] | None = None
        self._next_scan = 0.0

    def find(self, key: str) -> Entry | None:
        return self._entries.get(key) if key in self._present else None

    def get(self, key: str) -> Entry:
        if entry := self.find(key):
            return entry
        raise Missing("This file is no longer there.")

    def named(self, name: str, kind: Kind) -> Entry:
        self.refresh()
        if not self.find(key := id_of(name)):
            self.scan()
        entry = self.find(key)
        if entry is None or entry.kind is not kind or entry.is_sent:
            raise Missing(f"The folder has no such {kind}.")
        return entry

    def path(self, entry: Entry) -> Path:
        path = self.home.path(entry.name)
        if not self._is_inside(path):  # It has become a link since the last scan.
            raise Missing(f"{entry.title} is no longer in the folder.")
        return path

    def listed(self) -> list[Entry]:
        """Uploads, and then the folder's own files."""
        with self.lock:
            if self._order is None:
                shown = [self._entries[key] for key in self._present]
                shown.sort(key=lambda entry: (not entry.is_upload, natural_key(entry.title)))
                self._order = [entry.id for entry in shown if not entry.is_sent]
            return [self._entries[key] for key in self._order]

    def kept(self) -> list[Entry]:
        """Also those that are not listed."""
        with self.lock:
            return list(self._entries.values())

    def pending(self) -> list[Entry]:
        with self.lock:
            return [self._entries[key] for key in self._pending & self._present]

    def changed(self) -> None:
        with self.lock:
            self.revision += 1
            self.lock.notify_all()

    def put(self, *entries: Entry, latest: Estimate | None = None) -> None:
        """`latest` is the estimate of the last row of the one entry."""
        with self.lock:
            with self.store.transaction():
                for entry in entries:
                    self.store.set_state(entry.name, entry.model_dump(mode="json"))
                    if not entry.rows:
                        self.store.forget_estimates(entry.name)
                    elif latest:
                        self.store.add_estimate(entry.name, entry.rows - 1, latest)
            self.show(*entries)

    def show(self, *entries: Entry) -> None:
        """Change entries without the store, which may have failed."""
        with self.lock:
            for entry in entries:
                self._entries[entry.id] = entry
                (self._pending.add if entry.is_pending else self._pending.discard)(entry.id)
            self.changed()

    def add(self, entry: Entry) -> None:
        """A file that has just been put in its place."""
        with self.lock:
            self.put(entry)
            self._present.add(entry.id)
            self._order = None

    def forget(self, entries: Iterable[Entry]) -> None:
        """The folder's own files are offered again as new. The others are about to be deleted."""
        with self.lock, self.store.transaction():
            for entry in entries:
                self.store.forget(entry.name)
                self._pending.discard(entry.id)
                if entry.is_upload or entry.is_sent or entry.id not in self._present:
                    self._entries.pop(entry.id, None)
                    self._present.discard(entry.id)
                    self._order = None
                else:
                    self._entries[entry.id] = entry.as_new()
            self.changed()

    def refresh(self) -> None:
        """Scan, unless that was done a moment ago or is being done."""
        if time.monotonic() >= self._next_scan and self.disk.acquire(blocking=False):
            try:
                self.scan()
            finally:
                self.disk.release()

    def scan(self) -> None:
        with self.disk:
            started = time.monotonic()
            found = {id_of(each[0]): each for each in islice(self._on_disk(), MOST_FILES)}
            with self.lock:
                for key, (name, kind, stamp) in found.items():
                    if key not in self._entries:
                        self._entries[key] = new_entry(name, kind, stamp)
                    elif self._entries[key].stamp != stamp:
                        self.put(self._replaced(self._entries[key], stamp))
                present = {*found, *(key for key in self._present if self._entries[key].is_sent)}
                if present != self._present:
                    self._present, self._order = present, None
                    self.changed()
            took = time.monotonic() - started
            self._next_scan = started + max(_RESCAN_SECONDS, took / _SCANNING_SHARE)

    def _on_disk(self) -> Iterator[tuple[str, Kind, str]]:
        for root in self.home.roots:
            for item in discover([root]):
                path = Path(item.path)
                # A name that is not text cannot go into a label table.
                is_text = not any(
                    "\ud800" <= each <= "\udfff" for each in item.path[len(str(root)) :]
                )
                wanted = item.kind is not Kind.UNREADABLE and is_text
                if wanted and not is_result(path) and self._is_inside(path):
                    with suppress(OSError):
                        yield path.relative_to(root).as_posix(), item.kind, stamp_of(path)

    def _is_inside(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self.home.roots))

    def _replaced(self, entry: Entry, stamp: str) -> Entry:
        """Copying a folder changes every stamp, so marks go only if the photo is another."""
        with suppress(OSError):
            if entry.marks and entry.marks.photo != fingerprint(self.path(entry)):
                entry = entry.but(marks=None, edits=entry.edits + 1)
        entry = entry.but(stamp=stamp, size=entry.size if entry.marks else None)
        return entry if entry.state == "offered" else afresh(entry)


def afresh(entry: Entry, **changes: Any) -> Entry:
    """The entry without its counts, waiting for new ones."""
    return entry.but(state="waiting", run=uuid.uuid4().hex[:8], rows=0, error=None, **changes)


def is_result(path: Path) -> bool:
    """Whether `count` drew this file."""
    return path.stem.endswith((MARK, DENSITY_MARK))
