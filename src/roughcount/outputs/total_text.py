"""A total in words and rows, for the terminal and for the report."""

from datetime import timedelta

from roughcount.analysis.totals.total import Group, Part, Total
from roughcount.core.text import count_and_range, printable, running_time
from roughcount.inputs.clock import clock_span

HEADINGS = ("Picture", "On its own", "Adds")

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


def total_table(total: Total) -> str:
    rows = {group: picture_rows(total, group) for group in total.groups}
    width = max(len(row[0]) for each in rows.values() for row in each)
    lines = []
    for group in total.groups:
        if len(total.groups) > 1:
            lines.append(group_title(total, group))
        lines += [f"{a:<{width}}  {b:>10}  {c:>7}" for a, b, c in (HEADINGS, *rows[group])]
        lines.append("")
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
