"""`--resume`: the records of finished files are kept in a hidden store beside the output."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from roughcount.errors import InputError
from roughcount.files import hidden_beside
from roughcount.inputs.discovery import Item, Kind
from roughcount.pipeline.batch.recorder import Records
from roughcount.pipeline.store import Store
from roughcount.progress import Progress

_FILES = ("heatmap", "density", "marks")


@contextmanager
def resume_store(output: Path) -> Iterator[Store]:
    """Only its owner can read it, since the output may be private."""
    path = hidden_beside(output, ".resume")
    path.touch(0o600)
    try:
        store = Store(path)
    except InputError:  # It is scratch, so one that cannot be read costs only time.
        path.write_bytes(b"")
        store = Store(path)
    with store:
        yield store


class Resumable:
    """A run over `items` that keeps each finished file, and with `skip` does not count it again."""

    def __init__(self, store: Store, items: Sequence[Item], signature: str, skip: bool) -> None:
        self._store, self._items = store, items
        # Taken before counting, so that a file that is still being written is counted again.
        self._stamps = {item: _stamp(item, signature) for item in items}
        self._earlier = store.states() if skip else {}
        self._done = {item for item in items if self._is_done(item)}

    def records(self, count: Callable[[Sequence[Item]], Records], progress: Progress) -> Records:
        """Of every input in order, as `count` would give them."""
        pending = [item for item in self._items if item not in self._done]
        if skipped := len(self._items) - len(pending):
            progress.note(f"Resuming: {skipped:,} of {len(self._items):,} are counted.")
        elif self._earlier.keys() & set(map(_key, pending)):
            progress.note(
                "The earlier run had other files, another model or other settings, so none is "
                "skipped."
            )
        with closing(count(pending)) as fresh:
            inputs = (pairs for _, pairs in groupby(fresh, lambda pair: id(pair[0])))
            for item in self._items:
                if item in self._done:
                    yield from ((item, record) for record in self._store.records(_key(item)))
                elif item.kind is not Kind.STREAM:
                    yield from self._kept(item, next(inputs))
            # Streams come last, and their rows are mixed.
            for pairs in inputs:
                yield from pairs

    def _kept(self, item: Item, pairs: Iterator[tuple[Item, dict[str, Any]]]) -> Records:
        key, state = _key(item), {"stamp": self._stamps[item]}
        with self._store.transaction():
            self._store.forget(key)
            self._store.set_state(key, {})
            for _, record in pairs:
                self._store.add(key, record)
                state |= {name: record[name] for name in (*_FILES, "error") if name in record}
                yield item, record
            self._store.set_state(key, state)

    def _is_done(self, item: Item) -> bool:
        state = self._earlier.get(_key(item), {})
        unchanged = self._stamps[item] and state.get("stamp") == self._stamps[item]
        drawn = all(Path(state[name]).exists() for name in _FILES if name in state)
        return bool(unchanged and drawn and "error" not in state)


def _key(item: Item) -> str:
    """A file's name need not be text, and SQLite takes only that."""
    return json.dumps(item.path) if item.kind in (Kind.PHOTO, Kind.VIDEO) else ""


def _stamp(item: Item, signature: str) -> list[str | int] | None:
    if item.kind not in (Kind.PHOTO, Kind.VIDEO):
        return None
    path = Path(item.path)
    try:
        status = path.stat()
    except OSError:
        return None
    return [signature, str(path.resolve()), status.st_size, status.st_mtime_ns]
