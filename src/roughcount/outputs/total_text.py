"""A total in words and rows, for the terminal and for the report."""

from datetime import timedelta

from roughcount.analysis.totals.total import Group, Part, Total
from roughcount.core.findings import ZoneCount
from roughcount.core.text import count_and_range, per_m2, printable, running_time
from roughcount.inputs.clock import clock_span

HEADINGS = ("Picture", "On its own", "Adds")
DETAIL_HEADINGS = ("Of which", "Count", "90% range")

_CAUTIONS = {
    "too_small": "Some people are too small to count well in {}.",
    "unfamiliar": "The model knows nothing like {}, so the count there is less sure.",
}
_LONG_SESSION = timedelta(minutes=10)


def group_title(total: Total, group: Group) -> str:
    count, spread = count_and_range(group.count, group.low, group.high)
    return f"Group {total.groups.index(group) + 1}: about {count} (90% range {spread})"


def picture_rows(total: Total, group: Group) -> list[tuple[str, str, str]]:
    """Pictures are numbered through all groups."""
    return [
        (
            f"{total.parts.index(part) + 1}. {_name(part)}",
            f"{part.estimate.count:,.0f}",
            f"{part.added:,.0f}",
        )
        for part in group.parts
    ]


def detail_rows(total: Total) -> list[tuple[str, str, str]]:
    """The total's classes and zones."""

    def row(name: str, of: ZoneCount) -> tuple[str, str, str]:
        density = "" if of.per_m2 is None else f" ({per_m2(of.per_m2)} per m2)"
        return printable(name) + density, *count_and_range(of.count, of.low, of.high)

    rows = [row(*each) for each in total.classes.items()]
    for name, zone in total.zones.items():
        rows += [
            row(name, zone),
            *(row(f"{name}: {n}", x) for n, x in (zone.classes or {}).items()),
        ]
    return rows


def total_table(total: Total) -> str:
    rows = {group: picture_rows(total, group) for group in total.groups}
    details = [DETAIL_HEADINGS, *found] if (found := detail_rows(total)) else []
    width = max(len(row[0]) for each in (*rows.values(), details) for row in each)
    lines = []
    for group in total.groups:
        if len(total.groups) > 1:
            lines.append(group_title(total, group))
        lines += [f"{a:<{width}}  {b:>10}  {c:>7}" for a, b, c in (HEADINGS, *rows[group])]
        lines.append("")
    lines += [f"{a:<{width}}  {b:>10}  {c}" for a, b, c in details] + [""] * bool(details)
    return "\n".join([*lines, total.headline])


def caveats(total: Total, remedy: str = "add --different-people") -> list[str]:
    """What a reader must know before quoting the number. `remedy` has separate groups added."""
    found = []
    if total.count is None:
        found.append(
            "No overlap was found between the groups, so they may show the same people twice. Add "
            f"a picture that links them or, if they show different people, {remedy}."
        )
    elif len(total.groups) > 1:
        found.append(
            f"The {len(total.groups)} groups could not be joined. They were added on the user's "
            "word that they show different people."
        )
    if total.excluded:
        found.append(f"Left out on the user's word: {', '.join(total.excluded)}.")
    if len(total.groups) > 1 and (total.excluded or total.zones):
        found.append("The zones apply only to the group of the picture that they were drawn on.")
    found += [
        f"The camera of {source.path} stands still, so this is how many were in view at once, not "
        "how many passed. To count those, draw a line for `roughcount count --zones`."
        for source in total.sources
        if source.stands_still
    ]
    found += [f"Read only in part: {failure}" for failure in total.failures]
    if (span := clock_span(each.clock for each in total.sources if each.clock)) > _LONG_SESSION:
        found.append(
            f"The files' clocks span {running_time(span.total_seconds())}. People who moved in "
            "that time may be counted twice or not at all."
        )
    for caution, sentence in _CAUTIONS.items():
        numbers = [str(n) for n, p in enumerate(total.parts, 1) if caution in p.estimate.cautions]
        if numbers:
            found.append(sentence.format(f"picture{'s' * (len(numbers) > 1)} {', '.join(numbers)}"))
    return [printable(each) for each in found]


def _name(part: Part) -> str:
    when = "" if part.estimate.time is None else f" at {running_time(part.estimate.time)}"
    return printable(part.source.path) + when
