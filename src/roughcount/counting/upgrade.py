"""Cards of formats 1 to 3 as cards of format 4. No other code knows the earlier formats."""

from typing import Any

from roughcount.counting.card import FORMAT_VERSION

# Only the shipped models learned from points then, and their runs' notes begin so.
_FROM_POINTS = "The places of heads"


def upgraded(card: dict[str, Any]) -> dict[str, Any]:
    """A damaged card is passed on as it is, for validation to name the fault."""
    old = card.get("calibration")
    if card["format_version"] == FORMAT_VERSION or not isinstance(old, dict):
        return card
    new = {name: value for name, value in card.items() if name != "calibration"}
    old = dict(old)
    new |= {"gain": old.pop("gain", 1.0), "orientation": old.pop("turn_weights", ())}
    if isinstance(margins := old.pop("margins", None), dict):
        unused = ("offset", "half_width", "easier")
        old = {name: value for name, value in old.items() if name not in unused} | margins
    new["range"] = old | {"method": "quantiles" if margins else "conformal"}
    if isinstance(new.get("history"), list):
        new["history"] = [
            run | {"points": run.get("region_labels"), "region_labels": 0}
            if isinstance(run, dict) and str(run.get("notes")).startswith(_FROM_POINTS)
            else run
            for run in new["history"]
        ]
    return new | {"format_version": FORMAT_VERSION}
