"""An estimate as bytes, for the store. Zones and smoothing are worked out again from these."""

import io
import json
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.georeference import Georeference
from roughcount.core.spread import Spread

_PLAIN = ("unfamiliarity", "blackout", "model", "subject", "path", "time")


def packed(estimate: Estimate) -> bytes:
    fields = {name: getattr(estimate, name) for name in _PLAIN} | {
        "size": estimate.map.size,
        "spread": asdict(estimate.spread),
        "cautions": estimate.cautions,
        "clock": estimate.clock and estimate.clock.isoformat(),
        "lines": dict(estimate.lines),
        "georeference": estimate.georeference and asdict(estimate.georeference),
    }
    text = json.dumps(fields, default=np.generic.item)
    arrays: dict[str, Any] = {"fields": text.encode(), "cells": estimate.map.cells}
    if estimate.marks is not None:
        arrays["marks"] = estimate.marks
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def unpacked(content: bytes) -> Estimate:
    with np.load(io.BytesIO(content)) as arrays:
        fields, cells = json.loads(arrays["fields"].item()), arrays["cells"]
        marks = arrays.get("marks")
    place = fields["georeference"]
    return Estimate(
        CountMap(cells, tuple(fields["size"])),
        Spread(**fields["spread"]),
        cautions=tuple(fields["cautions"]),
        clock=fields["clock"] and datetime.fromisoformat(fields["clock"]),
        lines={name: Crossings(*totals) for name, totals in fields["lines"].items()},
        georeference=place
        and Georeference(place["crs"], tuple(place["transform"]), tuple(place["metres"])),
        marks=marks,
        **{name: fields[name] for name in _PLAIN},
    )
