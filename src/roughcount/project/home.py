"""Where a project's files are. One server at a time may keep its work in one place."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from roughcount.errors import RoughcountError
from roughcount.files import check_writable

UPLOADS = "roughcount-uploads"
FRAMES = "roughcount-frames"
SENT = ".roughcount/sent"
"""Files that programs send wait here until they are counted."""


@dataclass(frozen=True)
class Home:
    served: Path | None
    """The folder that the user named."""
    own: Path
    """Where all is written: that same folder, unless there is none or it is read-only."""

    @property
    def hidden(self) -> Path:
        return self.own / ".roughcount"

    @property
    def encoded(self) -> Path:
        """What teaching has worked out from the photos."""
        return self.hidden / "encoded"

    @property
    def table(self) -> Path:
        return self.own / "roughcount-guesses.csv"

    @property
    def roots(self) -> list[Path]:
        return list(dict.fromkeys([self.served or self.own, self.own]))

    def path(self, name: str) -> Path:
        """Files go by their path below the folder, with forward slashes."""
        in_own = self.own / name
        return (
            in_own if self.served in (None, self.own) or in_own.exists() else self.roots[0] / name
        )

    def name_of(self, path: str | Path) -> str:
        """The reverse of `path`."""
        root = next(each for each in reversed(self.roots) if Path(path).is_relative_to(each))
        return Path(path).relative_to(root).as_posix()

    def relative(self, message: str) -> str:
        """The message without the folders that every path in it starts with."""
        for root in self.roots:
            message = message.replace(f"{root}{os.sep}{UPLOADS}{os.sep}", "")
            message = message.replace(f"{root}{os.sep}", "").replace(f"{root} ", "the folder ")
        return message

    def announce(self, address: str) -> None:
        """Leave word for whoever tries to serve the same folder."""
        (self.hidden / "address").write_text(address, encoding="utf-8")


@contextmanager
def claimed_home(folder: Path | None) -> Iterator[Home]:
    """The claim ends with the process, however that ends."""
    for home in _homes(folder.resolve() if folder else None):
        if home.own != home.served:
            home.own.mkdir(0o700, parents=True, exist_ok=True)
        home.hidden.mkdir(0o700, exist_ok=True)
        try:
            lock = FileLock(home.hidden / "lock", thread_local=False).acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            yield home
        return
    where = ""
    with suppress(OSError):
        where = f" Open {(home.hidden / 'address').read_text(encoding='utf-8')} or stop it first."
    raise RoughcountError(f"Another roughcount is already serving {folder}.{where}")


def _homes(folder: Path | None) -> Iterator[Home]:
    data = user_data_path("roughcount", appauthor=False).resolve()
    if folder is None:
        # Programs may well run several servers that have no folder.
        yield from (Home(None, data / f"page-{number}") for number in count(1))
        return
    try:
        for place in (folder, folder / ".roughcount"):
            check_writable(place, folder=True)
    except RoughcountError:
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
        yield Home(folder, data / f"{folder.name[:40]}-{digest}")
    else:
        yield Home(folder, folder)
