"""The report of an event, or of a month: what each camera saw, and what it did not."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from importlib.metadata import version
from math import isnan

from roughcount.analysis.episodes import Alert
from roughcount.analysis.summary import Clock, names_in
from roughcount.analysis.tallies import Tally
from roughcount.core.limits import PEAK, WHOLE_PICTURE, Limit
from roughcount.outputs.reports import timelines
from roughcount.outputs.reports.account import Account
from roughcount.outputs.reports.html import page, table, text
from roughcount.outputs.reports.method import method_text, settings_text
from roughcount.outputs.reports.scene import scene_svg
from roughcount.outputs.summary_rows import duration, share, summary_cells

_DAY = 86_400
_MOST_CHARTS = 12
_MOST_OPEN_ROWS = 300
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
  .table { overflow: visible } th, td { padding: .2rem .35rem }
}
</style>"""


def event_html(accounts: Sequence[Account], by: str) -> str:
    times = _Times(accounts[0].clock, min(x.start for x in accounts), max(x.end for x in accounts))
    parts = [_STYLE, "<h1>Crowd report</h1>"]
    if len(accounts) > 1:
        rows = (
            (x.camera, _highest(x.whole.tallies.get(WHOLE_PICTURE)), *_outline(x)) for x in accounts
        )
        parts.append(_quiet(times.span()))
        parts.append(
            table(("Camera", "Highest count (90% range)", "Seen", "Alerts", "Outages"), rows)
        )
    parts += [f"<section>{''.join(_camera(each))}</section>" for each in accounts]
    parts += ["<h2>Method</h2>", *(f"<p>{text(x)}</p>" for x in method_text(list(accounts)))]
    parts.append(_quiet(f"Made with roughcount {version('roughcount')}."))
    parts.append(f"<h2>By {by}</h2>")
    parts += [_periods(each, by) for each in accounts]
    return page(f"Crowd report, {times.span()}", "\n".join(parts))


class _Times:
    """Within one day, a time needs no date."""

    def __init__(self, clock: Clock, start: float, end: float) -> None:
        self._clock, self._start, self._end = clock, clock(start), clock(end)

    def __call__(self, time: float, beside: float | None = None) -> str:
        """Nor does one that stands `beside` another of its day."""
        shown = self._clock(time)
        days = [self._clock(beside)] if beside else [self._start, self._end]
        one_day = all(each.date() == shown.date() for each in days)
        zone = f" {shown:%Z}" * (shown.utcoffset() != self._start.utcoffset())
        return f"{shown:%Y-%m-%d} " * (not one_day) + f"{shown:%H:%M:%S}{zone}"

    def span(self) -> str:
        end = self(self._end.timestamp())
        return f"{self._start:%A %Y-%m-%d, %H:%M:%S} to {end} ({_zone(self._start)})"


def _zone(time: datetime) -> str:
    offset = timezone(time.utcoffset() or timedelta()).tzname(None)
    return offset if time.tzname() == offset else f"{time.tzname()}, {offset}"


