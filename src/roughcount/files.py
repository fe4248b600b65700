"""Writing files so that a reader sees the old content or the new, never a part."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from roughcount.errors import RoughcountError


def is_device(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which is written to and must not be replaced."""
    # Standard output is one even when a shell has sent it to a file.
    if path.as_posix().startswith(("/dev/std", "/dev/fd/")):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(target: Path, folder: bool = False) -> None:
    """Fail before the work is done if `target` could not be written after it."""
    try:
        if target.exists() and target.is_dir() != folder:
            kind = "file" if folder else "folder"
            raise RoughcountError(f"{target} is a {kind}. Give another name.")
        if target.exists() and not os.access(target, os.W_OK):
            raise RoughcountError(f"{target} cannot be written: permission denied.")
        if not is_device(target):
            places = [target.resolve()] * folder + list(target.resolve().parents)
            tempfile.TemporaryFile(dir=next(each for each in places if each.exists())).close()
    except OSError as error:
        raise cannot_write(target, error) from error


def cannot_write(target: Path, error: OSError) -> RoughcountError:
    return RoughcountError(f"{target} cannot be written: {str(error.strerror or error).lower()}.")


class Draft:
    """A hidden file beside `target`, which takes its place on `commit`."""

    def __init__(self, target: Path) -> None:
        self._target = target.resolve()
        self._target.parent.mkdir(parents=True, exist_ok=True)
        self._prefix = "." + hashlib.sha256(os.fsencode(self._target.name)).hexdigest()[:8]
        # The suffix is kept because Pillow and PyAV choose a format by it.
        name = f"{self._prefix}{uuid.uuid4().hex[:12]}.part{self._target.suffix}"
        self.path = self._target.with_name(name)
        self._kept = False

    def commit(self) -> None:
        with self.path.open("rb+") as written:
            os.fsync(written.fileno())
        if self._target.is_file():
            shutil.copymode(self._target, self.path)  # A file that was private stays so.
        self.path.replace(self._target)

    def commit_or_keep(self) -> None:
        """For a user's results. Windows refuses to replace a file that a program has open."""
        try:
            self.commit()
        except PermissionError as error:
            raise RoughcountError(
                f"{cannot_write(self._target, error)} It may be open in another program, and is "
                f"unchanged. The new one is {self.keep('new')}"
            ) from error

    def keep(self, word: str) -> Path:
        """Under a name of its own beside the target, such as `counts.1a2b3c.new.csv`."""
        target, self._kept = self._target, True
        name = f"{target.stem[:48]}.{uuid.uuid4().hex[:6]}.{word}{target.suffix}"
        with suppress(OSError):
            self.path = self.path.rename(target.with_name(name))
            shutil.copymode(target, self.path)
        return self.path

    def discard(self) -> None:
        if not self._kept:
            self.path.unlink(missing_ok=True)

    def discard_others(self) -> None:
        """Remove what killed runs left. Only the `sole_writer` may."""
        for stale in self._target.parent.glob(f"{self._prefix}*.part*"):
            stale.unlink()


@contextmanager
def atomic_file(target: Path, keep: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block ends without an error.

    With `keep`, a finished file that cannot take its place is left beside it.
    """
    if is_device(target):
        yield target
        return
    draft = Draft(target)
    try:
        yield draft.path
        (draft.commit_or_keep if keep else draft.commit)()
    finally:
        draft.discard()


def write_text(target: Path, text: str) -> None:
    """Write UTF-8 atomically. Bytes of a file name that are not text are spelled out."""
    with atomic_file(target, keep=True) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))


def hidden_beside(target: Path, suffix: str) -> Path:
    """Such as `.counts.csv.lock`."""
    return target.resolve().with_name(f".{target.resolve().name}{suffix}")


def sqlite_address(path: PurePath) -> str:
    """Of an absolute path. `as_uri` makes a Windows share's server a host, which SQLite refuses."""
    root = "/" if path.drive.endswith(":") else ""
    return f"file://{root}{quote(os.fsencode(path.as_posix()), safe='/:')}"


@contextmanager
def sole_writer(target: Path) -> Iterator[None]:
    """Refuse a second run onto `target`. The lock ends with its process, however that ends."""
    from filelock import FileLock, Timeout

    path = hidden_beside(target, ".lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise RoughcountError(f"Another run is writing to {target}.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes it on release.
                path.unlink()
