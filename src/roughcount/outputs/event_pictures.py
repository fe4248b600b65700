"""The pictures that `watch` keeps on request: one for each event, and one for reports."""

import io
from pathlib import Path

from roughcount.core.estimate import Estimate
from roughcount.core.events import Event
from roughcount.core.limits import Limit, limited_part, two_places
from roughcount.core.text import slug
from roughcount.files import atomic_file, cannot_write
from roughcount.outputs.heatmaps import fitted

_BACKDROP_SIDE = 1200


def save_event_picture(estimate: Estimate, camera: str, folder: Path, blur: bool) -> None:
    target = folder / f"{slug(camera)}-{estimate.clock:%Y%m%dT%H%M%S%z}.heatmap.jpg"
    # Where two levels are passed at once, the later event says it all.
    events = {each.zone: each for each in estimate.events}
    lines = [_sentence(estimate, each) for each in events.values()]
    caption = "\n".join([*lines, f"{camera}, {estimate.clock:%Y-%m-%d %H:%M:%S %Z}"])
    zone = next((name for name in events if name in estimate.zones), None)
    try:
        with atomic_file(target) as scratch:
            estimate.plot(blur, caption, zone).save(scratch, quality=90)
    except OSError as error:
        raise cannot_write(target, error) from error


def _sentence(estimate: Estimate, event: Event) -> str:
    if event.zone is None or event.threshold is None or event.reason:
        return str(event)
    limit = Limit((event.threshold,), bool(event.limit_per_m2))
    count = limited_part(estimate.to_dict(), event.zone).get("smoothed", 0)
    figure = f"{count:,.0f}" if event.per_m2 is None else f"{two_places(event.per_m2)} per m²"
    way = "above" if event.state == "above" else "back below"
    level = f" (level {event.level})" if event.level else ""
    return f"{event.zone}: {figure}, {way} its limit of {limit}{level}"


def backdrop(estimate: Estimate, blur: bool) -> bytes:
    """Its picture alone, as a JPEG."""
    assert estimate.picture
    image = estimate.picture()
    image = image.resize(fitted(image.size, _BACKDROP_SIDE))
    (estimate.blurred(image) if blur else image).save(encoded := io.BytesIO(), "JPEG", quality=85)
    return encoded.getvalue()
