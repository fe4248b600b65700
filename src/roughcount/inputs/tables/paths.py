"""Finding the file that a table names, when the table was written on another system."""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from roughcount.errors import InputError


class PhotoFinder:
    """Looks up paths that are absolute or relative to one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, written: str) -> Path:
        """The absolute path of a file, allowing for backslashes, accents and letter case."""
        path = self._folder / written
        if not _exists(path):
            portable = Path(os.path.expanduser(written.replace("\\", "/")))  # noqa: PTH111
            path = Path()
            for part in (self._folder / portable).parts:
                path = path / part if _exists(path / part) else self._alike(path, part, written)
        # The file's own name stays, since a link often points at a nameless blob in a cache.
        return path.parent.resolve() / path.name

    def _alike(self, folder: Path, name: str, written: str) -> Path:
        """The entry of `folder` that macOS or Windows would have opened for `name`."""
        names = self._listing(folder).get(_folded(name), [])
        same_case = [other for other in names if _composed(other) == _composed(name)]
        if len(same_case or names) == 1:
            return folder / (same_case or names)[0]
        if names:
            raise InputError(f"{written!r} could be any of {', '.join(sorted(names))}")
        if PureWindowsPath(written).drive and os.name != "nt":
            raise InputError(f"{written!r} is on a Windows drive; make it relative to the table")
        advice = "" if written.isascii() else "; if the name is garbled, save the table as UTF-8"
        raise InputError(f"no photo {written!r}: {folder} has no {name!r}{advice}")

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            names = defaultdict(list)
            try:
                for entry in folder.iterdir():
                    names[_folded(entry.name)].append(entry.name)
            except OSError as error:
                raise InputError(f"{folder}: {str(error.strerror).lower()}") from error
            self._listings[folder] = names
        return self._listings[folder]


def _exists(path: Path) -> bool:
    # Unlike Path.exists, this does not raise on a name that the system cannot hold.
    return os.path.exists(path)  # noqa: PTH110


def _composed(name: str) -> str:
    # Under an ASCII locale, Python lists a UTF-8 name as escaped bytes.
    name = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    return _composed(name).casefold()
