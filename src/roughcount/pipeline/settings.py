"""All that decides the estimates of a run, besides its inputs and its model."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import numpy as np

from roughcount.analysis.alarms import HOLD
from roughcount.core.limits import Limit, fitted_limits, read_limits
from roughcount.counting.scale import Scale
from roughcount.errors import RoughcountError

if TYPE_CHECKING:
    from roughcount.analysis.zoning import Zoning
    from roughcount.inputs.map_zones import MapZones
    from roughcount.inputs.zones import Zones

AnyZones: TypeAlias = "Zones | MapZones | None"
ZonesSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None
"""A zones file or GeoJSON, or the content of one."""


@dataclass(frozen=True)
class Settings:
    zones: AnyZones = None
    every: float = 1.0
    duration: float = math.inf
    start: datetime | None = None
    limits: Mapping[str, Limit] = field(default_factory=dict)
    hold: float = HOLD
    ca_file: Path | None = None
    scale: Scale | None = None
    zone_later: bool = False
    """The zones only guide the lines, and the maps stay whole for `rezoned`."""
    blur: bool = False
    """Every picture that is kept is made unrecognisable."""

    def __post_init__(self) -> None:
        if not (0.001 <= self.every < math.inf and self.duration > 0 and self.hold >= 0):
            raise RoughcountError(
                "--every must be at least 0.001 seconds, --duration above 0 and --hold at least 0."
            )
        if self.scale not in (None, *get_args(Scale)):
            raise RoughcountError(f'The scale is "keep" or "fit", not {self.scale!r}.')
        zones, has_peak = {}, False
        if drawn := self.zones:
            zones = {name: drawn.has_area(name) for name, x in drawn.zones.items() if not x.exclude}
            has_peak = drawn.has_peak
        object.__setattr__(self, "limits", fitted_limits(read_limits(self.limits), zones, has_peak))

    def zoning(self) -> "Zoning | None":
        if self.zones is None:
            return None
        # Shapely takes time to load, which a count without zones need not wait for.
        from roughcount.analysis.zoning import Zoning

        return Zoning(self.zones)


def load_zones(source: ZonesSource) -> AnyZones:
    if source is None:
        return None
    from roughcount.inputs.zones import parse_json, read_json, zones_in

    if isinstance(source, Mapping):
        name = "zones"
        content = parse_json(json.dumps(source, default=np.ndarray.tolist).encode(), name)
    else:
        name, content = str(source), read_json(Path(source))
    if isinstance(content, dict) and "type" in content and "size" not in content:
        from roughcount.inputs.map_zones import map_zones

        return map_zones(content, name)
    return zones_in(content, name)
