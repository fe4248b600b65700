import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.georeference import Georeference
from roughcount.core.interval import Interval
from roughcount.errors import InputError
from roughcount.pipeline import store as stores
from roughcount.pipeline.store import Store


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