def _camera(account: Account) -> Iterator[str]:
    times, tallies = _Times(account.clock, account.start, account.end), account.whole.tallies
    seen, alerts, outages = _outline(account)
    yield f"<h2>{text(account.camera)}</h2>"
    yield _quiet(
        f"{times.span()}. Seen for {seen} of that time. Alerts: {alerts}. Outages: {outages}."
    )
    for scene in account.scenes:
        if scene.zones or scene.picture:
            since = f" from {times(scene.since)}" if scene.since and account.scenes[1:] else ""
            what = "The camera's view" + " and its zones" * bool(scene.zones) + since
            blank = "" if scene.picture else " No picture was kept."
            yield f"<figure>{scene_svg(scene)}<figcaption>{what}.{blank}</figcaption></figure>"
    names = [name for name in names_in([account.whole]) if name in tallies]
    measured = [name for name in names if tallies[name].count or tallies[name].per_m2]
    lines = [name for name in names if name not in measured or tallies[name].entered is not None]
    if not measured:
        yield "<p>Nothing was seen.</p>"
    else:
        yield "<h3>Zones</h3>" + _table(
            row for n in measured for row in _zone_rows(n, tallies[n], times)
        )
    if lines:
        yield "<h3>Lines</h3>" + _table(_line_row(account, name) for name in lines)
    if account.alerts or any(tallies[name].limits for name in measured):
        yield "<h3>Alerts</h3>" + _table(_alert_row(each, times) for each in account.alerts)
    if any(each.replayed for each in account.alerts):
        yield _quiet("* Worked out afterwards, for a limit that was given to this report.")
    yield "<h3>Outages</h3>" + _table(
        {
            "Cause": each.cause or "No usable picture",
            "From": times(each.start),
            "Until": times(each.end, each.start),
            "Length": duration(each.end - each.start),
        }
        for each in account.outages
    )
    if measured:
        yield from _charts(account, measured, lines)
    yield f"<h3>Model and settings</h3><p>{text(' '.join(settings_text(account)))}</p>"


def _charts(account: Account, measured: list[str], lines: list[str]) -> Iterator[str]:
    tallies = account.whole.tallies
    # A zone is charted in the unit of its limit, or else as a density if it has one.
    alerted = {(each.name, each.per_m2) for each in account.alerts}
    limited = alerted | {(name, x.per_m2) for name in measured for x in tallies[name].limits}
    units = {name: [x for x in (False, True) if (name, x) in limited] for name in measured}
    room = [name for name in measured if not units[name]][:_MOST_CHARTS]
    yield "<h3>Over time</h3>" + _key(account.step)
    for name in measured:
        for per_m2 in units[name] or [bool(tallies[name].per_m2)] * (name in room):
            chart = timelines.figure_chart(account, name, per_m2)
            yield f"<figure><h4>{text(_title(name, tallies[name]))}</h4>{chart}</figure>"
    for name in lines[:_MOST_CHARTS]:
        chart, step = timelines.line_chart(account, name)
        title = f"{text(name)}: people in and out, each {_span(step)}"
        yield f"<figure><h4>{title}</h4>{chart}</figure>"
    if account.end - account.start > 2 * _DAY:
        chart = timelines.week_chart([x for x in account.hours if x.zone == WHOLE_PICTURE])
        yield f"<figure><h4>Whole picture: the mean by weekday and hour</h4>{chart}</figure>"


def _key(step: int) -> str:
    dot = "width: .5em; height: .5em; border-radius: 50%"
    marks = {
        "mean": f"border-top: 2px solid {timelines.FIGURE}",
        f"highest of each {_span(step)}": f"border-top: 1px solid {timelines.FIGURE}b0",
        "90% range": f"height: .8em; background: {timelines.RANGE}",
        "limit": f"border-top: 2px dashed {timelines.LEVELS[1]}",
        "alert": f"height: .8em; background: {timelines.LEVELS[1]}30",
        "its peak": f"{dot}; background: {timelines.LEVELS[1]}",
        "not seen": f"height: .8em; background: {timelines.UNSEEN}",
    }
    spans = (f'<span><i style="{style}"></i>{name}</span>' for name, style in marks.items())
    return f'<p class="key quiet">{" ".join(spans)}</p>'


def _zone_rows(name: str, tally: Tally, times: _Times) -> Iterator[dict[str, str]]:
    for per_m2, sums in ((False, tally.count), (True, tally.per_m2)):
        if sums is None:
            continue
        limits = [str(each) for each in tally.limits if each.per_m2 == per_m2]
        over = bool(limits) or not (per_m2 or tally.limits)
        area = f" ({tally.area_m2:,.{int(tally.area_m2 < 100)}f} m²)" if tally.area_m2 else ""
        yield {
            "Zone": "" if per_m2 and tally.count else _title(name, tally) + area,
            "Mean (90% range)": _figure(*sums.mean(), per_m2),
            "Highest (90% range)": _figure(sums.peak.value, sums.peak.low, sums.peak.high, per_m2),
            "At": times(sums.peak.time),
            "Limit": ", then ".join(limits) or "-",
            "Over limit": duration(tally.seconds_over if over else None),
            "Over level 2": duration(tally.seconds_over_2 if over else None),
        }


