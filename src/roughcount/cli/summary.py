"""`roughcount summary`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from roughcount.cli.console import terminal_progress
from roughcount.cli.options import option

_REPORT = "Report"


class By(StrEnum):
    MINUTE = "minute"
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
    by: Annotated[By, option("A row for each minute, hour (the default) or day.")] = By.HOUR,
    result_format: Annotated[
        Format, option("A table (the default), or CSV.", None, "--format")
    ] = Format.TABLE,
    report: Annotated[
        Path | None,
        option(
            "Write a page with the zones, alerts, outages and charts.", _REPORT, metavar="FILE.html"
        ),
    ] = None,
    limit: Annotated[
        list[str] | None,
        option("Judge by this limit, such as gate=50 or pit=4/m2.", metavar="ZONE=N"),
    ] = None,
    timezone: Annotated[
        str | None, option("Such as Europe/Berlin. Without it, the rows' own.", metavar="NAME")
    ] = None,
    since: Annotated[
        str | None, option("Begin here, as 2026-05-01T18:30.", None, "--from", metavar="TIME")
    ] = None,
    until: Annotated[str | None, option("End before this.", None, "--to", metavar="TIME")] = None,
    camera: Annotated[
        list[str] | None, option("Only this camera. May be repeated.", metavar="NAME")
    ] = None,
    zones: Annotated[
        Path | None, option("Draw these zones. A store has its own.", _REPORT, metavar="FILE")
    ] = None,
    picture: Annotated[
        Path | None,
        typer.Option(
            help="Draw them on this photo, or this video's first frame.",
            rich_help_panel=_REPORT,
            metavar="FILE",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
    blur: Annotated[bool, option("Make that picture unrecognisable.", _REPORT, "--blur")] = False,
) -> None:
    """Give each zone's mean and peak, and people in and out, by the minute, hour or day.

    Time that a camera did not see is left out, and never taken for zero.

        roughcount summary counts.db --by day --report month.html

        roughcount summary counts.db --from 2026-05-01T18:00 --by minute --report concert.html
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
    if (zones or picture) and not report:
        raise typer.BadParameter("--zones and --picture are drawn in it", param_hint="--report")
    check_destinations([report], [*results, zones, picture])
    limits, start, end = typed_limits(limit or ()), _time(since, "--from"), _time(until, "--to")
    with terminal_progress() as progress:
        found = Summary(
            results, limits, zone, progress, since=start, until=end, cameras=camera or ()
        )
        rows, scene = found.periods(by.value), None
        if zones or picture:
            from roughcount.pipeline.scene import read_scene

            scene = read_scene(zones, picture, blur)
        if report:
            write_text(report, found.report(by.value, scene))
    as_csv = result_format is Format.CSV
    typer.echo(summary_csv(rows) if as_csv else summary_table(rows, by.value), nl=False)


def _time(text: str | None, flag: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise typer.BadParameter("write it as 2026-05-01T18:30", param_hint=flag) from None
