"""Trains for the page, in a process of its own, and reports as lines of JSON.

python -m roughcount.web.train_process '{"labels": ..., "output": ..., "old": ..., ...}'
"""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from roughcount.analysis.scores import Errors
from roughcount.counting.card import fingerprint
from roughcount.errors import RoughcountError
from roughcount.inputs.label_table import read_labels
from roughcount.learning.training import TrainingResult, train
from roughcount.pipeline.counter import load
from roughcount.pipeline.evaluation import evaluate_photos
from roughcount.progress import Progress

_FEWEST_COMPARED = 5


def _send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


class _Reporter(Progress):
    def update(self, stage: str, fraction: float) -> None:
        _send(stage=stage, fraction=round(fraction, 3))


def compare(
    result: TrainingResult, table: Path, old_model: str, progress: Progress
) -> dict[str, Any]:
    """The new model's mean error and the old one's, on guesses that neither was fitted to."""
    old, scores = load(old_model), result.card.history[-1].validation
    seen = old.card.fingerprints()
    held_out = [photo for photo in read_labels([table]) if photo.path in result.held_out]
    photos = [photo for photo in held_out if fingerprint(photo.path) not in seen]
    if len(photos) < min(_FEWEST_COMPARED, len(held_out)):
        # The old model knows these guesses by heart, so its own held-out error stands in.
        old_error, new_error, photos = old.card.history[-1].validation.mae, scores.mae, held_out
    else:
        old_error = evaluate_photos(photos, old, progress).scores.mae
        counts = [result.held_out[photo.path] for photo in photos]
        new_error = Errors.between(counts, [photo.total().count for photo in photos]).mae
    return {
        "photos": len(photos),
        "old": old_error,
        "new": new_error,
        "constant": scores.constant_mae,
    }


def _exit_with_the_server() -> None:
    """The server holds standard input open. The run resumes when it is started again."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)  # The page must go on answering.
    options, progress = json.loads(sys.argv[1]), _Reporter()
    old_model = options.pop("old")
    try:
        result = train(**options, overwrite=True, progress=progress)
        comparison = compare(result, Path(options["labels"]), old_model, progress)
    except (RoughcountError, OSError) as error:
        _send(error=str(error))
    except KeyboardInterrupt:
        _send(error="Training was interrupted.")
    else:
        _send(comparison=comparison, remarks=result.remarks)


if __name__ == "__main__":
    main()
