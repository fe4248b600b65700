import os
import sqlite3
import stat
from pathlib import PureWindowsPath

import pytest

from roughcount.files import atomic_file, sqlite_address, write_text

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_failed_write_leaves_the_old_content_and_no_scratch_file(tmp_path):
    (target := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a.csv": "old"}


@posix_only
def test_a_private_file_behind_a_link_stays_private_and_linked(tmp_path):
    (target := tmp_path / "a.csv").touch(mode=0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink() and target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "row")
        assert reader.read() == "row"
    assert pipe.is_fifo()


@posix_only
def test_sqlite_takes_the_address_of_a_windows_share(tmp_path):
    # Here //tmp/a is /tmp/a, so the first two folders can stand for a server and its share.
    share = PureWindowsPath(f"/{tmp_path}/a b#?%ü.db")
    assert share.drive.startswith("\\\\")
    sqlite3.connect(f"{sqlite_address(share)}?mode=rwc", uri=True).close()
    assert [each.name for each in tmp_path.iterdir()] == ["a b#?%ü.db"]
    assert sqlite_address(PureWindowsPath("C:/my counts/a.db")) == "file:///C:/my%20counts/a.db"
