"""An evaluation as JSON, as a table for people, and photo by photo as CSV."""

import math
from dataclasses import asdict
from shlex import quote
from typing import Any

from roughcount.analysis.scores import Band, Evaluation, Scores
from roughcount.core.text import printable
from roughcount.outputs.rows import csv_line

HEADINGS = ("Labelled count", "Photos", "MAE", "RMSE", "Bias", "In range")
_COLUMNS = ("path", "label", "count", "low", "high", "trained_on")
CSV_HEADERS = (csv_line(_COLUMNS), csv_line((*_COLUMNS, "class")))


def scores_json(evaluation: Evaluation) -> dict[str, Any]:
    classes = {name: asdict(scores) for name, scores in evaluation.class_scores.items()}
    return {
        **asdict(evaluation.scores),
        **({"classes": classes} if classes else {}),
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


def class_rows(evaluation: Evaluation) -> list[tuple[str, ...]]:
    """The headings and a row for each class, or nothing."""
    rows = [_row(printable(name), scores) for name, scores in evaluation.class_scores.items()]
    return [("Class", *HEADINGS[1:]), *rows] if rows else []


def scores_table(evaluation: Evaluation) -> str:
    tables = [[HEADINGS, *score_rows(evaluation)], class_rows(evaluation)]
    width = max(len(row[0]) for rows in tables for row in rows) + 1
    return "\n\n".join(
        "\n".join(f"{name:<{width}}" + "".join(f"{x:>10}" for x in cells) for name, *cells in rows)
        for rows in tables
        if rows
    )


def caveats(evaluation: Evaluation) -> list[str]:
    """What must be said beside the scores."""
    notes = []
    if seen := evaluation.trained_on:
        notes.append(
            f"The model trained on {seen:,} of these {len(evaluation.predictions):,} photos, "
            "so the scores flatter it."
        )
    if merged := evaluation.merged:
        notes.append(
            f"The model has one class, so it is scored on the sum of {', '.join(merged)}. "
            f"To score it on one, add --where {quote(f'class={merged[0]}')}."
        )
    if failures := evaluation.failures:
        notes.append(f"Not scored: {len(failures):,}.")
    return [*notes, *evaluation.failures.values()]


def predictions_csv(evaluation: Evaluation) -> str:
    """With classes, each photo has a row for its total, of blank class, and one for each class."""
    by_class = bool(evaluation.classes)
    lines = [CSV_HEADERS[by_class]]
    for name, scored in {"": evaluation.predictions, **evaluation.classes}.items():
        for each in scored:
            numbers = (round(value, 3) for value in (each.label, each.count, each.low, each.high))
            seen = "yes" if each.trained_on else "no"
            lines.append(csv_line((str(each.path), *numbers, seen, *[name] * by_class)))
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
