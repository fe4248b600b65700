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
from roughcount.core.interval import Interval

_PLAIN = ("unfamiliarity", "blackout", "model", "subject", "of_people", "path", "time")


def packed(estimate: Estimate) -> bytes:
    fields = {name: getattr(estimate, name) for name in _PLAIN} | {
        "size": estimate.map.size,
        "classes": estimate.map.classes,
        "spread": _plain(estimate.interval),
        "class_intervals": {name: _plain(x) for name, x in estimate.class_intervals.items()},
        "cautions": estimate.cautions,
        "clock": estimate.clock and estimate.clock.isoformat(),
        "lines": dict(estimate.lines),
        "georeference": estimate.georeference and asdict(estimate.georeference),
    }
    text = json.dumps(fields, default=np.generic.item)
    arrays: dict[str, Any] = {
        "fields": text.encode(),
        "cells": estimate.map.layers,
        "marks": estimate.marks,
        "sizes": estimate.sizes,
        "doubt": estimate.interval.doubt,
    }
    np.savez_compressed(
        content := io.BytesIO(), **{n: x for n, x in arrays.items() if x is not None}
    )
    return content.getvalue()


def _plain(interval: Interval) -> dict[str, float]:
    return {name: value for name, value in vars(interval).items() if name != "doubt"}


def unpacked(content: bytes) -> Estimate:
    with np.load(io.BytesIO(content)) as arrays:
        fields, cells = json.loads(arrays["fields"].item()), arrays["cells"]
        marks, sizes, doubt = map(arrays.get, ("marks", "sizes", "doubt"))
    place = fields["georeference"]
    return Estimate(
        CountMap(cells, tuple(fields["size"]), tuple(fields.get("classes", ()))),
        Interval(**fields["spread"], doubt=doubt),
        cautions=tuple(fields["cautions"]),
        clock=fields["clock"] and datetime.fromisoformat(fields["clock"]),
        lines={name: Crossings(*totals) for name, totals in fields["lines"].items()},
        georeference=place
        and Georeference(place["crs"], tuple(place["transform"]), tuple(place["metres"])),
        marks=marks,
        sizes=sizes,
        class_intervals={n: Interval(**x) for n, x in fields.get("class_intervals", {}).items()},
        **{name: fields[name] for name in _PLAIN if name in fields},
    )
