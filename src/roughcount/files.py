"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_device(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which is written to and must not be replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def replace_keeping_mode(source: Path, target: Path) -> None:
    """A file that was private stays so."""
    if target.is_file():
        shutil.copymode(target, source)
    source.replace(target)


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block ends without an error."""
    if is_device(target):
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix is kept because Pillow and PyAV choose a format by it.
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.part{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        replace_keeping_mode(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write UTF-8 atomically. Bytes of a file name that are not text are spelled out."""
    with atomic_file(target) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))
