"""A camera as a Home Assistant device: its state, and the messages that announce its sensors."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from roughcount.core.events import WHOLE_PICTURE
from roughcount.core.findings import Record
from roughcount.core.text import slug
from roughcount.inputs.zones import Zones

if TYPE_CHECKING:
    from roughcount.inputs.map_zones import MapZones


def camera_state(record: Record, state: Mapping[str, Any]) -> Record:
    """One flat object. In a gap the counts are null, which Home Assistant shows as unknown."""
    fields = {name: record.get(name) for name in ("clock", "count", "low", "high", "smoothed")}
    fields["fault"] = state["fault"]
    for name, zone in record.get("zones", {}).items():
        fields[f"zone_{slug(name)}"] = zone["count"]
    for name, totals in record.get("lines", {}).items():
        fields |= {f"{way}_{slug(name)}": total for way, total in totals.items()}
    return fields | {f"over_{slug(zone)}": zone in state["above"] for zone in state["limits"]}


def discovery(
    topic: str, camera: str, zones: "Zones | MapZones | None", limits: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each sensor's topic below the discovery prefix, and its configuration."""
    device = slug(f"{topic}_{camera}")

    def entity(component: str, key: str, name: str, **more: str) -> tuple[str, dict[str, Any]]:
        value = f"value_json.get('{key}')"
        shown = value if component == "sensor" else f"'ON' if {value} else 'OFF'"
        return f"{component}/{device}/{key}/config", {
            "name": name,
            "unique_id": f"{device}_{key}",
            "state_topic": f"{topic}/{slug(camera)}/state",
            "value_template": f"{{{{ {shown} }}}}",
            "availability_topic": f"{topic}/status",
            "device": {"identifiers": [device], "name": camera, "manufacturer": "roughcount"},
            **more,
        }

    count = {"state_class": "measurement", "unit_of_measurement": "people"}
    total = count | {"state_class": "total_increasing"}
    yield entity("sensor", "count", "Count", **count)
    yield entity("binary_sensor", "fault", "Camera fault", device_class="problem")
    for name, zone in zones.zones.items() if zones else ():
        if not zone.exclude:
            yield entity("sensor", f"zone_{slug(name)}", name, **count)
    for name in zones.lines if zones else ():
        for way in ("in", "out"):
            yield entity("sensor", f"{way}_{slug(name)}", f"{name} {way}", **total)
    for name in limits:
        label = "Over limit" if name == WHOLE_PICTURE else f"{name} over limit"
        yield entity("binary_sensor", f"over_{slug(name)}", label, device_class="problem")
