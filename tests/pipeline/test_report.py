"""The report of an event, and what it is drawn from."""

import html
import json
import re
import shutil
from datetime import UTC, timedelta

import numpy as np
import pytest
from support.ink import save_squares
from support.sites import EVENING, ScriptedSite, pit

from roughcount.errors import InputError
from roughcount.outputs.reports import timelines
from roughcount.outputs.time_chart import TimeChart
from roughcount.pipeline import history
from roughcount.pipeline.scene import read_scene
from roughcount.pipeline.store import Store
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress


@pytest.fixture(scope="module")
def evening(tmp_path_factory, ink_model):
    """A breach of 15 s, a lost camera, a stop, and then a lower limit that is passed for good."""
    with pytest.MonkeyPatch.context() as patch:
        # The first alert then lies across the edge of a batch.
        patch.setattr(history, "_BATCH", 106)
        site = ScriptedSite(tmp_path_factory.mktemp("evening"), ink_model, patch)
        people = {101: 58, **dict.fromkeys([100, *range(102, 115)], 45)}
        script = [(at, pit(people.get(at, 30))) for at in range(200)]
        script += [(200, "no answer"), *((at, pit(30)) for at in range(260, 300))]
        site.run(script, "limits.pit = { per_m2 = [4, 5] }")
        site.run([(at, pit(30)) for at in range(420, 480)], "limits.pit = { per_m2 = 2 }")
    return site.store


@pytest.fixture
def drawn(monkeypatch):
    """The times and levels of each chart, which is then not drawn."""
    charts = {}

    def chart(account, name, per_m2):
        tallies = [slot.tallies[name] for slot in account.slots if name in slot.tallies]
        days, levels = timelines._levels(account, tallies, per_m2)
        charts[name] = (86_400 * days - EVENING.timestamp()).round(2), levels
        return ""

    monkeypatch.setattr(timelines, "figure_chart", chart)
    return charts


def rows_under(heading, report):
    section = report.split(f"<h3>{heading}</h3>")[1].split("<h3>")[0]
    rows = [re.findall("<td>(.*?)</td>", line) for line in section.split("<tr>")]
    return [[html.unescape(cell) for cell in each] for each in rows if each]


def report_of(*results, limits=None, **more):
    return Summary(results, limits or {}, UTC, Progress(), **more).report()


@pytest.mark.parametrize("source", ["store", "rows", "store and its backup"])
def test_every_alert_and_outage_is_listed_with_the_limit_of_its_time(
    evening, drawn, tmp_path, source
):
    with Store(evening, read_only=True) as store:
        (tmp_path / "rows").write_text("\n".join(map(json.dumps, store.records("stage"))))
    results = {"store": [evening], "rows": [tmp_path / "rows"]}
    shutil.copy(evening, tmp_path / "backup")
    report = report_of(*results.get(source, [evening, tmp_path / "backup"]))
    first, second = rows_under("Alerts", report)
    assert first[:4] == ["pit", "4 per m², level 1", "18:01:40", "0:00:15"]
    assert first[4].startswith("5.80 (") and first[5:] == ["18:01:41", "18:01:47", "18:02:02"]
    assert [*second[1:4], second[-1]] == ["2 per m²", "18:07:00", "0:01:00", "not cleared"]
    assert rows_under("Outages", report) == [
        ["Camera lost: no answer", "18:03:20", "18:04:20", "0:01:00"],
        ["Not running", "18:05:00", "18:07:00", "0:02:00"],
    ]
    assert rows_under("People per m²", report)[0][6] == "0:01:15"

    times, (mean, _, _, peak, limit, _) = drawn["pit"]
    assert np.nanmax(peak) == pytest.approx(5.8)
    assert (limit[times == 50][0], limit[times == 450][0]) == (4, 2)
    joined = ~np.isnan(mean[1:] + mean[:-1])
    assert np.diff(times)[joined].sum() == pytest.approx(300)


def test_a_part_of_the_time_and_another_limit(evening, drawn):
    part = {"since": EVENING.replace(minute=1, tzinfo=None), "until": EVENING.replace(minute=6)}
    report = report_of(evening, limits={"total": 40}, **part)
    assert "18:01:00 to 18:06:00" in report and "Seen for 60%" in report
    assert [each[:4] for each in rows_under("Alerts", report)] == [
        ["Whole picture *", "40", "18:01:40", "0:00:15"],
        ["pit", "4 per m², level 1", "18:01:40", "0:00:15"],
    ]
    assert rows_under("Outages", report)[-1] == ["Not running", "18:05:00", "18:06:00", "0:01:00"]
    [always, _] = rows_under("Alerts", report_of(evening, limits={"total": 10}, **part))
    assert always[2:4] == ["18:01:00", "0:04:00"]
    with pytest.raises(InputError, match="run from 2026-05-01 18:00 to 2026-05-01 18:08"):
        report_of(evening, since=EVENING + timedelta(days=1))
    with pytest.raises(InputError, match="Choose from: stage"):
        report_of(evening, cameras=["yard"])


def test_a_short_breach_in_a_long_report_is_listed_and_seen_time_is_not_stretched(evening, drawn):
    report = report_of(evening, since=EVENING - timedelta(days=1), until=EVENING + timedelta(1))
    times, (_, _, _, peak, _, _) = drawn["pit"]
    assert (times.min(), times.max(), np.nanmax(peak)) == (0, 480, pytest.approx(5.8))
    assert len(rows_under("Alerts", report)) == 2
    assert [each[0] for each in rows_under("Outages", report)][::3] == ["No rows"] * 2


def test_a_picture_must_have_the_shape_of_the_zones(evening, drawn, tmp_path):
    summary = Summary([evening], {}, UTC, Progress())
    assert "No picture was kept" in summary.report()
    square = read_scene(None, save_squares(tmp_path / "a.png", 9, (256, 256)), blur=False)
    assert summary.report(scene=square).count("image/jpeg") == 1
    with pytest.raises(InputError, match="another shape"):
        summary.report(scene=read_scene(None, save_squares(tmp_path / "b.png", 9), blur=False))


def test_the_chart_of_count_follows_its_start():
    chart = TimeChart(60, EVENING.replace(minute=30, tzinfo=None))
    for minute in range(21):
        chart.add({"path": "a.mp4", "time": 60 * minute, "count": 5, "low": 4, "high": 6})
    assert ">18:40<" in chart.svg() and "0:10:00" not in chart.svg()
