"""Writing to the store in the background, so that no alarm depends on a disk."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from roughcount.errors import InputError
from roughcount.pipeline.history import HEARTBEAT, watched_cameras
from roughcount.pipeline.store import Store, Unavailable
from roughcount.progress import Progress

MOST_WAITING_ROWS = 20_000
RETRY_SECONDS = 2.0
_LOCK_SECONDS = 1.0
_CHANGES_AT_ONCE = 500
_HEARTBEAT_SECONDS = 10.0
_TIDY_SECONDS = 600

Change = Callable[[Store], None]


@dataclass
class Past:
    """What earlier runs left for this one."""

    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    undelivered: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    last_event: int | None = None
    """Its id, if the store could be read."""


def recall(path: Path, channels: list[str]) -> Past:
    """Makes the store if there is none. A file that is no store, or is damaged, is an error."""
    for read_only in (True, False):
        try:
            with Store(path, read_only=read_only, wait=_LOCK_SECONDS) as store:
                waiting = {channel: store.undelivered(channel) for channel in channels}
                last = max((event["id"] for event in store.events()), default=0)
                return Past(store.states(), waiting, last)
        except InputError as error:
            if not read_only and not (isinstance(error, Unavailable) and path.is_file()):
                raise
    return Past()


class Keeper(threading.Thread):
    """Use it in a `with` block. While the store fails, changes wait here in their order."""

    def __init__(self, path: Path, keep_days: float | None, progress: Progress) -> None:
        super().__init__(daemon=True)
        self._path, self._keep_days, self._progress = path, keep_days, progress
        self._cameras: set[str] = set()
        self._store: Store | None = None
        self._changes: deque[tuple[Change, int]] = deque()
        self._changed = threading.Condition()
        self._ending = self._adopted = False
        self._next_beat = self._next_tidy = -math.inf
        self.fault: str | None = None
        """Why the store cannot be written just now."""
        self.waiting_rows = self.lost_rows = self._lost_now = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._ending = True
            self._changed.notify_all()
        self.join()

    def put(self, change: Change, rows: int = 0, expendable: bool = False) -> None:
        """`rows` is how many it keeps. If too many wait, an `expendable` one is lost."""
        with self._changed:
            if expendable and self.waiting_rows >= MOST_WAITING_ROWS:
                if not self._lost_now:
                    self._progress.warn("Too many rows wait for the store. Only events are kept.")
                self.lost_rows, self._lost_now = self.lost_rows + rows, self._lost_now + rows
                return
            self._changes.append((change, rows))
            self.waiting_rows += rows
            self._changed.notify_all()

    def begun(self, camera: str) -> None:
        """Its first row was put. Until that is written, it stands as the last run left it."""

        def announce(_: Store) -> None:
            self._cameras.add(camera)
            self._next_beat = -math.inf

        self.put(announce)

    def settle(self) -> None:
        """Give what was put a moment to be written, unless the store is failing."""
        with self._changed:
            self._changed.wait_for(lambda: self.fault or not self._changes, 2 * _LOCK_SECONDS)

    def run(self) -> None:
        while not self._ending:
            self._attempt(self._work)
            with self._changed:
                busy = self._next_tidy < time.monotonic() and not self.fault
                pause = RETRY_SECONDS if self.fault else 0 if busy else _HEARTBEAT_SECONDS
                self._changed.wait_for(
                    lambda: self._ending or (self._changes and not self.fault), pause
                )
        self._attempt(self._finish)
        if self._changes:
            lost = self.waiting_rows + self._lost_now
            self._progress.warn(f"The store did not take the last {lost:,} rows, which are lost.")
        self._close()

    def _attempt(self, work: Callable[[Store], None]) -> None:
        try:
            if not self._path.exists():  # What is written to a deleted file is lost.
                self._close()
            self._store = self._store or self._open()
            work(self._store)
        except Exception as error:  # Whatever is wrong with the file, the alarms go on.
            self._close()
            if not self.fault:
                self._progress.warn(
                    f"{error} Alarms go on. Up to {MOST_WAITING_ROWS:,} rows wait in memory, and "
                    "are lost if this run ends first."
                )
            with self._changed:
                self.fault = str(error)
                self._changed.notify_all()
            return
        if self.fault:
            lost = f" {self._lost_now:,} rows were lost." if self._lost_now else ""
            self._progress.note(f"The store {self._path} is being written again.{lost}")
        self.fault, self._lost_now = None, 0

    def _open(self) -> Store:
        self._store = store = Store(self._path, wait=_LOCK_SECONDS)
        if not self._adopted:
            with store.transaction():
                for history in watched_cameras(store).values():
                    history.adopt()
        self._adopted = True
        return store

    def _close(self) -> None:
        store, self._store = self._store, None
        if store:
            with suppress(InputError):
                store.close()

    def _work(self, store: Store) -> None:
        self._write(store)
        if (now := time.monotonic()) >= self._next_beat:
            self._beat(store, stopped=False)
            self._next_beat = now + _HEARTBEAT_SECONDS
        if now >= self._next_tidy:
            self._next_tidy = now + _TIDY_SECONDS
            if self._tidy(store):
                self._next_tidy = now

    def _finish(self, store: Store) -> None:
        self._write(store)
        self._beat(store, stopped=True)
        self._tidy(store)

    def _beat(self, store: Store, stopped: bool) -> None:
        beat = {"time": time.time(), "cameras": sorted(self._cameras), "stopped": stopped}
        with store.transaction():
            store.set_note(HEARTBEAT, beat)

    def _write(self, store: Store) -> None:
        while self._changes:
            with self._changed:
                changes = list(islice(self._changes, _CHANGES_AT_ONCE))
            with store.transaction():
                for change, _ in changes:
                    change(store)
            with self._changed:
                self.waiting_rows -= sum(self._changes.popleft()[1] for _ in changes)
                self._changed.notify_all()

    def _tidy(self, store: Store) -> bool:
        """A batch of adding up and thinning for each camera. True if more is left."""
        more = False
        for history in watched_cameras(store).values():
            with store.transaction():
                behind = history.roll_up()
                if self._keep_days is not None and not behind:
                    behind = history.thin(time.time() - 86_400 * self._keep_days)
            more |= behind
            self._write(store)
        return more
