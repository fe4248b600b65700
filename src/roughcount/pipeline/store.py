"""The store: one SQLite file for what must outlive a process.

A source is a file that was counted or a camera that is watched. It has a state, and records
or whole estimates. A camera also has its runs' settings, its events, and the sums and episodes
that outlast its records. A note is whatever belongs to no source.
"""

import json
import math
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.files import sqlite_address
from roughcount.pipeline.packing import packed, unpacked

_APPLICATION_ID = int.from_bytes(b"rcnt")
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
    """
    CREATE INDEX records_by_arrival ON records (source);
    CREATE TABLE runs (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        after_record INTEGER NOT NULL,
        run TEXT NOT NULL,
        picture BLOB
    );
    CREATE TABLE episodes (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        episode TEXT NOT NULL
    );
    CREATE TABLE outbox (
        channel TEXT NOT NULL,
        event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
        PRIMARY KEY (channel, event)
    );
    INSERT INTO outbox SELECT name, events.id FROM channels JOIN events ON events.id > delivered;
    DROP TABLE channels;
    """,
]
LAST_ID = 2**63 - 1
_SOURCE = "(SELECT id FROM sources WHERE name = ?)"


class Unavailable(InputError):
    """The store is sound, but is held by another program or cannot be written just now."""


def is_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class Store:
    """Use it in a `with` block. Threads may share it, and other processes may read meanwhile."""

    def __init__(self, path: Path, *, read_only: bool = False, wait: float = 60) -> None:
        """It waits for up to `wait` seconds for another program to let go of the file."""
        self.path, self._read_only, self._lock = path, read_only, threading.RLock()
        address = f"{sqlite_address(path.resolve())}?mode={'ro' if read_only else 'rwc'}"
        with self._explained():
            self._database = sqlite3.connect(
                address, timeout=wait, uri=True, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._database.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock, closing(self._database), suppress(sqlite3.DatabaseError):
            self._database.rollback()
            if not self._read_only:
                # At rest it is one file, which can be copied, or read from a read-only folder.
                self._database.execute("PRAGMA busy_timeout = 0")
                self._database.execute("PRAGMA journal_mode = DELETE")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All the changes inside it are kept, or none."""
        with self._lock, self._explained(), self._database:
            if self._read_only:  # All the reads inside it see the same moment.
                self._database.execute("BEGIN")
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

    def records(self, source: str) -> Iterator[Record]:
        """In the order they came."""
        return (record for _, _, record in self.numbered(source, 0, LAST_ID))

    def numbered(self, source: str, first: int, last: int) -> Iterator[tuple[int, float, Record]]:
        """The id, Unix time and record of each from `first` to `last`, in the order they came."""
        chosen = f"{self._own} AND id BETWEEN ? AND ?"
        query = f"SELECT id, unix_time, record FROM records WHERE {chosen} ORDER BY id"
        with self._explained():
            for number, time, text in self._database.execute(query, (source, first, last)):
                yield number, time, json.loads(text)

    def id_from(self, source: str, number: int, rows: int) -> int:
        """The id that many `rows` after `number`, or before it, as far as the source has them."""
        side, order, end = (">", "", "max") if rows > 0 else ("<", "DESC", "min")
        near = f"SELECT id FROM records WHERE {self._own} AND id {side} ? ORDER BY id {order}"
        [[found]] = self._all(f"SELECT {end}(id) FROM ({near} LIMIT ?)", source, number, abs(rows))
        return found or number

    def ids_between(self, source: str, since: float, until: float) -> tuple[int, int] | None:
        """The first and last id of the records from one Unix time to before another."""
        inside = f"source = {_SOURCE} AND unix_time >= ? AND unix_time < ?"
        [[first, last]] = self._all(
            f"SELECT min(id), max(id) FROM records WHERE {inside}", source, since, until
        )
        return (first, last) if first else None

    def latest(self, source: str) -> tuple[int, float, Record] | None:
        """The last to come, whatever its clock says."""
        last = self.id_from(source, LAST_ID, -1)
        return next(iter(list(self.numbered(source, last, last))), None)

    def clock_went_back(self, source: str) -> bool:
        earlier = "SELECT id < lag(id) OVER (ORDER BY unix_time, id) AS back FROM records"
        return bool(
            self._all(
                f"SELECT 1 FROM ({earlier} WHERE source = {_SOURCE}) WHERE back LIMIT 1", source
            )
        )

    def forget_records(self, source: str, before: float, below_id: int, most: int) -> int:
        """Those that are older than a Unix time, and came before an id. Returns how many."""
        old = (
            f"SELECT id FROM records WHERE source = {_SOURCE} AND unix_time < ? AND +id < ? LIMIT ?"
        )
        self._all(f"DELETE FROM records WHERE id IN ({old})", source, before, below_id, most)
        return int(self._all("SELECT changes()")[0][0])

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
        rows = self._since(3, "SELECT note FROM notes WHERE name = ?", name)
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

    def quarters(
        self, source: str, since: float = -math.inf, until: float = math.inf
    ) -> list[tuple[int, dict[str, Any]]]:
        inside = f"source = {_SOURCE} AND unix_time >= ? AND unix_time < ?"
        rows = self._all(
            f"SELECT unix_time, quarter FROM quarters WHERE {inside}", source, since, until
        )
        return [(unix_time, json.loads(text)) for unix_time, text in rows]

    def forget_quarters(self, source: str) -> None:
        self._all(f"DELETE FROM quarters WHERE source = {_SOURCE}", source)

    def add_run(self, source: str, run: dict[str, Any], after: int | None = None) -> None:
        """How the records after that id were made, or else those from now on."""
        after = (
            self._all("SELECT ifnull(max(id), 0) FROM records")[0][0] if after is None else after
        )
        self._all(f"INSERT INTO runs VALUES ({_SOURCE}, ?, ?, NULL)", source, after, _json(run))

    def runs(self, source: str) -> list[tuple[int, dict[str, Any]]]:
        query = f"SELECT after_record, run FROM runs WHERE source = {_SOURCE} ORDER BY rowid"
        return [(after, json.loads(text)) for after, text in self._since(4, query, source)]

    def set_picture(self, source: str, picture: bytes) -> None:
        """Of its latest run."""
        latest = f"SELECT max(rowid) FROM runs WHERE source = {_SOURCE}"
        self._all(f"UPDATE runs SET picture = ? WHERE rowid = ({latest})", picture, source)

    def picture(self, source: str, after: int) -> bytes | None:
        query = f"SELECT picture FROM runs WHERE source = {_SOURCE} AND after_record = ?"
        return next((each for [each] in self._since(4, query, source, after) if each), None)

    def add_episode(self, source: str, episode: dict[str, Any]) -> None:
        self._all(f"INSERT INTO episodes VALUES ({_SOURCE}, ?)", source, _json(episode))

    def episodes(self, source: str) -> list[dict[str, Any]]:
        query = f"SELECT episode FROM episodes WHERE source = {_SOURCE}"
        return [json.loads(text) for [text] in self._since(4, query, source)]

    def add_event(
        self, source: str, event: dict[str, Any], unix_time: float, channels: Iterable[str] = ()
    ) -> None:
        """Under its `id`, if it has one. It waits for each of the `channels`."""
        content = {name: value for name, value in event.items() if name != "id"}
        query = f"INSERT INTO events VALUES (?, {_SOURCE}, ?, ?)"
        self._all(query, event.get("id"), source, unix_time, _json(content))
        [[number]] = self._all("SELECT last_insert_rowid()")
        for channel in channels:
            self._all("INSERT INTO outbox VALUES (?, ?)", channel, number)

    def events(self, source: str | None = None, most: int = 1) -> list[dict[str, Any]]:
        """The latest first, each with its `id`."""
        own = f"?1 IS NULL OR source = {_SOURCE.replace('?', '?1')}"
        rows = self._all(
            f"SELECT id, event FROM events WHERE {own} ORDER BY id DESC LIMIT ?2", source, most
        )
        return [{"id": number, **json.loads(text)} for number, text in rows]

    def undelivered(self, channel: str) -> list[dict[str, Any]]:
        """The oldest first, each with its `id`."""
        waiting = "id IN (SELECT event FROM outbox WHERE channel = ?)"
        if self._version < 4:
            waiting = "id > (SELECT delivered FROM channels WHERE name = ?)"
        rows = self._all(f"SELECT id, event FROM events WHERE {waiting} ORDER BY id", channel)
        return [{"id": number, **json.loads(text)} for number, text in rows]

    def delivered(self, channel: str, event: int) -> None:
        self._all("DELETE FROM outbox WHERE channel = ? AND event = ?", channel, event)

    def keep_channels(self, names: Sequence[str]) -> None:
        """Nothing waits any longer for another."""
        self._all(f"DELETE FROM outbox WHERE channel NOT IN ({','.join('?' * len(names))})", *names)

    def _since(self, version: int, query: str, *values: object) -> list[Any]:
        """An older store that is only read lacks the later tables."""
        return self._all(query, *values) if self._version >= version else []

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
        self._version = version if self._read_only else len(_MIGRATIONS)
        # Before the index of version 4, the table itself is the quickest way through the ids.
        self._own = f"{'+' * (self._version < 4)}source = {_SOURCE}"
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
            kind = Unavailable if isinstance(error, sqlite3.OperationalError) else InputError
            raise kind(f"The store {self.path} cannot be used: {error}.") from error


def _json(content: object) -> str:
    return json.dumps(content, separators=(",", ":"))
