"""The cameras of a `watch`, as its store shows them. The store is only read."""

import time
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ftfy import guess_bytes

from roughcount.errors import InputError
from roughcount.inputs.discovery import natural_key
from roughcount.pipeline.store import is_store
from roughcount.pipeline.summary import Summary
from roughcount.pipeline.watch.status import Status, Stretch, camera_statuses, last_day
from roughcount.progress import Progress
from roughcount.project.errors import Missing

_STORE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
# However long the store, summing it up takes no more than this share of the time.
_SUMMING_SHARE = 0.02


class Camera(NamedTuple):
    store: Path
    status: Status


class Watched:
    """The `given` stores or cameras files, and those that lie directly in the `folder`."""

    def __init__(self, given: Sequence[Path], folder: Path | None) -> None:
        self._given, self._folder = [_store_of(each) for each in given], folder
        self._days: dict[tuple[Path, str], tuple[float, dict[str, list[Stretch]]]] = {}

    def cameras(self) -> list[Camera]:
        """A store that no cameras file names may be a backup. It adds only cameras of its own."""
        named, loose = self._stores()
        cameras = [each for path in named for each in self._cameras(path)]
        others = (each for path in loose for each in self._cameras(path))
        for camera in sorted(others, key=_last_heard, reverse=True):
            if all(camera.status.name != each.status.name for each in cameras):
                cameras.append(camera)
        return sorted(cameras, key=lambda each: natural_key(each.status.name))

    def summary(
        self, camera: str | None, since: datetime | None, until: datetime | None
    ) -> Summary:
        stores = [each.store for each in self.cameras() if camera in (None, each.status.name)]
        if not stores:
            raise Missing("No such camera has been watched yet.")
        cameras = [camera] if camera else []
        return Summary(stores, {}, None, Progress(), since=since, until=until, cameras=cameras)

    def last_day(self, camera: Camera) -> dict[str, list[Stretch]]:
        key, started = (camera.store, camera.status.name), time.monotonic()
        if key not in self._days or started >= self._days[key][0]:
            day = last_day(*key)
            self._days[key] = started + (time.monotonic() - started) / _SUMMING_SHARE, day
        return self._days[key][1]

    def _stores(self) -> tuple[list[Path], list[Path]]:
        """Those that the user or a cameras file has named, and the others."""
        named, loose = list(self._given), list[Path]()
        for path in sorted(self._folder.glob("*")) if self._folder else ():
            if (suffix := path.suffix.lower()) in (".toml", *_STORE_SUFFIXES) and path.is_file():
                with suppress(InputError):
                    (named if suffix == ".toml" else loose).append(_store_of(path))
        return list(dict.fromkeys(named)), [each for each in loose if each not in named]

    def _cameras(self, store: Path) -> list[Camera]:
        try:
            return [Camera(store, x) for x in camera_statuses(store)] if store.is_file() else []
        except InputError:
            if store in self._given:
                raise
            return []  # The folder may hold other programs' databases.


def _last_heard(camera: Camera) -> tuple[bool, datetime]:
    assert camera.status.record
    return camera.status.state != "stopped", datetime.fromisoformat(camera.status.record["clock"])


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
