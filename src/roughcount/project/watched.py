"""The cameras of a `watch`, as its store shows them. The store is only read."""

import math
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from ftfy import guess_bytes

from roughcount.analysis.summary import Period
from roughcount.analysis.timeline import longest_pause
from roughcount.errors import InputError
from roughcount.inputs.discovery import natural_key
from roughcount.pipeline.store import Store, is_store
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress
from roughcount.project.errors import Missing

_STORE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
# A camera that is down gives rows too, so silence means that `watch` is not running.
_SILENT_SECONDS = 60.0
# However long the store, summing it up takes no more than this share of the time.
_SUMMING_SHARE = 0.02


class Watched:
    """The `given` stores or cameras files, and those that lie directly in the `folder`."""

    def __init__(self, given: Sequence[Path], folder: Path | None) -> None:
        self._given, self._folder = [_store_of(each) for each in given], folder
        self._hours: tuple[float, dict[str, list[Period]]] = (0.0, {})

    def stores(self) -> list[Path]:
        found = list(self._given)
        for path in sorted(self._folder.glob("*")) if self._folder else ():
            if path.suffix.lower() in (".toml", *_STORE_SUFFIXES) and path.is_file():
                with suppress(InputError):
                    found.append(_store_of(path))
        return [each for each in dict.fromkeys(found) if each.is_file()]

    def cameras(self) -> list[dict[str, Any]]:
        cameras: list[dict[str, Any]] = []
        for path in self.stores():
            try:
                cameras += _cameras(path)
            except InputError:
                # The folder may hold other programs' databases.
                if path in self._given:
                    raise
        return sorted(cameras, key=lambda each: natural_key(each["name"]))

    def summary(self) -> Summary:
        stores = list(dict.fromkeys(Path(each["store"]) for each in self.cameras()))
        if not stores:
            raise Missing("No camera has been watched yet.")
        return Summary(stores, {}, None, Progress())

    def last_day(self) -> dict[str, list[Period]]:
        """Each camera's last 24 hours."""
        if (started := time.monotonic()) >= self._hours[0]:
            hours: dict[str, list[Period]] = {}
            for period in self.summary().periods("hour"):
                hours.setdefault(period.camera, []).append(period)
            for camera, own in hours.items():
                hours[camera] = [x for x in own if (own[-1].start - x.start).days < 1]
            self._hours = started + (time.monotonic() - started) / _SUMMING_SHARE, hours
        return self._hours[1]


def _store_of(path: Path) -> Path:
    """Of a cameras file only `store` is read: the rest needs secrets that `watch` was given."""
    try:
        if path.suffix.lower() != ".toml" and is_store(path):
            return path.resolve()
        content = tomllib.loads(guess_bytes(path.read_bytes())[0].lstrip("\ufeff"))
        if "cameras" in content:
            return (path.parent / Path(content["store"]).expanduser()).resolve()
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{path} is neither a cameras file nor a store of `watch`.")


def _cameras(path: Path) -> Iterator[dict[str, Any]]:
    with Store(path, read_only=True) as store:
        for name, state in store.states().items():
            for record in list(store.records(name, math.inf))[-1:] if "every" in state else ():
                age = time.time() - datetime.fromisoformat(record["clock"]).timestamp()
                silent = age > max(_SILENT_SECONDS, longest_pause(state["every"]))
                alarm = "above" if state["above"] else "counting"
                yield {
                    "name": name,
                    "store": str(path),
                    "state": "stopped" if silent else state["fault"] or alarm,
                    "above": state["above"],
                    "limits": state["limits"],
                    "record": record,
                }
