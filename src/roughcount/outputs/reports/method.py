"""What a camera's report says of its model, its settings and how its figures were made."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isnan

from roughcount.analysis.alarms import CLEAR_SHARE
from roughcount.analysis.tallies import Tally
from roughcount.core.limits import PEAK, WHOLE_PICTURE, plain, read_limits
from roughcount.outputs.reports.account import Account
from roughcount.outputs.reports.event_tables import Times, title
from roughcount.outputs.summary_rows import share

_CAUTIONS = {
    "unfamiliar": "were unlike those that the model's range was calibrated on",
    "too_small": "showed people too small to be counted well",
}


def settings_text(account: Account, times: Times) -> Iterator[str]:
    """Sentences on this camera."""
    labels, runs = account.whole.labels, account.runs
    models = {name: rows for (kind, name), rows in labels.items() if kind == "model"}
    stated = {run["model"]["name"]: run["model"] for run in runs}
    for name in models or stated:
        about = stated.get(name)
        more = f" (method {about['method']}, SHA-256 {about['sha256'][:12]})" if about else ""
        yield f"Counted by the model “{name}”{more}."
        if about and not about["calibrated"]:
            yield "It had too few photos to calibrate its range, which is a guess."
    if not (models or stated):
        yield "The results do not name their model."
    if versions := list(dict.fromkeys(run["version"] for run in runs)):
        yield f"Watched with roughcount {' and '.join(versions)}."
    rows, count = sum(models.values()), account.whole.tallies.get(WHOLE_PICTURE, Tally()).count
    # Sums without a range are from a store of version 3, which did not count its pictures.
    if rows and count and not isnan(count.low):
        step = float(f"{count.seconds / rows:.2g}")
        yield f"{rows:,} pictures were counted, one every {step:g} s."
    if holds := list(dict.fromkeys(plain(run["hold"]) for run in runs if run["limits"])):
        yield f"An alarm waited for {' or '.join(holds)} s."
    for before, run in pairwise(runs):
        old, new = read_limits(before["limits"]), read_limits(run["limits"])
        for name in (name for name in old | new if old.get(name) != new.get(name)):
            change = f"from {old.get(name, 'none')} to {new.get(name, 'none')}"
            yield f"At {times(run['since'])} the limit of “{title(name, account)}” went {change}."
    for (kind, name), number in labels.items():
        if kind == "caution" and rows:
            yield f"Of the pictures, {share(number / rows)} {_CAUTIONS.get(name, name)}."
        if kind == "too far":
            yield f"Part of “{name}” is too far away; its area and density are of the near part."
    ground = next(
        (s.zones["ground"] for s in account.scenes if s.zones and s.zones.get("ground")), None
    )
    if ground:
        yield (
            f"Areas come from {len(ground['points'])} measured places on the ground, and a camera "
            f"height of {plain(ground['camera_height_m'])} m."
        )


def method_text(accounts: Sequence[Account]) -> Iterator[str]:
    """Paragraphs on all the cameras."""
    what = " or ".join(dict.fromkeys(each.subject for each in accounts))
    tallies = [pair for each in accounts for pair in each.whole.tallies.items()]
    yield (
        f"A model estimates from each picture how many {what} are in each part of it, and a "
        "zone's count is the sum over its outline. It counts those who are visible. Each figure "
        "comes with a range that is made to hold the true number 9 times in 10, on pictures like "
        "those that the model was calibrated on. The range of a mean is the mean of the ranges."
    )
    if any(tally.per_m2 for _, tally in tallies):
        peak = any(name == PEAK and not tally.count for name, tally in tallies)
        yield (
            "A density is a zone's count over its area."
            + " The densest spot is the highest density over about 4 m² anywhere in view." * peak
            + " Its range allows for the count, and not for an error in the area. The method has "
            "not been measured in a real crush."
        )
    if any(tally.limits for _, tally in tallies) or any(each.alerts for each in accounts):
        yield (
            "An alarm is raised when the median of the last five pictures has stayed above its "
            f"limit for a set wait, and cleared when it has stayed at or below {CLEAR_SHARE:.0%} "
            "of the limit for as long. Snapshots in a folder are taken one by one. An alert runs "
            "from the first picture above the limit to the last. “Over limit” adds up every "
            "picture above it, including those too few to raise an alarm."
        )
    yield (
        "Each picture stands for the time until the next. Time that was not seen is left out of "
        "every figure, and never taken for zero."
    )
