"""`roughcount evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import console, terminal_progress
from roughcount.cli.options import (
    Device,
    Model,
    Overwrite,
    Processor,
    Scale,
    Where,
    option,
    scale_from,
)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="A label table: CSV, TSV or XLSX.", show_default=False)
    ],
    model: Model = None,
    result_format: Annotated[
        Format, option("A table (the default), or one JSON object.", None, "--format")
    ] = Format.TABLE,
    report: Annotated[
        Path | None, option("Write a page with a chart and the worst photos.", metavar="FILE.html")
    ] = None,
    predictions: Annotated[
        Path | None, option("Write each photo's label, count and range.", metavar="FILE.csv")
    ] = None,
    overwrite: Overwrite = False,
    where: Where = None,
    scale: Scale = None,
    device: Device = Processor.CPU,
) -> None:
    """Score a model against labelled photos.

    MAE and RMSE are the mean and root-mean-square errors. Bias is the mean of count minus label.
    "In range" is the share of labels inside the 90% range. Use photos that the model has not seen:

        roughcount evaluate test.csv --model my-model --report report.html
    """
    from roughcount.files import write_text
    from roughcount.inputs.label_table import parse_where
    from roughcount.outputs import scores
    from roughcount.outputs.destinations import check_destinations, first_line, not_results
    from roughcount.pipeline import evaluation
    from roughcount.pipeline.counter import load

    counter = load(model, device.value)
    check_destinations([report, predictions], [labels, *counter.folder.path.iterdir()])
    replaceable = None, *scores.CSV_HEADERS
    if predictions and not overwrite and first_line(predictions) not in replaceable:
        raise not_results(predictions)
    with terminal_progress() as progress:
        result = evaluation.evaluate(
            labels,
            counter,
            where=parse_where(where or []),
            scale=scale_from(scale),
            progress=progress,
        )
    if result_format is Format.JSON:
        typer.echo(json.dumps(scores.scores_json(result)))
    else:
        typer.echo(scores.scores_table(result))
    for caveat in scores.caveats(result):
        console.print(caveat, style="yellow")
    if predictions:
        write_text(predictions, scores.predictions_csv(result))
    if report:
        from roughcount.outputs.reports.evaluation import report_html

        write_text(report, report_html(result, counter.model.name, labels.name))
    if result.failures:
        raise typer.Exit(1)
