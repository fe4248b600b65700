"""A spot check as a section of a report: the patches, their counts and the method."""

from pathlib import Path

from roughcount.analysis.spot_checks.check import SpotResult
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.core.labels import Label
from roughcount.core.text import running_time
from roughcount.outputs.reports.html import data_address, table, text

_THUMBNAIL = (480, 480)
_METHOD = (
    "The model's map was cut into {all_patches:,} patches that it expected to hold about ten "
    "each, or fewer. A person counted {counted:,} of them.",
    "They were drawn at random (seed {seed}), one from each stretch of neighbouring patches, with "
    "a known chance that grows with a patch's count and area. Ground where the model saw nobody "
    "had its chance too.",
    "The result is the model's total, times the ratio of the person's counts to the model's in "
    "those patches, each weighted by the inverse of its chance.",
    "The 90% range comes from how much the patches disagree with that ratio, and from any ranges "
    "that the person gave. Whatever the person missed or counted twice stays in the result.",
)


def spot_check_section(result: SpotResult, pictures: bool = True) -> str:
    """HTML for a report's body. Leave the `pictures` out of one that must show no face."""
    check, pairs = result.check, list(zip(result.patches, result.answers, strict=True))
    rows = [
        (str(number), _name(patch), _box(patch), f"{patch.expected:,.1f}", _count(answer))
        for number, (patch, answer) in enumerate(pairs, start=1)
    ]
    figures = "".join(_figure(n, *pair) for n, pair in enumerate(pairs, start=1) if pictures)
    method = " ".join(_METHOD).format(counted=len(pairs), **vars(check))
    return f"""<h2>Spot check</h2>
<p><b>{text(result.headline)}.</b> The model alone counted {check.model_count:,.0f}.</p>
<p>{text(method)}</p>
{table(("Patch", "Picture", "x, y, width, height", "Model", "Person"), rows)}
{f'<p></p><div class="photos">{figures}</div>' if figures else ""}"""


def _figure(number: int, patch: Patch, answer: Label) -> str:
    (picture := patch.picture()).thumbnail(_THUMBNAIL)
    return (
        f'<figure><img src="{data_address(picture)}" alt="Patch {number}" '
        'style="aspect-ratio: 4/3; object-fit: contain; background: #f3f2f0">'
        f"<figcaption>Patch {number}: <b>{_count(answer)}</b></figcaption></figure>"
    )


def _name(patch: Patch) -> str:
    name = Path(patch.path).name if patch.path else f"Picture {patch.index + 1}"
    return name if patch.time is None else f"{name} at {running_time(patch.time)}"


def _box(patch: Patch) -> str:
    return ", ".join(f"{each:.0f}" for each in patch.box)


def _count(answer: Label) -> str:
    if answer.low != answer.high:
        return f"{answer.low:,.10g} to {answer.high:,.10g}"
    return f"{'' if answer.exact else 'about '}{answer.low:,.10g}"
