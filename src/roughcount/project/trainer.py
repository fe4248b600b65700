"""Starting, watching and stopping the process that makes a model from the guesses."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from roughcount.counting.card import checksum
from roughcount.counting.folder import CARD
from roughcount.errors import RoughcountError, TrainingError
from roughcount.inputs.label_writer import write_labels
from roughcount.project.catalogue import Catalogue
from roughcount.project.guesses import Guesses
from roughcount.project.models import Models

# -P keeps the current folder, which may be anyone's, off the module search path.
_COMMAND = (sys.executable, "-P", "-m", "roughcount.project.train_process")


class Trainer:
    """`base` is what is taught. Without it, cross-validation chooses a shipped model."""

    def __init__(
        self, catalogue: Catalogue, models: Models, guesses: Guesses, cache: Path, base: str | None
    ) -> None:
        self._catalogue, self._store, self._home = catalogue, catalogue.store, catalogue.home
        self._models, self._guesses, self._cache, self._base = models, guesses, cache, base
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], threading.Thread] | None = None
        self._stopped = False
        self.status: dict[str, Any] = self._store.note("training") or {"state": "idle"}

    def start(self, minutes: float | None, from_current: bool, subject: str | None) -> None:
        """It learns from the rows that can be used, as they are now."""
        with self._lock:
            if self.status["state"] == "running":
                raise TrainingError("Training is already running.")
            table = self._guesses.table()
            if not table.usable:
                raise TrainingError(table.error or "Type some guesses first.")
            write_labels(table.usable, labels := self._home.hidden / self._home.table.name)
            output, old = self._models.unused_path(), self._models.current.folder.path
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
            # What the refits have encoded need not be encoded again.
            environment = {"ROUGHCOUNT_CACHE": str(self._cache)} | dict(os.environ)
            pipe = subprocess.PIPE
            process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, env=environment)
            self._stopped = False
            self.status = {"state": "running", "stage": "Starting", "fraction": 0.0}
            self._keep({"state": "failed", "error": "The server stopped while it was training."})
            work = (process, order, output, self._models.name)
            self._running = process, threading.Thread(target=self._watch, args=work, daemon=True)
            self._running[1].start()

    def stop(self) -> None:
        with self._lock:
            if self._running:
                self._stopped = True
                self._running[0].terminate()
                self._running[1].join()

    def _watch(
        self, process: subprocess.Popen[bytes], order: dict[str, Any], output: Path, old: str
    ) -> None:
        assert process.stdin and process.stdout
        said: dict[str, Any] = {}
        with suppress(BrokenPipeError), process:
            process.stdin.write(json.dumps(order).encode() + b"\n")
            process.stdin.flush()
            for line in process.stdout:
                with suppress(ValueError, TypeError):  # A library may print something of its own.
                    said |= json.loads(line)
                self.status = self.status | {x: said[x] for x in ("stage", "fraction") if x in said}
            process.wait()
        try:
            self._keep(outcome := self._outcome(said, output, old))
        except (RoughcountError, OSError) as error:
            outcome = {"state": "failed", "error": str(error)}
        self.status = outcome
        self._catalogue.changed()

    def _outcome(self, said: dict[str, Any], output: Path, old: str) -> dict[str, Any]:
        if "comparison" not in said:
            error = said.get("error", "Training stopped unexpectedly. The terminal may say why.")
            failed = {"state": "failed", "error": self._home.relative(error)}
            return {"state": "idle"} if self._stopped else failed
        with self._store.transaction():
            self._store.set_note(_held_out_note(output), said["held_out"])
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

    def _keep(self, status: dict[str, Any]) -> None:
        with self._store.transaction():
            self._store.set_note("training", status)


def _held_out_note(model: Path) -> str:
    return f"held out {checksum(model / CARD)}"
