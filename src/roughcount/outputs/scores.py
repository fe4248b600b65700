"""An evaluation as JSON, as a table for people, and photo by photo as CSV."""

import math
from dataclasses import asdict
from typing import Any

from roughcount.analysis.scores import Band, Evaluation, Scores
from roughcount.outputs.rows import csv_line

HEADINGS = ("Labelled count", "Photos", "MAE", "RMSE", "Bias", "In range")
CSV_HEADER = csv_line(("path", "label", "count", "low", "high", "trained_on"))


def scores_json(evaluation: Evaluation) -> dict[str, Any]:
    return {
        **asdict(evaluation.scores),
        "trained_on": evaluation.trained_on,
        "failed": [{"path": str(path), "error": why} for path, why in evaluation.failures.items()],
        "bands": [
            {
                "low": band.low,
                "high": None if math.isinf(band.high) else band.high,
                **(asdict(band.scores) if band.scores else {"photos": 0}),
            }
            for band in evaluation.bands
        ],
    }


def score_rows(evaluation: Evaluation) -> list[tuple[str, ...]]:
    """One row under `HEADINGS` for all photos, and one for each crowd size."""
    bands = [_row(_band_name(band), band.scores) for band in evaluation.bands]
    return [_row("All", evaluation.scores), *bands]


def scores_table(evaluation: Evaluation) -> str:
    return "\n".join(
        f"{name:<15}" + "".join(f"{cell:>10}" for cell in cells)
        for name, *cells in [HEADINGS, *score_rows(evaluation)]
    )


def caveats(evaluation: Evaluation) -> list[str]:
    """What must be said beside the scores."""
    notes = []
    if seen := evaluation.trained_on:
        notes.append(
            f"The model trained on {seen:,} of these {len(evaluation.predictions):,} photos, "
            "so the scores flatter it."
        )
    if failures := evaluation.failures:
        notes.append(f"Not scored, because they could not be read: {len(failures):,}.")
    return [*notes, *evaluation.failures.values()]


def predictions_csv(evaluation: Evaluation) -> str:
    lines = [CSV_HEADER]
    for each in evaluation.predictions:
        numbers = (round(value, 3) for value in (each.label, each.count, each.low, each.high))
        lines.append(csv_line((str(each.path), *numbers, "yes" if each.trained_on else "no")))
    return "".join(lines)


def _band_name(band: Band) -> str:
    return (
        f"{band.low:g} or more" if math.isinf(band.high) else f"{band.low:g} to {band.high - 1:g}"
    )


def _row(name: str, scores: Scores | None) -> tuple[str, ...]:
    if scores is None:
        return (name, "0", "-", "-", "-", "-")
    errors = (f"{scores.mae:,.1f}", f"{scores.rmse:,.1f}", f"{scores.bias:+,.1f}")
    return (name, f"{scores.photos:,}", *errors, f"{scores.coverage:.0%}")
