"""The report of an event, or of a month: what each camera saw, and what it did not."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import groupby

from roughcount.analysis.episodes import Outage
from roughcount.analysis.summary import names_in
from roughcount.core.limits import WHOLE_PICTURE
from roughcount.outputs.reports import event_tables as tables
from roughcount.outputs.reports import timelines
from roughcount.outputs.reports.account import Account
from roughcount.outputs.reports.event_tables import Times, title
from roughcount.outputs.reports.html import page, text
from roughcount.outputs.reports.method import method_text, settings_text
from roughcount.outputs.reports.scene import scene_svg

_DAY = 86_400
_MOST_CHARTS = 12
_MOST_OPEN_ROWS = 300
_MOST_OPEN_OUTAGES = 50
_UNITS = (("week", 7 * _DAY), ("day", _DAY), ("hour", 3600), ("minute", 60), ("second", 1))
_STYLE = """<style>
h2 { margin-bottom: 0; overflow-wrap: anywhere } h1 + p, h2 + p { margin-top: .2rem }
h3 { margin: 1.8rem 0 .4rem } h4 { margin: 1rem 0 .2rem }
table { width: 100%; font-size: .9rem } th { vertical-align: bottom }
figure { break-inside: avoid } figure svg { display: block; width: 100% }
figure .scene { width: auto; max-height: 26rem }
.key { font-size: .85rem } .key span { margin-right: 1.1em; white-space: nowrap }
.key i { display: inline-block; width: 1.5em; margin-right: .35em; vertical-align: middle }
@page { margin: 16mm 14mm;
        @bottom-right { content: counter(page) " / " counter(pages); font: 8pt system-ui } }
