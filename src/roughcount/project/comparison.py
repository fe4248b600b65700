"""Whether a new model is better than the one in use."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any

from roughcount.analysis.scores import Errors
from roughcount.core.labels import LabelledPhoto
from roughcount.counting.card import fingerprint
from roughcount.errors import InputError
from roughcount.pipeline.counter import Counter
from roughcount.pipeline.evaluation import evaluate_photos
from roughcount.progress import Progress

_FEWEST_COMPARED = 5


def compare(
    photos: Sequence[LabelledPhoto],
    new_counts: Mapping[str, float],
    old: Counter,
    old_counts: Mapping[str, float],
    progress: Progress,
) -> dict[str, Any]:
    """Both mean errors, on the same photos and by counts that owe nothing to their labels.

    The counts go by fingerprint, and were made while each photo was held out. `old` counts the
    photos that it never saw. If too few can be compared, the old error is `None`.
    """
    named = {name: each for each in photos if (name := fingerprint(each.path)) in new_counts}
    seen, counts = old.card.fingerprints(), dict(old_counts)
    unseen = {each.path: name for name, each in named.items() if name not in seen}
    with suppress(InputError):  # It can count none of them.
        found = evaluate_photos([named[name] for name in unseen.values()], old, progress)
        counts |= {unseen[each.path]: each.count for each in found.predictions}
    both = [name for name in named if name in counts]
    is_fair = bool(both) and len(both) >= min(_FEWEST_COMPARED, len(photos))
    compared = both if is_fair else list(named)
    labels = [named[name].total().count for name in compared]

    def error(of: Mapping[str, float] | float) -> float | None:
        answers = [of[name] for name in compared] if isinstance(of, Mapping) else of
        return Errors.between(answers, labels).mae if labels else None

    return {
        "photos": len(compared),
        "old": error(counts) if is_fair else None,
        "new": error(new_counts),
        "constant": error(median(each.total().count for each in photos)),
    }
