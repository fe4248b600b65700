"""A camera as a Home Assistant device: its state, and the messages that announce its sensors."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from roughcount.core.findings import Record
from roughcount.core.limits import PEAK, WHOLE_PICTURE, Limit
from roughcount.core.text import slug

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones
    from roughcount.inputs.zones import Zones

_MAKER = "roughcount"
_WAYS = ("in", "out")
_COUNT = {"state_class": "measurement", "unit_of_measurement": "people"}
_TOTAL = _COUNT | {"state_class": "total_increasing"}
_DENSITY = _COUNT | {"unit_of_measurement": "people/m²"}


class Watched(Protocol):
    """What decides a camera's sensors."""

    @property
    def zones(self) -> "Zones | MapZones | None": ...

    @property
    def limits(self) -> Mapping[str, Limit]: ...


def state_topic(topic: str, camera: str) -> str:
    return f"{topic}/{slug(camera)}/state"


def camera_state(record: Record, state: Mapping[str, Any], watched: Watched) -> Record:
    """One flat object. What was not measured is null, which Home Assistant shows as unknown."""
    fields = {name: record.get(name) for name in ("clock", "count", "low", "high", "smoothed")}
    fields["fault"] = state["fault"]
    for key, _, _, (group, name, figure) in _figures(watched):
        fields[key] = (record.get(group, {}).get(name, {}) if group else record).get(figure)
    if watched.zones and watched.zones.lines:
        fields["unwatched"] = any("gap" in line for line in record.get("lines", {}).values())
    for name in watched.limits:
        level = state["levels"].get(name, 0)
        fields |= {f"over_{slug(name)}": level > 0, f"level_{slug(name)}": level}
    return fields


def discovery(topic: str, camera: str, watched: Watched) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each sensor's topic below the discovery prefix, and its configuration."""
    device = slug(f"{topic}_{camera}")

    def entity(component: str, key: str, name: str, **more: str) -> tuple[str, dict[str, Any]]:
        value = f"value_json.get('{key}')"
        shown = value if component == "sensor" else f"'ON' if {value} else 'OFF'"
        return f"{component}/{device}/{key}/config", {
            "name": name,
            "unique_id": f"{device}_{key}",
            "state_topic": state_topic(topic, camera),
            "value_template": f"{{{{ {shown} }}}}",
            "availability_topic": f"{topic}/status",
            "device": {"identifiers": [device], "name": camera, "manufacturer": _MAKER},
            **more,
        }

    yield entity("sensor", "count", "Count", **_COUNT)
    yield entity("binary_sensor", "fault", "Camera fault", device_class="problem")
    for key, label, kind, _ in _figures(watched):
        yield entity("sensor", key, label, **kind)
    if watched.zones and watched.zones.lines:
        yield entity("binary_sensor", "unwatched", "Lines not watched", device_class="problem")
    for name, limit in watched.limits.items():
        over = "Over limit" if name == WHOLE_PICTURE else f"{name} over limit"
        yield entity("binary_sensor", f"over_{slug(name)}", over, device_class="problem")
        if len(limit.levels) > 1:
            level = "Alarm level" if name == WHOLE_PICTURE else f"{name} alarm level"
            yield entity("sensor", f"level_{slug(name)}", level, state_class="measurement")


def announced_state(configuration: bytes) -> str:
    """The state topic of a sensor that `discovery` made. Other devices' have none."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        sensor = json.loads(configuration)
        if sensor["device"]["manufacturer"] == _MAKER:
            return str(sensor["state_topic"])
    return ""


def _figures(watched: Watched) -> Iterator[tuple[str, str, dict[str, str], tuple[str, str, str]]]:
    """Each one's key, label and kind of sensor, and its place in a record."""
    if not (zones := watched.zones):
        return
    if zones.has_peak:
        yield f"{PEAK}_per_m2", "Peak density", _DENSITY, ("", "", "peak_per_m2")
    for name in (name for name, zone in zones.zones.items() if not zone.exclude):
        yield f"zone_{slug(name)}", name, _COUNT, ("zones", name, "count")
        if zones.has_area(name):
            yield f"per_m2_{slug(name)}", f"{name} density", _DENSITY, ("zones", name, "per_m2")
    for name in zones.lines:
        for way in _WAYS:
            yield f"{way}_{slug(name)}", f"{name} {way}", _TOTAL, ("lines", name, way)
