"""Starting, watching and stopping the process that makes a model from the guesses."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from roughcount.counting.card import checksum
from roughcount.counting.folder import CARD
from roughcount.errors import TrainingError
from roughcount.inputs.label_writer import write_labels
from roughcount.project.catalogue import Catalogue
from roughcount.project.guesses import Guesses
from roughcount.project.models import Models
from roughcount.project.tasks import Task, TaskRunner

# -P keeps the current folder, which may be anyone's, off the module search path.
_COMMAND = (sys.executable, "-P", "-m", "roughcount.project.train_process")
_TASK = "training"


class Trainer:
    """`base` is what is taught. Without it, cross-validation chooses a shipped model."""

    def __init__(
        self,
        catalogue: Catalogue,
        tasks: TaskRunner,
        models: Models,
        guesses: Guesses,
        base: str | None,
    ) -> None:
        self._store, self._home, self._tasks = catalogue.store, catalogue.home, tasks
        self._models, self._guesses, self._base = models, guesses, base
        self._lock = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._tasks.find(_TASK) is not None

    def status(self) -> dict[str, Any]:
        """With the `subject` of the last training, or else of the model in use."""
        if task := self._tasks.find(_TASK):
            status = {"state": "running", "stage": task.stage, "fraction": task.fraction}
        else:
            status = self._store.note("training") or {"state": "idle"}
        return status | {
            "subject": self._store.note("subject") or self._models.current.card.subject
        }

    def start(self, minutes: float | None, from_current: bool, subject: str | None) -> None:
        """It learns from the rows that can be used, as they are now."""
        with self._lock:
            if self.is_running:
                raise TrainingError("Training is already running.")
            old = self._models.current_folder()
            table = self._guesses.table()
            if not table.usable:
                raise TrainingError(table.error or "Type some guesses first.")
            write_labels(table.usable, labels := self._home.hidden / self._home.table.name)
            output = self._models.unused_path()
            options = {
                "labels": str(labels),
                "output": str(output),
                "minutes": minutes,
                "subject": subject,
                "from_model": str(old) if from_current else None,
                "settings": {"base": self._base} if self._base and not from_current else None,
            }
            old_counts = self._store.note(_held_out_note(old)) or {}
            order = {"options": options, "old_model": str(old), "old_counts": old_counts}
            self._keep("subject", subject)
            self._fail("The server stopped while it was training.")  # Until it is known better.
            self._tasks.start(_TASK, partial(self._train, order, self._models.name), self._fail)

    def stop(self) -> None:
        with self._lock:
            self._tasks.stop(_TASK)

    def _train(self, order: dict[str, Any], old: str, task: Task) -> None:
        # What the refits have encoded need not be encoded again.
        environment = {"ROUGHCOUNT_CACHE": str(self._home.encoded)} | dict(os.environ)
        pipe, said = subprocess.PIPE, dict[str, Any]()
        process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, env=environment)
        assert process.stdin and process.stdout
        task.on_cancel = process.terminate
        try:
            with suppress(BrokenPipeError), process:
                process.stdin.write(json.dumps(order).encode() + b"\n")
                process.stdin.flush()
                for line in process.stdout:
                    with suppress(ValueError, TypeError):  # A library may print something too.
                        said |= json.loads(line)
                    task.update(said.get("stage", task.stage), said.get("fraction", 0.0))
                process.wait()
        finally:
            if task.cancelled:
                self._keep("training", None)
        if "comparison" in said:
            self._keep("training", self._outcome(said, Path(order["options"]["output"]), old))
        elif not task.cancelled:
            self._fail(
                said.get("error", "Training stopped unexpectedly. The terminal may say why.")
            )

    def _outcome(self, said: dict[str, Any], output: Path, old: str) -> dict[str, Any]:
        self._keep(_held_out_note(output), said["held_out"])
        comparison = said["comparison"]
        better = comparison["old"] is not None and comparison["new"] < comparison["old"]
        # Someone who has chosen a third model meanwhile keeps it.
        if switched := better and self._models.name == old:
            self._models.switch(output.name)
        return {
            "state": "done",
            "model": output.name,
            "old_model": old,
            "switched": switched,
            "comparison": comparison,
            "remarks": list(map(self._home.relative, said["remarks"])),
        }

    def _fail(self, error: str) -> None:
        self._keep("training", {"state": "failed", "error": self._home.relative(error)})

    def _keep(self, name: str, note: object) -> None:
        with self._store.transaction():
            self._store.set_note(name, note)


def _held_out_note(model: Path) -> str:
    return f"held out {checksum(model / CARD)}"
