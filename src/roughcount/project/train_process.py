"""Trains for the page, in a process of its own. It reads one line of JSON, and writes many."""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from roughcount.counting.card import fingerprint
from roughcount.errors import RoughcountError
from roughcount.inputs.label_table import read_labels
from roughcount.learning.training import train
from roughcount.pipeline.counter import load
from roughcount.progress import Progress
from roughcount.project.comparison import compare

_STAGE_SHARE = 0.3


def _send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


class OneBar(Progress):
    """How many stages will come is not known, so each takes a share of what is left of the bar."""

    def __init__(self) -> None:
        self._stages: list[str] = []
        self._reached = 0.0

    def update(self, stage: str, fraction: float) -> None:
        if stage not in self._stages:
            self._stages.append(stage)
        left = (1 - _STAGE_SHARE) ** self._stages.index(stage) * (1 - _STAGE_SHARE * fraction)
        self._reached = max(self._reached, 1 - left)
        _send(stage=stage, fraction=round(self._reached, 3))


def _run(options: dict[str, Any], old_model: str, old_counts: dict[str, float]) -> None:
    progress = OneBar()
    result = train(**options, overwrite=True, progress=progress)
    old, counts = load(old_model), {fingerprint(x): count for x, count in result.held_out.items()}
    # A model that was taught further knows whatever its parent saw.
    known = old.card.fingerprints() if options["from_model"] else frozenset()
    counts = {name: count for name, count in counts.items() if name not in known}
    photos = read_labels([Path(options["labels"])])
    comparison = compare(photos, counts, old, old_counts, progress)
    _send(comparison=comparison, remarks=result.remarks, held_out=counts)


def _exit_with_the_server() -> None:
    """The server holds standard input open. The run resumes when it is started again."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # The page must go on answering.
    try:
        _run(**order)
    except (RoughcountError, OSError) as error:
        _send(error=str(error))
    except KeyboardInterrupt:
        _send(error="Training was interrupted.")


if __name__ == "__main__":
    main()
