"""`roughcount summary`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from roughcount.cli.console import terminal_progress
from roughcount.cli.options import option


class By(StrEnum):
    HOUR = "hour"
    DAY = "day"


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"


def summary(
    results: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULTS...",
            help="A store of `watch`, or CSV or JSON Lines from `count`.",
            exists=True,
            dir_okay=False,
            show_default=False,
        ),
    ],
    by: Annotated[By, option("A row for each hour (the default) or day.")] = By.HOUR,
    result_format: Annotated[
        Format, option("A table (the default), or CSV.", None, "--format")
    ] = Format.TABLE,
    report: Annotated[
        Path | None, option("Write a page with a timeline and the usual week.", metavar="FILE.html")
    ] = None,
    limit: Annotated[
        list[str] | None, option("Measure the time over this limit.", metavar="ZONE=N")
    ] = None,
    timezone: Annotated[
        str | None, option("Such as Europe/Berlin. Without it, the rows' own.", metavar="NAME")
    ] = None,
) -> None:
    """Give each camera's and zone's mean, peak, and people in and out, by the hour or day.

    Time that a camera did not see is left out, and never taken for zero.

        roughcount summary counts.db --by day --report month.html
    """
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (KeyError, ValueError, OSError):
        raise typer.BadParameter("name one like Europe/Berlin", param_hint="--timezone") from None

    from roughcount.core.limits import typed_limits
    from roughcount.files import write_text
    from roughcount.outputs.destinations import check_destinations
    from roughcount.outputs.summary_rows import summary_csv, summary_table
    from roughcount.pipeline.summary import Summary

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("end its name in .html", param_hint="--report")
    check_destinations([report], results)
    with terminal_progress() as progress:
        found = Summary(results, typed_limits(limit or ()), zone, progress)
    rows = found.periods(by.value)
    as_csv = result_format is Format.CSV
    typer.echo(summary_csv(rows) if as_csv else summary_table(rows, by.value), nl=False)
    if report:
        from roughcount.outputs.reports.summary import summary_html

        write_text(report, summary_html(found.periods(By.HOUR), rows, by.value))
