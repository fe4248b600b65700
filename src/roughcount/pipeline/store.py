"""The store: one SQLite file for what must outlive a process.

A source is a file that was counted or a camera that is watched. It has a state, and records
or whole estimates. A note is whatever belongs to no source.
"""

import json
import math
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.pipeline.packing import packed, unpacked

_APPLICATION_ID = int.from_bytes(b"rcnt")
_BUSY_SECONDS = 60
# The version of a file is the number of these that it has had. Add to them, and change none.
_MIGRATIONS = [
    """
    CREATE TABLE sources (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, state TEXT);
    CREATE TABLE records (
        id INTEGER PRIMARY KEY,
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        unix_time REAL,
        record TEXT NOT NULL
    );
    CREATE INDEX records_in_order ON records (source, unix_time);
    """,
    """
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        unix_time REAL NOT NULL,
        event TEXT NOT NULL
    );
    CREATE TABLE channels (name TEXT PRIMARY KEY, delivered INTEGER NOT NULL);
    CREATE TABLE quarters (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        unix_time INTEGER NOT NULL,
        quarter TEXT NOT NULL,
        PRIMARY KEY (source, unix_time)
    );
    """,
    """
    CREATE TABLE estimates (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        number INTEGER NOT NULL,
        estimate BLOB NOT NULL,
        PRIMARY KEY (source, number)
    );
    CREATE TABLE notes (name TEXT PRIMARY KEY, note TEXT NOT NULL);
    """,
]
_SOURCE = "(SELECT id FROM sources WHERE name = ?)"


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class Store:
    """Use it in a `with` block. Threads may share it, and other processes may read meanwhile."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.path, self._read_only, self._lock = path, read_only, threading.RLock()
        address = f"{path.resolve().as_uri()}?mode={'ro' if read_only else 'rwc'}"
        with self._explained():
            self._database = sqlite3.connect(
                address, timeout=_BUSY_SECONDS, uri=True, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._database.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._database.rollback()
            if not self._read_only:
                # At rest it is one file, which can be copied, or read from a read-only folder.
                self._database.execute("PRAGMA busy_timeout = 0")
                with suppress(sqlite3.OperationalError):
                    self._database.execute("PRAGMA journal_mode = DELETE")
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All the changes inside it are kept, or none."""
        with self._lock, self._explained(), self._database:
            yield

    def states(self) -> dict[str, dict[str, Any]]:
        rows = self._all("SELECT name, state FROM sources WHERE state NOT NULL ORDER BY id")
        return {name: json.loads(state) for name, state in rows}

    def set_state(self, source: str, state: dict[str, Any]) -> None:
        """A source exists from its first state."""
        self._all(
            "INSERT INTO sources (name, state) VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET state = excluded.state",
            source,
            _json(state),
        )

    def forget(self, source: str) -> None:
        self._all("DELETE FROM sources WHERE name = ?", source)

    def add(self, source: str, record: Record, unix_time: float | None = None) -> None:
        self._all(
            f"INSERT INTO records (source, unix_time, record) VALUES ({_SOURCE}, ?, ?)",
            source,
            unix_time,
            _json(record),
        )

    def records(self, source: str, since: float = -math.inf) -> Iterator[Record]:
        """In order, beginning with the last one before the Unix time `since`."""
        own = f"FROM records WHERE source = {_SOURCE}"
        [[first]] = self._all(f"SELECT max(unix_time) {own} AND unix_time < ?", source, since)
        later, values = ("", [source]) if first is None else ("AND unix_time >= ?", [source, first])
        query = f"SELECT record {own} {later} ORDER BY unix_time, id"
        with self._explained():
            yield from (json.loads(text) for [text] in self._database.execute(query, values))

    def add_estimate(self, source: str, number: int, estimate: Estimate) -> None:
        query = f"INSERT OR REPLACE INTO estimates VALUES ({_SOURCE}, ?, ?)"
        self._all(query, source, number, packed(estimate))

    def estimate(self, source: str, number: int) -> Estimate:
        query = f"SELECT estimate FROM estimates WHERE source = {_SOURCE} AND number = ?"
        [[content]] = self._all(query, source, number)
        return unpacked(content)

    def forget_estimates(self, source: str) -> None:
        self._all(f"DELETE FROM estimates WHERE source = {_SOURCE}", source)

    def note(self, name: str) -> Any:
        rows = self._all("SELECT note FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_note(self, name: str, note: object) -> None:
        """`None` removes it."""
        if note is None:
            self._all("DELETE FROM notes WHERE name = ?", name)
        else:
            self._all("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, _json(note))

    def compact(self) -> None:
        """Give the disk back what was deleted, and leave no trace of it in the file."""
        self._all("VACUUM")
        self._all("PRAGMA wal_checkpoint(TRUNCATE)")

    def add_quarter(self, source: str, unix_time: int, quarter: dict[str, Any]) -> None:
        query = f"INSERT OR REPLACE INTO quarters VALUES ({_SOURCE}, ?, ?)"
        self._all(query, source, unix_time, _json(quarter))

    def quarters(self, source: str) -> list[tuple[int, dict[str, Any]]]:
        rows = self._all(
            f"SELECT unix_time, quarter FROM quarters WHERE source = {_SOURCE}", source
        )
        return [(unix_time, json.loads(text)) for unix_time, text in rows]

    def add_event(self, source: str, event: dict[str, Any], unix_time: float) -> None:
        query = f"INSERT INTO events (source, unix_time, event) VALUES ({_SOURCE}, ?, ?)"
        self._all(query, source, unix_time, _json(event))

    def set_channels(self, names: list[str]) -> None:
        """Where events are sent. A new channel gets those from now on."""
        self._all(f"DELETE FROM channels WHERE name NOT IN ({','.join('?' * len(names))})", *names)
        for name in names:
            self._all(
                "INSERT OR IGNORE INTO channels SELECT ?, ifnull(max(id), 0) FROM events", name
            )

    def undelivered(self, channel: str) -> dict[str, Any] | None:
        """The channel's next event, with its `id`."""
        done = "(SELECT delivered FROM channels WHERE name = ?)"
        rows = self._all(
            f"SELECT id, event FROM events WHERE id > {done} ORDER BY id LIMIT 1", channel
        )
        return {"id": rows[0][0], **json.loads(rows[0][1])} if rows else None

    def delivered(self, channel: str, event: int) -> None:
        self._all("UPDATE channels SET delivered = ? WHERE name = ?", event, channel)

    def _all(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._database.execute(query, values).fetchall()

    def _prepare(self) -> None:
        [[application]], [[version]] = map(
            self._all, ("PRAGMA application_id", "PRAGMA user_version")
        )
        is_new = not self._read_only and not self._all("SELECT 1 FROM sqlite_master")
        if application != _APPLICATION_ID and not is_new:
            raise InputError(f"{self.path} is not a roughcount store.")
        if version > len(_MIGRATIONS):
            raise InputError(
                f"The store {self.path} has version {version}, and this release reads up to "
                f"version {len(_MIGRATIONS)}. Upgrade to a newer roughcount to use it."
            )
        if self._read_only:
            return
        # A commit then survives a kill without waiting for the disk, and readers hold nobody up.
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON"
        )
        for number, migration in enumerate(_MIGRATIONS[version:], version + 1):
            self._database.executescript(
                f"BEGIN; {migration} PRAGMA user_version = {number}; "
                f"PRAGMA application_id = {_APPLICATION_ID}; COMMIT"
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"The store {self.path} cannot be used: {error}.") from error


def _json(content: object) -> str:
    return json.dumps(content, separators=(",", ":"))