@media print {
  html { font-size: 10pt; print-color-adjust: exact }
  body { font-size: 1rem; margin: 0; padding: 0 }
  h2, h3, h4, h2 + p, .key { break-after: avoid } tr { break-inside: avoid }
  section + section { break-before: page } details:not([open]) { display: none }
  table { font-size: .8rem } .table { overflow: visible } th, td { padding: .2rem .35rem }
}
</style>"""


def event_html(accounts: Sequence[Account], by: str) -> str:
    start, end = min(x.start for x in accounts), max(x.end for x in accounts)
    span = Times(accounts[0].clock, start, end).span()
    parts = [_STYLE, "<h1>Crowd report</h1>"]
    if len(accounts) > 1:
        parts += [_quiet(span), tables.cameras_table(accounts)]
    parts += [f"<section>{''.join(_camera(each))}</section>" for each in accounts]
    parts += ["<h2>Method</h2>", *(f"<p>{text(x)}</p>" for x in method_text(accounts))]
    parts.append(_quiet(f"Made with roughcount {version('roughcount')}."))
    parts += [_periods(each, by) for each in accounts]
    return page(f"Crowd report, {span}", "\n".join(parts))


def _camera(account: Account) -> Iterator[str]:
    times, tallies = Times(account.clock, account.start, account.end), account.whole.tallies
    yield f"<h2>{text(account.camera)}</h2>"
    yield _quiet(f"{times.span()}. Seen for {tables.seen_share(account)} of that time.")
    for scene in account.scenes:
        if scene.zones or scene.picture:
            since = f" from {times(scene.since)}" if scene.since and account.scenes[1:] else ""
            what = "The camera's view" + " and its zones" * bool(scene.zones) + since
            blank = "" if scene.picture else " No picture was kept."
            yield f"<figure>{scene_svg(scene)}<figcaption>{what}.{blank}</figcaption></figure>"
    names = [name for name in names_in([account.whole]) if name in tallies]
    measured = [name for name in names if tallies[name].count or tallies[name].per_m2]
    lines = [name for name in names if name not in measured or tallies[name].entered is not None]
    if counted := [name for name in names if tallies[name].count]:
        yield "<h3>Counts</h3>" + tables.zones_table(account, counted, False, times)
    if dense := [name for name in names if tallies[name].per_m2]:
        yield f"<h3>{text(account.subject.capitalize())} per m²</h3>"
        yield tables.zones_table(account, dense, True, times)
    if lines:
        yield "<h3>Lines</h3>" + tables.lines_table(account, lines)
    if account.alerts or any(tallies[name].limits for name in measured):
        yield "<h3>Alerts</h3>" + tables.alerts_table(account, times)
    if any(each.replayed for each in account.alerts):
        yield _quiet("* Worked out afterwards, for a limit that was given to this report.")
    yield "<h3>Outages</h3>" + _outages(account.outages, times)
    if measured:
        yield from _charts(account, measured, lines)
    yield f"<h3>Model and settings</h3><p>{text(' '.join(settings_text(account, times)))}</p>"


def _outages(outages: list[Outage], times: Times) -> str:
    every = tables.outages_table(outages, times)
    if len(outages) <= _MOST_OPEN_OUTAGES:
        return every
    longest = sorted(outages, key=lambda each: each.start - each.end)[:_MOST_OPEN_OUTAGES]
    listed = tables.outages_table(sorted(longest, key=lambda each: each.start), times)
    note = _quiet(f"The {len(longest)} longest of {len(outages):,}.")
    return f"{note}{listed}<details><summary>All of them</summary>{every}</details>"


def _charts(account: Account, measured: list[str], lines: list[str]) -> Iterator[str]:
    tallies = account.whole.tallies
    # A zone is charted in the unit of its limit, or else as a density if it has one.
    alerted = {(each.name, each.per_m2) for each in account.alerts}
    limited = alerted | {(name, x.per_m2) for name in measured for x in tallies[name].limits}
    units = {name: [x for x in (False, True) if (name, x) in limited] for name in measured}
    room = [name for name in measured if not units[name]][:_MOST_CHARTS]
    yield "<h3>Over time</h3>" + _key(account)
    for name in measured:
        for per_m2 in units[name] or [bool(tallies[name].per_m2)] * (name in room):
            chart = timelines.figure_chart(account, name, per_m2)
            yield f"<figure><h4>{text(title(name, account))}</h4>{chart}</figure>"
    for name in lines[:_MOST_CHARTS]:
        chart, step = timelines.line_chart(account, name)
        heading = f"{text(name)}: in and out, each {_span(step)}"
        yield f"<figure><h4>{heading}</h4>{chart}</figure>"
    if account.end - account.start > 2 * _DAY:
        chart = timelines.week_chart([x for x in account.hours if x.zone == WHOLE_PICTURE])
        yield f"<figure><h4>Whole picture: the mean by weekday and hour</h4>{chart}</figure>"


def _key(account: Account) -> str:
    first, second = timelines.LEVELS
    limits = [x for tally in account.whole.tallies.values() for x in tally.limits]
    two = any(len(x.levels) > 1 for x in limits) or any(x.level for x in account.alerts)
    dot = "width: .5em; height: .5em; border-radius: 50%"
    marks = {
        "mean": f"border-top: 2px solid {timelines.FIGURE}",
        f"highest of each {_span(account.step)}": f"border-top: 1px solid {timelines.FIGURE}b0",
        "90% range": f"height: .8em; background: {timelines.RANGE}",
        "limit": f"border-top: 2px dashed {second}",
        **({"alert of level 1": f"height: .8em; background: {first}30"} if two else {}),
        "alert" + " of level 2" * two: f"height: .8em; background: {second}30",
        "its peak": f"{dot}; background: {second}",
        "not seen": f"height: .8em; background: {timelines.UNSEEN}",
    }
    spans = (f'<span><i style="{style}"></i>{name}</span>' for name, style in marks.items())
    return f'<p class="key quiet">{" ".join(spans)}</p>'


def _periods(account: Account, by: str) -> str:
    """A long list is folded away, and printed only once it is opened."""
    times, heading = Times(account.clock, account.start, account.end), text(account.camera)
    listed = "".join(
        f"<h4>{text(title(name, account))}</h4>{tables.periods_table(own, by, times)}"
        for name, own in groupby(account.periods, lambda period: period.zone)
    )
    if len(account.periods) <= _MOST_OPEN_ROWS:
        return f"<h2>{heading} by the {by}</h2>{listed}"
    return f"<details><summary>{heading} by the {by}</summary>{listed}</details>"


def _span(seconds: int) -> str:
    """Such as "minute" or "15 seconds"."""
    unit, length = next(each for each in _UNITS if seconds >= each[1])
    return unit if seconds == length else f"{seconds // length} {unit}s"


def _quiet(words: str) -> str:
    return f'<p class="quiet">{text(words)}</p>'
