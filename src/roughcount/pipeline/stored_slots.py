"""A slot of sums as the store keeps it."""

import math
from collections import Counter
from dataclasses import astuple
from typing import Any

from roughcount.analysis.tallies import QUARTER, Peak, Slot, Sums, Tally
from roughcount.core.limits import WHOLE_PICTURE, Limit


def slot_json(slot: Slot) -> dict[str, Any]:
    def tally_json(tally: Tally) -> dict[str, Any]:
        fields = vars(tally) | {"limits": [astuple(each) for each in tally.limits] or None}
        return {name: plain(x) for name, x in fields.items() if plain(x) is not None}

    return {
        "offset": slot.offset,
        "first": slot.first,
        "last": slot.last,
        "labels": [[*label, rows] for label, rows in slot.labels.items()],
        "tallies": {name: tally_json(tally) for name, tally in slot.tallies.items()},
    }


def plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def peak_from(values: list[float | None]) -> Peak:
    return Peak(*(math.nan if each is None else each for each in values))


def slot_from(start: int, content: dict[str, Any]) -> Slot:
    if "first" not in content:
        return _of_version_3(start, content)
    slot = Slot(start, content["offset"], content["first"], content["last"])
    slot.labels = Counter({(kind, name): rows for kind, name, rows in content["labels"]})
    for name, fields in content["tallies"].items():
        tally = slot.tallies[name] = Tally(**fields)
        tally.limits = tuple(Limit(tuple(x), per_m2) for x, per_m2 in fields.get("limits", ()))
        for measure in fields.keys() & {"count", "per_m2"}:
            seconds, _, *sums = (math.nan if x is None else x for x in fields[measure])
            setattr(tally, measure, Sums(seconds, peak_from(fields[measure][1]), *sums))
    return slot


def _of_version_3(start: int, content: dict[str, Any]) -> Slot:
    """It has no ranges or densities, and says only by its peak when in the quarter it saw."""
    whole = content["tallies"] and dict(content["tallies"]).get(None)
    seen, middle = (min(whole["seen"], QUARTER), whole["peak"][1]) if whole else (0, start)
    first = min(max(middle - seen / 2, start), start + QUARTER - seen)
    slot = Slot(start, content["offset"], first, first + seen)
    for name, old in content["tallies"]:
        tally = Tally(old["seen"], first, first + seen, seconds_over=old["seconds_over"])
        if old["peak"]:
            tally.count = Sums(old["seen"], Peak(*old["peak"]), old["person_seconds"])
        if old["seen"] or old["entered"] or old["left"]:
            tally.entered, tally.left = old["entered"], old["left"]
        renamed = f"{name} (zone)" if name == WHOLE_PICTURE else name
        slot.tallies[WHOLE_PICTURE if name is None else renamed] = tally
    return slot
