"""A total as bytes, with its small pictures, so that it can be reported or spot-checked later."""

import io
import json
from dataclasses import asdict, fields, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from roughcount.analysis.totals.total import Group, Part, Source, Total
from roughcount.core.drawing import Outlines
from roughcount.core.findings import ZoneCount
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.packing import packed, unpacked


def packed_total(total: Total) -> bytes:
    arrays: dict[str, Any] = {}
    for number, part in enumerate(total.parts):
        assert part.estimate.picture
        part.estimate.picture().save(picture := io.BytesIO(), "JPEG", quality=90)
        arrays[f"picture {number}"] = np.frombuffer(picture.getvalue(), np.uint8)
        arrays[f"estimate {number}"] = np.frombuffer(packed(part.estimate), np.uint8)
        arrays[f"shares {number}"] = part.shares
    described = {each.name: getattr(total, each.name) for each in fields(total)}
    described["groups"] = [
        {
            "parts": [_described(total, part) for part in group.parts],
            "between": group.between,
            "at_the_rim": group.at_the_rim,
        }
        for group in total.groups
    ]
    arrays["fields"] = json.dumps(described, default=_plain).encode()
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def unpacked_total(content: bytes) -> Total:
    with np.load(io.BytesIO(content)) as arrays:
        described = json.loads(arrays["fields"].item())
        sources = tuple(
            Source(**each | {"clock": each["clock"] and datetime.fromisoformat(each["clock"])})
            for each in described.pop("sources")
        )
        groups = tuple(
            Group(
                tuple(_part(each, arrays, sources) for each in group["parts"]),
                np.array(group["between"]),
                group["at_the_rim"],
            )
            for group in described.pop("groups")
        )
    rest: dict[str, Any] = {n: tuple(x) if isinstance(x, list) else x for n, x in described.items()}
    return Total(groups, sources, **rest)


def _described(total: Total, part: Part) -> dict[str, Any]:
    return {
        "number": total.parts.index(part),
        "source": total.sources.index(part.source),
        "added": part.zones,
        "zones": part.estimate.zones,
        "outlines": part.estimate.outlines,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, datetime):
        return value.isoformat()
    return sorted(value) if isinstance(value, frozenset) else asdict(value)


def _part(described: dict[str, Any], arrays: Any, sources: tuple[Source, ...]) -> Part:
    number, drawn = described["number"], described["outlines"]
    estimate = replace(
        unpacked(arrays[f"estimate {number}"].tobytes()),
        picture=partial(preview, arrays[f"picture {number}"].tobytes()),
        zones=_counts(described["zones"]),
        outlines=drawn
        and Outlines(tuple(drawn["size"]), drawn["zones"], frozenset(drawn["excluded"]), {}),
    )
    source = sources[described["source"]]
    return Part(source, estimate, arrays[f"shares {number}"], _counts(described["added"]))


def _counts(described: dict[str, Any] | None) -> dict[str, ZoneCount]:
    return {
        name: ZoneCount(**each | {"classes": _counts(each["classes"]) or None})
        for name, each in (described or {}).items()
    }
