"""What the page adds up: totals, hours of snapshots, and watched cameras."""

from datetime import datetime, timedelta

import pytest
from support.commands import wait_for
from support.crowds import ground
from support.ink import save_squares
from support.served import rows_of, serving

import roughcount
from roughcount.pipeline.store import Store


def test_a_total_is_the_library_s_and_is_kept_with_its_report(folder, ink, ink_model):
    def total(*names, **more):
        key = api.act("totals", *names, **more).json()["id"]
        return wait_for(
            lambda: (
                (x := api.get("/api/files").json()["totals"][0])["state"] == "done"
                and x["id"] == key
                and x
            )
        )

    for name, x, seed in (("1.png", 0, 0), ("2.png", 200, 0), ("3.png", 0, 5)):
        ground((800, 192), seed).crop((x, 0, x + 320, 192)).save(folder / name)
    with serving(folder, ink_model) as api:
        apart, added = total("1.png", "3.png"), total("1.png", "3.png", different_people=True)
        joined = total("1.png", "2.png")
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
