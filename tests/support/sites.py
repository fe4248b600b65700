"""A `watch` whose cameras follow a script, and so get through hours in a moment."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from PIL import Image

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.interval import Interval
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.watch.cameras import read_site
from roughcount.pipeline.watch.service import watch
from roughcount.progress import Progress

EVENING = datetime(2026, 5, 1, 18, tzinfo=UTC)
ZONES = {
    "size": [64, 64],
    "zones": {"pit": {"points": [[0, 0], [32, 0], [32, 64], [0, 64]], "area_m2": 10}},
    "lines": {"door": {"points": [[48, 0], [48, 64]]}},
}


class Heard(Progress):
    def __init__(self):
        self.messages = []

    def note(self, message):
        self.messages.append(message)


def pit(people, **more):
    """So many people in the pit, and none elsewhere."""
    cells = CountMap(np.array([[people, 0]], np.float32), (64, 64))
    picture = Image.new("RGB", (64, 64), "grey").copy
    return Estimate(cells, Interval(1, np.float32(0.1), 0.1), model="ink", picture=picture, **more)


class ScriptedSite:
    def __init__(self, folder, model, monkeypatch, zones=ZONES):
        self._model, self._monkeypatch = model, monkeypatch
        self.file, self.store, self.heard = folder / "site.toml", folder / "a.db", Heard()
        (folder / "zones.json").write_text(json.dumps(zones))

    def run(self, script, keys="", top="", name="stage", start=EVENING):
        """`script` has the seconds after `start` and an estimate, or a reason for a lost camera."""

        def follow(pipeline, name, _address, _stop, timeline):
            zoning, running, last = pipeline.settings.zoning(), 0.0, None
            for second, shown in script:
                running += 0 if last is None else max(second - last, 1)
                last, reason = second, shown if isinstance(shown, str) else None
                estimate = zoning.apply(Estimate.without_count(blackout=True) if reason else shown)
                clock = start + timedelta(seconds=second)
                estimate = replace(estimate, path=name, time=running, clock=clock, live=True)
                yield timeline.add(estimate, reason and "lost", reason)

        self._monkeypatch.setattr(Pipeline, "watch", follow)
        self.file.write_text(
            f"store = 'a.db'\n{top}\n[cameras.{name}]\nsource = 'rtsp://127.0.0.1/never-opened'\n"
            f"model = '{self._model}'\nzones = 'zones.json'\n{keys}\n"
        )
        watch(read_site(self.file), self.heard)
