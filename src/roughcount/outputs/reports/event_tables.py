"""The tables of a camera's report, and the words for its names, times and figures."""

from collections.abc import Iterable, Sequence
from datetime import timedelta, timezone
from math import isnan

from roughcount.analysis.episodes import Alert, Outage
from roughcount.analysis.summary import Clock, Period
from roughcount.analysis.tallies import Tally
from roughcount.core.limits import PEAK, WHOLE_PICTURE, Limit, two_places
from roughcount.outputs.reports.account import Account
from roughcount.outputs.reports.html import table
from roughcount.outputs.summary_rows import duration, measure_cells, share

_Row = dict[str, str]


class Times:
    """Within one day a time needs no date, and nor does one that stands beside another."""

    def __init__(self, clock: Clock, start: float, end: float) -> None:
        self._clock, self._start, self._end = clock, clock(start), clock(end)

    def __call__(self, time: float, beside: float | None = None, form: str = "%H:%M:%S") -> str:
        shown = self._clock(time)
        days = [self._clock(beside)] if beside else [self._start, self._end]
        one_day = all(each.date() == shown.date() for each in days)
        zone = f" {shown:%Z}" * (shown.utcoffset() != self._start.utcoffset())
        return f"{shown:%Y-%m-%d} " * (not one_day) + f"{shown:{form}}{zone}"

    def span(self) -> str:
        start, end = self._start, self(self._end.timestamp())
        zone = dict.fromkeys(
            [start.tzname(), timezone(start.utcoffset() or timedelta()).tzname(None)]
        )
        return f"{start:%A %Y-%m-%d %H:%M:%S} to {end} ({', '.join(map(str, zone))})"


def title(name: str, account: Account) -> str:
    if name == PEAK and not account.whole.tallies.get(name, Tally()).count:
        return "Densest spot"
    return "Whole picture" if name == WHOLE_PICTURE else name


def seen_share(account: Account, name: str = WHOLE_PICTURE) -> str:
    seen = account.whole.tallies.get(name, Tally()).seen
    return share(min(seen / (account.end - account.start), 1))


def cameras_table(accounts: Sequence[Account]) -> str:
    def row(account: Account) -> _Row:
        count = account.whole.tallies.get(WHOLE_PICTURE, Tally()).count
        return {
            "Camera": account.camera,
            "Highest count (90% range)": _figure(*count.peak.figure()) if count else "-",
            "Seen": seen_share(account),
            "Alerts": f"{len(account.alerts):,}",
            "Outages": f"{len(account.outages):,}",
        }

    return _table(map(row, accounts))


def zones_table(account: Account, names: list[str], per_m2: bool, times: Times) -> str:
    def row(name: str) -> _Row:
        tally = account.whole.tallies[name]
        sums = tally.per_m2 if per_m2 else tally.count
        assert sums
        limits = [str(each) for each in tally.limits if each.per_m2 == per_m2]
        # A store of version 3 has the time over a limit, and not the limit.
        over = bool(limits) or not (per_m2 or tally.limits)
        area = tally.area_m2 if per_m2 else None
        return {
            "Zone": title(name, account),
            "m²": f"{area:,.{int(area < 100)}f}" if area else "-",
            "Mean (90% range)": _figure(*sums.mean(), per_m2),
            "Highest (90% range)": _figure(*sums.peak.figure(), per_m2),
            "At": times(sums.peak.time),
            "Limit": ", then ".join(limits).replace(" per m²", "") or "-",
            "Over limit": duration(tally.seconds_over if over else None),
            "Over level 2": duration(tally.seconds_over_2 if over else None),
        }

    return _table(map(row, names))


def lines_table(account: Account, names: list[str]) -> str:
    def row(name: str) -> _Row:
        tally = account.whole.tallies[name]
        ways = {"In": tally.entered, "Out": tally.left}
        shown = {way: "-" if people is None else f"{people:,.0f}" for way, people in ways.items()}
        return {"Line": name, **shown, "Watched": seen_share(account, name)}

    return _table(map(row, names))


def alerts_table(account: Account, times: Times) -> str:
    def row(alert: Alert) -> _Row:
        peak, level = alert.peak, f", level {alert.level}" if alert.level else ""
        return {
            "Zone": title(alert.name, account) + " *" * alert.replayed,
            "Above": f"{Limit((alert.threshold,), alert.per_m2)}{level}",
            "From": times(alert.began),
            "Length": duration(alert.length),
            "Peak (90% range)": _figure(*peak.figure(), alert.per_m2) if peak else "-",
            "At": times(peak.time, alert.began) if peak else "-",
            "Alarm raised": times(alert.raised, alert.began),
            "Cleared": times(alert.cleared, alert.began) if alert.cleared else "not cleared",
        }

    return _table(map(row, account.alerts))


def outages_table(outages: Iterable[Outage], times: Times) -> str:
    return _table(
        {
            "Cause": each.cause or "No usable picture",
            "From": times(each.start),
            "Until": times(each.end, each.start),
            "Length": duration(each.end - each.start),
        }
        for each in outages
    )


def periods_table(periods: Iterable[Period], by: str, times: Times) -> str:
    def row(period: Period) -> _Row:
        start = times(period.start.timestamp(), form="%H:%M")
        cells = {by.title(): f"{period.start:%a %Y-%m-%d}" if by == "day" else start}
        return cells | measure_cells(period)

    return _table(map(row, periods))


def _figure(value: float, low: float, high: float, per_m2: bool = False) -> str:
    def shown(number: float) -> str:
        return two_places(number) if per_m2 else f"{number:,.{int(value < 10)}f}"

    return shown(value) + ("" if isnan(low + high) else f" ({shown(low)} to {shown(high)})")


def _table(rows: Iterable[_Row]) -> str:
    """Without the columns that are empty."""
    if not (listed := list(rows)):
        return "<p>None.</p>"
    headings = [name for name in listed[0] if any(row[name] != "-" for row in listed)]
    return table(headings, ([row[name] for name in headings] for row in listed))
