"""`watch` through restarts, a clock that steps and a store that fails, on scripted cameras."""

import json
import math
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.commands import wait_for
from support.pinhole import Pinhole, standing
from support.receivers import Hook
from support.sites import EVENING, ScriptedSite, pit

from roughcount.analysis.episodes import joined
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.errors import RoughcountError
from roughcount.pipeline import history
from roughcount.pipeline.store import Store
from roughcount.pipeline.summary import Summary
from roughcount.pipeline.watch import keeper, status
from roughcount.progress import Progress

DENSITY = "hold = 0\nlimits.pit = { per_m2 = [4, 5] }"


@pytest.fixture
def site(tmp_path, ink_model, monkeypatch):
    monkeypatch.setattr(keeper, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(keeper, "_LOCK_SECONDS", 0.1)
    return ScriptedSite(tmp_path, ink_model, monkeypatch)


def records(site):
    with Store(site.store, read_only=True) as store:
        return list(store.records("stage"))


def texts(site):
    return [each["text"] for each in status.recent_events(site.store)][::-1]


def periods(path, by="hour", **more):
    found = Summary([path], more.pop("limits", {}), UTC, Progress(), **more).periods(by)
    return {(each.zone, f"{each.start:%H:%M}"): each for each in found}


def walking(seconds, people=20):
    """One more goes in with each row."""
    return [(at, pit(people, lines={"door": Crossings(n, 0)})) for n, at in enumerate(seconds)]


def test_totals_carry_on_until_midnight_and_the_summary_is_that_of_the_rows(site, monkeypatch):
    monkeypatch.setattr(history, "_BATCH", 7)
    late = EVENING.replace(hour=23)
    site.run(walking(range(0, 1200, 60)), "every = 60", start=late)
    site.run(walking(range(2400, 6000, 60)), "every = 60", start=late)
    totals = [each["lines"]["door"] for each in records(site)]
    assert [each["in"] for each in totals] == [*range(20), *range(19, 39), *range(1, 41)]
    assert [totals[row].get("unwatched") for row in (19, 20, 40)] == [None, 1260, None]

    (rows := site.store.with_name("a.jsonl")).write_text("\n".join(map(json.dumps, records(site))))
    found = periods(site.store)
    assert found == periods(rows)
    door = [found["door", hour] for hour in ("23:00", "00:00")]
    assert [(each.entered, each.seen) for each in door] == [(38, 2 / 3), (40, 2 / 3)]
    assert periods(site.store, limits={"total": 10})["total", "23:00"].seconds_over == 2400


def test_rows_after_the_clock_steps_back_are_all_summed(site):
    site.run(walking(range(7200, 9000, 60)), "every = 60")
    site.run(walking([*range(9000, 10_800, 60), *range(3600, 9000, 60)], 40), "every = 60")
    (rows := site.store.with_name("a.jsonl")).write_text("\n".join(map(json.dumps, records(site))))
    for found in (periods(site.store), periods(rows)):
        assert (found["total", "19:00"].mean, found["total", "19:00"].seen) == (40, 1)
        assert found["total", "20:00"].mean == pytest.approx((20 + 40 + 40) / 3)
        assert found["door", "19:00"].entered + found["door", "20:00"].entered == 29 + 119
    assert status.camera_statuses(site.store)[0].record == records(site)[-1]
    assert "The clock went back by 2:00:00" in Summary([site.store], {}, UTC, Progress()).report()


def test_a_line_that_is_not_watched_is_a_gap(site):
    gap = "too few frames"
    lines = [Crossings(math.nan, math.nan, at, gap) for at in range(0, 60, 20)]
    lines += [Crossings(people, 0, 40) for people in (0, 2, 3)]
    site.run([(20 * n, pit(5, lines={"door": x})) for n, x in enumerate(lines)], "every = 20")
    assert records(site)[0]["lines"]["door"]["in"] is None
    assert texts(site) == ["stage: lines unwatched (too few frames)", "stage: lines watched"]
    found = periods(site.store, "minute")
    door = [found["door", minute] for minute in ("18:00", "18:01")]
    assert [(each.entered, each.seen) for each in door] == [(None, 0), (3, 1)]
    assert found["total", "18:00"].seen == 1


@pytest.mark.parametrize("held", ["BEGIN; SELECT count(*) FROM records", "BEGIN EXCLUSIVE"])
def test_alarms_are_delivered_while_another_program_holds_the_store(site, held):
    site.run([(0, pit(5))], DENSITY)
    with closing(sqlite3.connect(site.store, isolation_level=None)) as other, Hook() as hook:
        for statement in held.split(";"):
            other.execute(statement)

        def script():
            yield 10, pit(45)
            wait_for(lambda: hook.events and "Alarms go on" in " ".join(site.heard.messages))
            other.close()
            wait_for(lambda: "being written again" in site.heard.messages[-1])
            yield 11, pit(45)

        site.run(script(), f"{DENSITY}\n[webhook]\nurl = '{hook.address}'")
    [event] = hook.events
    assert event["text"] == "stage: pit above 4 per m² (now 4.50, level 1)"
    assert [event[key] for key in ("limit", "count", "limit_per_m2", "per_m2")] == [40, 45, 4, 4.5]
    assert len(records(site)) == 3 and status.recent_events(site.store) == [event]
    with Store(site.store, read_only=True) as store:
        assert store.undelivered("webhook") == []


def test_a_full_disk_costs_rows_that_are_counted_and_no_alarm(site, monkeypatch):
    site.run([(0, pit(5))], DENSITY)
    monkeypatch.setattr(keeper, "MOST_WAITING_ROWS", 3)
    monkeypatch.setattr(Store, "add", lambda store, *_: store._all("SELECT * FROM no_room"))
    with Hook() as hook:
        script = [(at, pit(5 if at < 15 else 60)) for at in range(10, 20)]
        site.run(script, f"{DENSITY}\n[webhook]\nurl = '{hook.address}'")
    assert [each["level"] for each in hook.events] == [1, 2]
    assert "the last 10 rows" in site.heard.messages[-1] and len(records(site)) == 1


def test_an_alarm_outlasts_a_restart_but_not_its_limit_or_its_camera(site):
    site.run([(0, pit(45))], DENSITY)
    site.run([(10, pit(45))], DENSITY)
    site.run([(20, pit(45))], "hold = 0\nlimits.pit = 42")
    site.run([(30, pit(45))], name="renamed")
    assert texts(site) == [
        "stage: pit above 4 per m² (now 4.50, level 1)",
        "stage: pit no longer alarms at 4 per m² (the limit was changed)",
        "stage: pit above 42",
        "stage: pit no longer alarms at 42 (the camera is no longer watched)",
    ]


def test_a_limit_on_the_peak_reaches_the_event_and_the_summary(tmp_path, ink_model, monkeypatch):
    camera = Pinhole()
    zones = {"size": camera.size, "ground": camera.ground()}
    site = ScriptedSite(tmp_path, ink_model, monkeypatch, zones)
    crowds = [Estimate(camera.count_map(standing(each, -2, 6, 2, 10))) for each in (2, 5)]
    site.run([(0, crowds[0]), (60, crowds[1])], "every = 60\nhold = 0\nlimits.peak = 3")
    [event] = status.recent_events(site.store)
    assert [event[key] for key in ("zone", "limit", "limit_per_m2")] == ["peak", None, 3]
    peak = periods(site.store)["peak", "18:00"]
    assert (peak.mean, peak.seconds_over, peak.limit) == (None, 60, "3 per m²")
    assert peak.peak_per_m2 == pytest.approx(5, rel=0.25)


def test_keep_days_leaves_the_sums_and_the_alerts(site):
    start = (datetime.now(UTC) - timedelta(days=3)).replace(minute=0, second=0, microsecond=0)
    script = [(at, pit(47 if 600 <= at < 900 else 10)) for at in range(0, 3600, 30)]
    site.run(script, f"every = 30\n{DENSITY}", start=start)
    site.run([(3 * 86_400, pit(1))], f"every = 30\n{DENSITY}", start=start)
    before = Summary([site.store], {}, UTC, Progress(), until=start + timedelta(hours=1))
    hours, report = before.periods("hour"), before.report()
    assert len(records(site)) == 121
    site.run([(3 * 86_400 + 30, pit(1))], "every = 30", top="keep_days = 2", start=start)
    assert len(records(site)) <= 3
    after = Summary([site.store], {}, UTC, site.heard, until=start + timedelta(hours=1))
    assert after.periods("hour") == hours and hours[1].seconds_over == 300
    alerts = [each.split("<h3>Alerts")[1].split("<h3>")[0] for each in (report, after.report())]
    assert alerts[0] == alerts[1] and "0:05:00" in alerts[0]
    assert after.periods("minute") == [] and "keep_days" in site.heard.messages[-1]


def test_health_and_metrics_leave_out_what_is_not_seen(site, free_port):
    seen = []

    def look():
        with httpx.Client(base_url=f"http://127.0.0.1:{free_port}", trust_env=False) as client:
            health, metrics = client.get("/health"), client.get("/metrics").text
            assert client.get("/").status_code == 404
        samples = (x for each in text_string_to_metric_families(metrics) for x in each.samples)
        values = {
            (x.name.removeprefix("roughcount_"), x.labels.get("zone")): x.value for x in samples
        }
        seen.append((health.status_code, health.json()["cameras"]["stage"], values))

    def script():
        yield 0, pit(45)
        look()
        yield 1, "no answer"
        look()

    site.run(script(), DENSITY, top=f"port = {free_port}")
    (well, up, counted), (ill, down, lost) = seen
    assert (well, up["state"], ill, down["state"]) == (200, "above", 503, "lost")
    assert down["reason"] == "no answer"
    assert [counted[key, "pit"] for key in ("count", "per_m2", "alarm_level")] == [45, 4.5, 1]
    assert ("count", "pit") not in lost and ("per_m2", "pit") not in lost
    assert (lost["camera_up", None], lost["alarm_level", "pit"]) == (0, 1)
    with (
        socket.create_server(("127.0.0.1", free_port)),
        pytest.raises(RoughcountError, match="Port"),
    ):
        site.run([], top=f"port = {free_port}")


def test_a_camera_that_stays_down_is_lost_for_as_long_as_watch_lives(site):
    def script():
        yield 0, "the password was refused"
        [camera] = wait_for(
            lambda: [x for x in status.camera_statuses(site.store) if x.state == "lost"]
        )
        assert camera.reason == "the password was refused"

    def outages():
        with Store(site.store, read_only=True) as store:
            found = joined(history.watched_cameras(store)["stage"].episodes()[1])
        return [(each.cause, round((each.end - each.start) / 3600)) for each in found]

    start, lost = datetime.now(UTC) - timedelta(hours=5), "Camera lost: the password was refused"
    site.run(script(), start=start)
    assert [each.state for each in status.camera_statuses(site.store)] == ["stopped"]
    assert outages() == [(lost, 5)]
    assert "Seen for 0%" in Summary([site.store], {}, UTC, Progress()).report()
    site.run([(0, pit(1))], start=start + timedelta(hours=8))
    assert outages() == [(lost, 5), ("Not running", 3)]


def test_no_picture_is_kept_unless_asked_and_a_minute_is_charted_as_one(site):
    site.run([(at, pit(45)) for at in range(60)], DENSITY)
    assert b"JFIF" not in site.store.read_bytes() and not list(site.file.parent.rglob("*.jpg"))
    stretches = status.last_day(site.store, "stage")["pit"]
    assert stretches[-1].end - stretches[0].start == 60
    site.run([(100, pit(60))], f"{DENSITY}\npictures = 'kept'\nblur = true")
    assert "image/jpeg" in Summary([site.store], {}, UTC, Progress()).report()
    assert len(list(site.file.parent.rglob("stage-*.jpg"))) == 1
