import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from support.receivers import Hook
from support.sites import EVENING, ScriptedSite, pit

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.georeference import Georeference
from roughcount.core.interval import Interval
from roughcount.errors import InputError
from roughcount.pipeline import store as stores
from roughcount.pipeline.history import watched_cameras
from roughcount.pipeline.store import Store
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress


def test_only_finished_transactions_are_kept_and_can_be_read_meanwhile(tmp_path):
    with Store(path := tmp_path / "a?b.db") as store:
        with store.transaction():
            store.set_state("gate", {"fault": None})
            store.add("gate", {"count": 1})
        with pytest.raises(KeyboardInterrupt), store.transaction():
            store.add("gate", {"count": 2})
            raise KeyboardInterrupt
        with Store(path, read_only=True) as reader:
            assert list(reader.records("gate")) == [{"count": 1}]
            assert reader.states() == {"gate": {"fault": None}}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 99", "Upgrade"), ("PRAGMA application_id = 0", "not a roughcount")],
)
def test_a_newer_store_or_another_program_s_database_is_left_alone(tmp_path, change, message):
    with Store(path := tmp_path / "a.db"):
        pass
    with closing(sqlite3.connect(path)) as database:
        database.execute(change)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Store(path)
    assert path.read_bytes() == before


def test_a_store_of_version_2_keeps_its_records_and_takes_estimates(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stores, "_MIGRATIONS", stores._MIGRATIONS[:2])
        with Store(path := tmp_path / "a.db") as store, store.transaction():
            store.set_state("gate", {})
            store.add("gate", {"count": 1})
    estimate = Estimate(
        CountMap(np.arange(6, dtype=np.float32).reshape(2, 3), (30, 20)),
        Interval(5, np.float32(0.25), 0.5),
        cautions=("too_small",),
        path="é.tif",
        clock=datetime(2026, 5, 1, tzinfo=UTC),
        lines={"door": Crossings(1.5, 2)},
        georeference=Georeference("WKT", (1, 0, 5, 0, -1, 7), (1, 1)),
        marks=np.array([[1.0, 2.0]]),
    )
    with Store(path) as store, store.transaction():
        store.add_estimate("gate", 0, estimate)
    with Store(path, read_only=True) as store:
        kept = store.estimate("gate", 0)
        assert list(store.records("gate")) == [{"count": 1}]
    assert kept.to_dict(points=True) == estimate.to_dict(points=True)
    assert (kept.georeference, kept.map.size) == (estimate.georeference, (30, 20))


def write_version_3(path, monkeypatch, minutes):
    """As its `watch` left it: an alarm on, an event unsent, and the first quarter added up."""
    with monkeypatch.context() as patch:
        patch.setattr(stores, "_MIGRATIONS", stores._MIGRATIONS[:3])
        Store(path).close()
    start, above = int(EVENING.timestamp()), {"zone": "pit", "state": "above", "limit": 40.0}
    state = {"fault": None, "above": ["pit"], "day": "2026-05-01", "lines": {"door": [3, 1]}}
    state |= {"every": 60, "limits": {"pit": 40.0}, "rolled_up_to": start + 900}
    tally = {"seen": 900, "person_seconds": 45 * 900, "peak": [45, start]}
    tally |= {"seconds_over": None, "entered": None, "left": None}
    quarter = {"offset": 0, "tallies": [[None, tally], ["pit", tally | {"seconds_over": 900}]]}
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO sources VALUES (1, 'stage', ?)", [json.dumps(state)])
        database.execute("INSERT INTO quarters VALUES (1, ?, ?)", [start, json.dumps(quarter)])
        database.execute("INSERT INTO channels VALUES ('webhook', 1)")
        for text in ("sent", "unsent"):
            event = json.dumps(above | {"text": text})
            database.execute("INSERT INTO events VALUES (NULL, 1, ?, ?)", [start, event])
        for row, minute in enumerate(minutes):
            clock, figures = (
                EVENING + timedelta(minutes=minute),
                {"count": 45, "low": 4, "high": 50},
            )
            record = {"path": "stage", "time": 60 * row, "clock": clock.isoformat(), **figures}
            record |= {"zones": {"pit": figures}, "events": [above] * (row == 1)}
            values = clock.timestamp(), json.dumps(record)
            database.execute("INSERT INTO records VALUES (NULL, 1, ?, ?)", values)


@pytest.mark.parametrize(
    ("minutes", "hours"),
    [(range(20), {18: 1200}), ([*range(20), *range(-100, -90)], {16: 600, 17: None, 18: 1200})],
)
def test_a_store_of_version_3_is_read_as_it_is_and_carried_on(
    tmp_path, ink_model, monkeypatch, minutes, hours
):
    def over_limit():
        periods = Summary([site.store], {}, UTC, Progress()).periods("hour")
        return {each.start.hour: each.seconds_over for each in periods if each.zone == "pit"}

    site = ScriptedSite(tmp_path, ink_model, monkeypatch)
    write_version_3(site.store, monkeypatch, minutes)
    before = site.store.read_bytes()
    assert over_limit() == hours and site.store.read_bytes() == before
    with Hook() as hook:
        keys = f"every = 60\nhold = 0\nlimits.pit.per_m2 = 4\n[webhook]\nurl = '{hook.address}'"
        site.run([(1200, pit(45)), (1260, pit(0))], keys)
    assert [(each["id"], each["text"]) for each in hook.events] == [
        (2, "unsent"),
        (3, "stage: pit back below 4 per m² (now 2.25)"),
    ]
    assert over_limit() == hours | {18: 1260}
    with Store(site.store, read_only=True) as store:
        [alert], _ = watched_cameras(store)["stage"].episodes()
    assert (alert.began, alert.cleared) == (EVENING.timestamp(), EVENING.timestamp() + 1260)
