"""The folder beside the output that lets an interrupted run go on."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from roughcount.counting.folder import CARD, GRAPH, WEIGHTS
from roughcount.errors import TrainingError
from roughcount.files import atomic_file

_LOCK = "roughcount.lock"
_SIGNATURE = "signature"


class Workspace:
    """Holds small JSON records, the checkpoint, and whatever a method caches."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f"{output.name}.training")
        self.checkpoint = self.path / "checkpoint.pt"
        self.staged = self.path / "model"

    def load(self, name: str) -> Any:
        """The record called `name`, or `None`."""
        file = self.path / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def save(self, name: str, record: Any) -> None:
        with atomic_file(self.path / f"{name}.json") as scratch:
            scratch.write_text(json.dumps(record), encoding="utf-8")

    @property
    def has_progress(self) -> bool:
        return self.load("elapsed") is not None

    @contextmanager
    def claimed(
        self, signature: str, overwrite: bool, keep_if_interrupted: bool = False
    ) -> Iterator[None]:
        """Own the folder for the run with this `signature`, and remove it once that succeeds."""
        if self.path.exists() and not (self.path / _LOCK).exists() and not self.load(_SIGNATURE):
            raise TrainingError(f"{self.path} is in the way: training keeps its state there.")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise TrainingError(f"Another run is already training in {self.path}.") from error
        finished = interrupted = False
        try:
            if self.load(_SIGNATURE) != signature:
                self._start_afresh(signature, overwrite)
            yield
            finished = True
        except KeyboardInterrupt:
            interrupted = keep_if_interrupted
            raise
        finally:
            lock.release()
            if finished or not (interrupted or self.has_progress):
                shutil.rmtree(self.path, ignore_errors=True)

    def publish(self, output: Path) -> None:
        """Move the staged model to `output`. Other files there are left alone."""
        if not output.exists():
            self.staged.rename(output)
            return
        for name in (WEIGHTS, GRAPH, CARD):
            shutil.move(self.staged / name, output / name)

    def _start_afresh(self, signature: str, overwrite: bool) -> None:
        if self.has_progress and not overwrite:
            raise TrainingError(
                f"{self.path} holds an interrupted run with other labels or options. Repeat that "
                "command to resume it, or add --overwrite to discard it."
            )
        for entry in self.path.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            elif entry.name != _LOCK:
                entry.unlink()
        self.save(_SIGNATURE, signature)


def check_output(output: Path, overwrite: bool) -> None:
    """Refuse an output that holds something, unless it is a model that may be replaced."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    if not (output / CARD).is_file():
        raise TrainingError(f"{output} exists and is not a model folder. Choose another output.")
    if not overwrite:
        raise TrainingError(
            f"{output} already holds a model. Choose another output, or add --overwrite."
        )
