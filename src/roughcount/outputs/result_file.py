"""The file that `--output` names. It only ever holds whole rows."""

import os
import uuid
from pathlib import Path
from types import TracebackType
from typing import Self

from roughcount.files import is_device, replace_keeping_mode


class ResultFile:
    """Rows gather beside `path` and replace it at the end, or earlier through `publish`."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self.location = self._path.with_name(f"{uuid.uuid4().hex[:8]}.partial{self._path.suffix}")
        if is_device(path):
            self._path = self.location = path
        self._file = self.location.open("wb", buffering=0)
        self._writes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        """An unfinished run never replaces an earlier result. Its rows stay at `location`."""
        if self.location != self._path:
            os.fsync(self._file.fileno())
        self._file.close()
        if self.location == self._path:
            return
        if kind is not None and self._writes <= 1:
            self.location.unlink()
        elif kind is None or not self._path.exists():
            self._move_into_place()

    def write(self, text: str) -> None:
        self._file.write(text.encode(errors="backslashreplace"))
        self._writes += 1

    def publish(self) -> None:
        """Put the rows so far in place and append the rest, so that a video can be followed."""
        if self.location != self._path:
            self._file.close()  # Windows cannot rename a file that is open.
            self._move_into_place()
            self._file = self._path.open("ab", buffering=0)

    def _move_into_place(self) -> None:
        replace_keeping_mode(self.location, self._path)
        self.location = self._path
