"""What the page adds up: totals, hours of snapshots, and watched cameras."""

from datetime import datetime, timedelta

import pytest
from support.commands import wait_for
from support.crowds import ground
from support.ink import save_squares
from support.served import box, rows_of, serving

import roughcount
from roughcount.pipeline.store import Store


def made(api, *names, **more):
    key = api.act("totals", *names, **more).json()["id"]

    def done():
        latest = api.get("/api/files").json()["totals"][0]
        return (latest["id"], latest["state"]) == (key, "done") and latest

    return wait_for(done)


@pytest.fixture
def shots(folder):
    for name, x, seed in (("1.png", 0, 0), ("2.png", 200, 0), ("3.png", 0, 5)):
        ground((800, 192), seed).crop((x, 0, x + 320, 192)).save(folder / name)


def test_a_total_takes_the_zones_that_were_drawn_on_one_of_its_photos(api, shots, folder, ink):
    zones = {"stage": box(0, 0, 100, 192, exclude=True), "pit": box(100, 0, 320, 192)}
    whole = made(api, "1.png", "2.png")
    api.draw("2.png", zones)
    total, paths = made(api, "1.png", "2.png"), [folder / "1.png", folder / "2.png"]
    drawn = {"size": (320, 192), "picture": "2.png", "zones": zones}
    assert total["count"] == pytest.approx(
        roughcount.total(paths, ink, zones=drawn).count, abs=0.01
    )
    assert total["count"] < 0.9 * whole["count"] and total["zone_rows"][0][0] == "pit"
    api.draw("1.png", {"bar": box(0, 0, 50, 50)})
    assert "Not used: the zones of 2.png." in made(api, "1.png", "2.png")["notes"]


def test_a_total_is_the_library_s_and_is_kept_with_its_report(folder, shots, ink, ink_model):
    with serving(folder, ink_model) as api:
        apart = made(api, "1.png", "3.png")
        added = made(api, "1.png", "3.png", different_people=True)
        joined = made(api, "1.png", "2.png")
    assert apart["count"] is None and "--" not in apart["notes"][0] and added["count"] > 0
    expected = roughcount.total([folder / "1.png", folder / "2.png"], ink)
    assert joined["count"] == pytest.approx(expected.count, abs=0.001)
    with serving(folder) as api:
        assert expected.headline in api.get(f"/api/totals/{joined['id']}/report.html").text
        api.delete(f"/api/totals/{joined['id']}")
        assert api.get(f"/api/totals/{joined['id']}/0.jpg").status_code == 404


def test_snapshots_are_summarised_by_the_hour(api, folder):
    for minute, number in ((0, 10), (20, 20), (40, 30)):
        save_squares(folder / "gate" / f"2026-05-01_18-{minute:02}-00.png", number)
    api.count()
    [hour] = rows_of(api.act("files/summary.csv").text)
    assert (hour["camera"], hour["mean"], hour["peak"]) == ("gate", "20.0", "30.0")


def test_watched_cameras_are_shown_with_their_state_and_summary(api, folder):
    assert api.get("/api/cameras").json() == {"cameras": []}
    (folder / "site.toml").write_text('store = "../counts.db"\n[cameras.a]\nsource = "${SECRET}"')
    (folder / "other.db").write_text("another program's")
    cameras = {
        "hall": (0, None, []),
        "gate": (0, None, ["total"]),
        "lift": (0, "frozen", []),
        "old": (2, None, []),
    }
    with Store(folder.parent / "counts.db") as store:
        with store.transaction():
            for name, (hours, fault, above) in cameras.items():
                clock = datetime.now().astimezone() - timedelta(hours=hours)
                store.set_state(
                    name, {"every": 600, "limits": {"total": 5}, "fault": fault, "above": above}
                )
                record = {"path": name, "time": 0, "count": 7, "low": 5, "high": 9}
                record |= {"frozen": bool(fault)}
                store.add(name, record | {"clock": clock.isoformat()}, clock.timestamp())
        found = api.get("/api/cameras").json()["cameras"]
    assert [each["state"] for each in found] == ["above", "counting", "frozen", "stopped"]
    assert (found[0]["record"]["text"]["count"], found[0]["day"][0]["stretches"][0]["peak"]) == (
        "7",
        7,
    )
    assert {x["camera"] for x in rows_of(api.get("/api/cameras/summary.csv").text)} == {*cameras}
    report = api.get("/api/cameras/summary.html", params={"camera": "gate"}).text
    assert ("<h2>gate</h2>" in report, "<h2>hall</h2>" in report) == (True, False)
