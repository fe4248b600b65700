"""The project's files and what is kept about each. Every change goes to the store at once."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from roughcount.core.estimate import Estimate
from roughcount.counting.card import fingerprint
from roughcount.inputs.discovery import Kind, discover, natural_key
from roughcount.outputs.heatmaps import DENSITY_MARK, MARK
from roughcount.pipeline.store import Store
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState, id_of, new_file, stamp_of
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
        """Held to change files, or to read several as of one moment. A change notifies it."""
        self.disk = threading.RLock()
        """Held, before `lock`, to add, delete or look for files."""
        self.revision = time.time_ns() // 1_000_000
        # A source with an empty state only holds estimates.
        kept = (FileState(**state) for state in store.states().values() if state)
        self._files = {each.id: each for each in kept}
        self._pending = {key for key, file in self._files.items() if file.is_pending}
        self._present = {key for key, file in self._files.items() if file.is_sent}
        self._order: list[str] | None = None
        self._next_scan = 0.0

    def find(self, key: str) -> FileState | None:
        return self._files.get(key) if key in self._present else None

    def get(self, key: str) -> FileState:
        if file := self.find(key):
            return file
        raise Missing("This file is no longer there.")

    def is_checked(self, key: str) -> bool:
        """Also of a file that is away for now."""
        return key in self._files and self._files[key].is_checked

    def named(self, name: str, kind: Kind) -> FileState:
        self.refresh()
        if not self.find(key := id_of(name)):
            self.scan()
        file = self.find(key)
        if file is None or file.kind is not kind or file.is_sent:
            raise Missing(f"The folder has no such {kind}.")
        return file

    def path(self, file: FileState) -> Path:
        path = self.home.path(file.name)
        if not self._is_inside(path):  # It has become a link since the last scan.
            raise Missing(f"{file.title} is no longer in the folder.")
        return path

    def listed(self) -> list[FileState]:
        """Uploads, and then the folder's own files."""
        with self.lock:
            if self._order is None:
                shown = [self._files[key] for key in self._present]
                shown.sort(key=lambda file: (not file.is_upload, natural_key(file.title)))
                self._order = [file.id for file in shown if not file.is_sent]
            return [self._files[key] for key in self._order]

    def kept(self) -> list[FileState]:
        """Also those that are not listed."""
        with self.lock:
            return list(self._files.values())

    def pending(self) -> list[FileState]:
        with self.lock:
            return [self._files[key] for key in self._pending & self._present]

    def changed(self) -> None:
        with self.lock:
            self.revision += 1
            self.lock.notify_all()

    def put(self, *files: FileState, latest: Estimate | None = None) -> None:
        """`latest` is the estimate of the last row of the one file."""
        with self.lock:
            with self.store.transaction():
                for file in files:
                    self.store.set_state(file.name, file.model_dump(mode="json"))
                    self._drop_estimates(self._files.get(file.id, file).sources - file.sources)
                    if latest and file.source:
                        self.store.set_state(file.source, {})
                    if latest:
                        self.store.add_estimate(file.source or file.name, file.rows - 1, latest)
            self.show(*files)

    def estimate(self, file: FileState, row: int) -> Estimate:
        return self.store.estimate(file.source or file.name, row)

    def show(self, *files: FileState) -> None:
        """Change files without the store, which may have failed."""
        with self.lock:
            for file in files:
                self._files[file.id] = file
                (self._pending.add if file.is_pending else self._pending.discard)(file.id)
            self.changed()

    def add(self, file: FileState) -> None:
        """A file that has just been put in its place."""
        with self.lock:
            self.put(file)
            self._present.add(file.id)
            self._order = None

    def forget(self, files: Iterable[FileState]) -> None:
        """The folder's own files are offered again as new. Copies are about to be deleted."""
        with self.lock, self.store.transaction():
            for file in files:
                self._drop_estimates(file.sources)
                self.store.forget(file.name)
                self._pending.discard(file.id)
                if file.is_copy or file.id not in self._present:
                    self._files.pop(file.id, None)
                    self._present.discard(file.id)
                    self._order = None
                else:
                    self._files[file.id] = file.as_new()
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
                    if key not in self._files:
                        self._files[key] = new_file(name, kind, stamp)
                    elif self._files[key].stamp != stamp:
                        self.put(self._replaced(self._files[key], stamp))
                present = {*found, *(key for key in self._present if self._files[key].is_sent)}
                if present != self._present:
                    self._present, self._order = present, None
                    self.changed()
            took = time.monotonic() - started
            self._next_scan = started + max(_RESCAN_SECONDS, took / _SCANNING_SHARE)

    def _drop_estimates(self, sources: Iterable[str]) -> None:
        for source in sources:
            # Up to release 0.4.0 a file's own source held them, and that also holds its state.
            is_own = id_of(source) in self._files
            (self.store.forget_estimates if is_own else self.store.forget)(source)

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

    def _replaced(self, file: FileState, stamp: str) -> FileState:
        """Copying a folder changes every stamp, so marks go only if the photo is another."""
        with suppress(OSError):
            if file.marks and file.marks.photo != fingerprint(self.path(file)):
                file = file.but(marks=None, edits=file.edits + 1)
            if file.examples and file.examples.photo != fingerprint(self.path(file)):
                file = file.but(examples=None, example_edits=file.example_edits + 1)
        file = file.but(stamp=stamp, size=file.size if file.marks else None)
        return file.outdated()


def is_result(path: Path) -> bool:
    """Whether `count` drew this file."""
    return path.stem.endswith((MARK, DENSITY_MARK))
