"""A total as one page that an editor can check and cite."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from roughcount.analysis.totals.total import Group, Source, Total
from roughcount.outputs.reports.html import data_address, page, table, text
from roughcount.outputs.reports.joined_picture import joined_picture
from roughcount.outputs.total_text import (
    DETAIL_HEADINGS,
    HEADINGS,
    caveats,
    detail_rows,
    group_title,
    picture_rows,
)

if TYPE_CHECKING:
    from roughcount.analysis.spot_checks.check import SpotResult

_METHOD = (
    "A neural network turned each picture into a map of how many people stand in each small patch.",
    "Pictures were joined where they share distinctive details, and only if much of their overlap "
    "then looked the same; in a video, the camera's motion was followed too.",
    "Each place was counted once, from the picture that shows it in most detail, with a blend "
    "where one picture gives way to the next.",
    "The total is the sum over all places, so nobody had to be recognised in two pictures.",
    "The range adds up the pictures' own 90% ranges, each for the part that it supplied, as if "
    "they all erred in the same direction.",
)


def total_html(total: Total, check: "SpotResult | None" = None, blur: bool = False) -> str:
    """It names files without their folders, since the page is made to be passed on.

    With a spot `check`, its result is the headline.
    """
    total, title, checked = _without_folders(total), total.headline, ""
    if check:
        from roughcount.outputs.reports.spot_check import spot_check_section

        title = total.worded(check.count, check.low, check.high)
        checked = spot_check_section(check, pictures=not blur)
    pictures = f"{len(total.parts)} picture{'s' * (len(total.parts) > 1)}"
    files = [(each.path, _taken(each), f"{_added(total, each):,.0f}") for each in total.sources]
    hashes = "\n".join(f"{each.sha256}  {text(each.path)}" for each in total.sources)
    body = f"""<h1>{text(title)}</h1>
{f"<p>The model alone: {text(total.headline)}.</p>" if check else ""}
<p class="quiet">Estimated from {pictures} by roughcount {text(total.release)},
with the model “{text(total.model)}”.</p>
{"".join(f'<p class="caveat">{text(each)}</p>' for each in caveats(total))}
{"".join(_group(total, group, blur) for group in total.groups)}
{f"<p></p>{table(DETAIL_HEADINGS, details)}" if (details := detail_rows(total)) else ""}
{checked}
<h2>Method</h2>
<p>{" ".join(map(text, _METHOD))}</p>
<h2>What was not visible</h2>
<ul>{"".join(f"<li>{text(each)}</li>" for each in _not_visible(total))}</ul>
<h2>Sources</h2>
{table(("File", "Taken, by its own account", "Adds"), files)}
<p>The SHA-256 of each file, and of the model:</p>
<pre class="quiet" style="white-space: pre-wrap; font-size: .8rem">{hashes}
{text(total.model_sha256)}  model.onnx</pre>"""
    return page(title, body)


def _group(total: Total, group: Group, blur: bool) -> str:
    joined = joined_picture(group, total.parts.index(group.parts[0]) + 1, blur)
    blurred = "It is blurred so that nobody can be recognised; the count is of the sharp pictures."
    title = group_title(total, group) if len(total.groups) > 1 else "The joined picture"
    return f"""<h2>{text(title)}</h2>
<figure><img src="{data_address(joined)}" alt="The joined picture with its heat">
<figcaption>Brighter is denser. White lines are the edges of the numbered pictures, and no picture
shows what is plain grey. Check that the heat lies on people, and that no landmark appears twice.
{blurred if blur else ""}</figcaption></figure>
{table(HEADINGS, picture_rows(total, group))}"""


def _not_visible(total: Total) -> list[str]:
    found = [
        "Anyone outside the pictures, indoors, or hidden by trees, banners or umbrellas.",
        "Anyone who came earlier or later. People who walked from one picture's part to another's "
        "between shots may be counted twice or not at all, and the range does not allow for that.",
    ]
    if at_the_rim := total.at_the_rim:
        found.append(
            f"The crowd reaches the outer edge of the pictures, where about {at_the_rim:,.0f} of "
            "those counted stand, so it probably goes on beyond them."
        )
    return [*found, *total.left_out]


def _taken(source: Source) -> str:
    return source.clock.isoformat(" ", "seconds") if source.clock else "not recorded"


def _added(total: Total, source: Source) -> float:
    return sum(part.added for part in total.parts if part.source == source)


def _without_folders(total: Total) -> Total:
    short = {each: replace(each, path=Path(each.path).name) for each in total.sources}
    groups = [
        replace(group, parts=tuple(replace(p, source=short[p.source]) for p in group.parts))
        for group in total.groups
    ]

    def shortened(messages: tuple[str, ...]) -> tuple[str, ...]:
        for long, source in short.items():
            messages = tuple(each.replace(long.path, source.path) for each in messages)
        return messages

    return replace(
        total,
        groups=tuple(groups),
        sources=tuple(short.values()),
        left_out=shortened(total.left_out),
        failures=shortened(total.failures),
    )
