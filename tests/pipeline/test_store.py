import sqlite3
from contextlib import closing

import pytest

from roughcount.errors import InputError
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