def _line_row(account: Account, name: str) -> dict[str, str]:
    tally = account.whole.tallies[name]
    ways = {"In": tally.entered, "Out": tally.left}
    shown = {way: "-" if people is None else f"{people:,.0f}" for way, people in ways.items()}
    return {"Line": name, **shown, "Watched": _share_of(account, tally)}


def _alert_row(alert: Alert, times: _Times) -> dict[str, str]:
    peak, level = alert.peak, f", level {alert.level}" if alert.level else ""
    name = "Densest spot" if alert.name == PEAK and alert.per_m2 else alert.name
    return {
        "Zone": ("Whole picture" if name == WHOLE_PICTURE else name) + " *" * alert.replayed,
        "Above": f"{Limit((alert.threshold,), alert.per_m2)}{level}",
        "From": times(alert.began),
        "Length": duration(alert.length),
        "Peak (90% range)": _figure(peak.value, peak.low, peak.high, alert.per_m2) if peak else "-",
        "At": times(peak.time, alert.began) if peak else "-",
        "Alarm raised": times(alert.raised, alert.began),
        "Cleared": "not cleared" if alert.cleared is None else times(alert.cleared, alert.began),
    }


def _periods(account: Account, by: str) -> str:
    headings, *cells = (row[1:] for row in summary_cells(account.periods, by))
    listed = table(headings, cells)
    if len(cells) <= _MOST_OPEN_ROWS:
        return f"<h3>{text(account.camera)}</h3>{listed}"
    return (
        f"<details><summary>{text(account.camera)}: {len(cells):,} rows</summary>{listed}</details>"
    )


def _outline(account: Account) -> tuple[str, str, str]:
    """The share of the time that was seen, and the numbers of alerts and of outages."""
    seen = _share_of(account, account.whole.tallies.get(WHOLE_PICTURE, Tally()))
    return seen, f"{len(account.alerts):,}", f"{len(account.outages):,}"


def _share_of(account: Account, tally: Tally) -> str:
    return share(min(tally.seen / (account.end - account.start), 1))


def _highest(tally: Tally | None) -> str:
    peak = tally.count.peak if tally and tally.count else None
    return _figure(peak.value, peak.low, peak.high, False) if peak else "-"


def _figure(value: float, low: float, high: float, per_m2: bool) -> str:
    form = (".1f" if value >= 1 else ".2f") if per_m2 else ",.0f"
    spread = "" if isnan(low + high) else f" ({low:{form}} to {high:{form}})"
    return f"{value:{form}}{' per m²' * per_m2}{spread}"


def _title(name: str, tally: Tally) -> str:
    if name == PEAK and not tally.count:
        return "Densest spot"
    return "Whole picture" if name == WHOLE_PICTURE else name


def _span(seconds: int) -> str:
    """Such as "minute" or "15 seconds"."""
    unit, length = next(each for each in _UNITS if seconds >= each[1])
    return unit if seconds == length else f"{seconds // length} {unit}s"


def _table(rows: Iterable[dict[str, str]]) -> str:
    """Without the columns that are empty."""
    if not (listed := list(rows)):
        return "<p>None.</p>"
    headings = [name for name in listed[0] if any(row[name] != "-" for row in listed)]
    return table(headings, ([row[name] for name in headings] for row in listed))


def _quiet(words: str) -> str:
    return f'<p class="quiet">{text(words)}</p>'
