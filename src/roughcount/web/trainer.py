"""Starting, watching and stopping the training process."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from roughcount.errors import RoughcountError, TrainingError
from roughcount.web.models import Models


class Trainer:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self.status: dict[str, Any] = {"state": "idle"}

    def start(self, table: Path, minutes: float | None, from_current: bool) -> None:
        with self._lock:
            if self.status["state"] == "running":
                raise TrainingError("Training is already running.")
            output, old = self._models.unused_path(), str(self._models.counter.folder.path)
            options = {"labels": str(table), "output": str(output), "old": old, "minutes": minutes}
            options["from_model"] = old if from_current else None
            # -P keeps the current folder, which may be anyone's, off the module search path.
            command = [
                sys.executable,
                "-P",
                "-m",
                "roughcount.web.train_process",
                json.dumps(options),
            ]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._stopped = False
            self.status = {"state": "running", "stage": "Starting", "fraction": 0.0}
            threading.Thread(target=self._watch, args=(self._process, output), daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        if self._process:
            self._process.terminate()

    def _watch(self, process: subprocess.Popen[bytes], output: Path) -> None:
        assert process.stdout is not None
        with process:
            for line in process.stdout:
                # A library may print something of its own.
                with suppress(ValueError, TypeError):
                    self.status = {**self.status, **json.loads(line)}
            process.wait()
        self.status = self._outcome(self.status, output)

    def _outcome(self, status: dict[str, Any], output: Path) -> dict[str, Any]:
        comparison = status.get("comparison")
        if comparison is None:
            unexplained = "Training stopped unexpectedly. The terminal may say why."
            failed = {"state": "failed", "error": status.get("error", unexplained)}
            return {"state": "idle"} if self._stopped else failed
        better = comparison["new"] < comparison["old"]
        try:
            if better:
                self._models.switch(output.name)
        except RoughcountError as error:
            return {"state": "failed", "error": str(error)}
        result = {"model": output.name, "comparison": comparison, "remarks": status["remarks"]}
        return {"state": "done", "switched": better, **result}
