"""`--output` loses no earlier result."""

import csv
import os
import signal
from io import FileIO
from pathlib import Path

import pytest
from support.commands import json_lines, run
from support.ink import save_squares, squares
from support.videos import Camera, write_video

from roughcount.errors import RoughcountError
from roughcount.files import sole_writer, write_text
from roughcount.outputs import result_file
from roughcount.pipeline.batch.job import Batch
from roughcount.pipeline.batch.recorder import Recorder
from roughcount.pipeline.settings import Settings, load_zones
from roughcount.progress import Progress

ZONES = {"size": [320, 192], "zones": {"=a": {"points": [[0, 0], [16, 0], [16, 192], [0, 192]]}}}


@pytest.fixture
def count(ink_model, tmp_path, monkeypatch):
    def count(*paths, output="out.csv", settings=None, progress=None, **options):
        file = tmp_path / output
        recorder = Recorder(settings or Settings())
        job = Batch(paths, recorder, str(ink_model), file.suffix[1:], file, **options)
        return job.run(progress or Progress())

    monkeypatch.chdir(tmp_path)
    save_squares(tmp_path / "a.png", 20)
    return count


def files(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


class Interrupting(Progress):
    """Ctrl-C in the second half of a video."""

    def update(self, stage, fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.table"])
def test_a_run_that_counts_nothing_leaves_the_file_and_one_that_counts_replaces_it(
    count, tmp_path, output
):
    count("a.png", output=output)
    before = files(tmp_path)
    assert count("typo.png", output=output) == 1
    assert files(tmp_path) == before
    save_squares(tmp_path / "b.png", 30)
    count("b.png", output=output)
    assert "b.png" in (text := (tmp_path / output).read_text()) and "a.png" not in text


def test_another_kind_of_file_is_replaced_only_on_request(count, tmp_path):
    (tmp_path / "out.csv").write_text("image,count\na.png,20\n")
    with pytest.raises(RoughcountError, match="--overwrite"):
        count("a.png")
    count("a.png", overwrite=True)
    assert [row["count"] for row in rows(tmp_path / "out.csv")] == ["20.0"]


def test_an_interrupted_video_keeps_its_rows_and_the_earlier_ones(count, tmp_path):
    write_video(tmp_path / "b.mp4", [squares(30)] * 20)
    with pytest.raises(KeyboardInterrupt):
        count("b.mp4", progress=Interrupting())
    assert [row["time"] for row in rows(tmp_path / "out.csv")] == ["0.0", "1.0", "2.0"]

    count("a.png")
    before = (tmp_path / "out.csv").read_text()
    with pytest.raises(KeyboardInterrupt):
        count("b.mp4", progress=Interrupting())
    assert (tmp_path / "out.csv").read_text() == before
    assert len(rows(*tmp_path.glob("*.partial.csv"))) == 3


def test_a_restarted_live_run_adds_its_rows_and_its_columns(count, tmp_path):
    with Camera("http", 20) as camera:
        count(camera.address, settings=Settings(every=0.2, duration=1))
        first = rows(tmp_path / "out.csv")
        count(camera.address, settings=Settings(load_zones(ZONES), every=0.2, duration=1))
        (tmp_path / "out.csv").rename(tmp_path / "out.jsonl")
        with pytest.raises(RoughcountError, match="another format"):
            count(camera.address, output="out.jsonl")
    both = rows(tmp_path / "out.jsonl")
    assert [{name: row[name] for name in first[0]} for row in both[: len(first)]] == first
    assert both[0]["'=a.count"] == ""
    assert float(both[-1]["'=a.count"]) == pytest.approx(12, abs=1)
    assert set(files(tmp_path)) == {"a.png", "out.jsonl"}


@pytest.fixture
def in_excel(count, tmp_path, monkeypatch):
    """Earlier results that can be read, and neither replaced nor added to, as on Windows."""

    def unless_held(action, position):
        def guarded(*arguments):
            if Path(arguments[position]).name == "out.csv":
                raise PermissionError(13, "Access is denied")
            return action(*arguments)

        return guarded

    count("a.png")
    before = (tmp_path / "out.csv").read_bytes()
    monkeypatch.setattr(Path, "replace", unless_held(Path.replace, 1))
    monkeypatch.setattr(result_file, "FileIO", unless_held(FileIO, 0))
    yield
    assert (tmp_path / "out.csv").read_bytes() == before


def test_results_that_cannot_replace_an_open_file_are_kept_and_named(count, tmp_path, in_excel):
    save_squares(tmp_path / "b.png", 30)
    for _ in range(2):
        with pytest.raises(RoughcountError, match="open in another program") as caught:
            count("b.png")
        assert rows(Path(str(caught.value).partition("new one is ")[2]))[0]["count"] == "30.0"
    with pytest.raises(RoughcountError, match=r"out\.\w+\.new\.csv"):
        write_text(tmp_path / "out.csv", "a report")
    assert len(list(tmp_path.glob("out.*.new.csv"))) == 3


def test_a_live_run_goes_on_beside_an_open_file(count, tmp_path, in_excel):
    (progress := Progress()).warn = (warnings := []).append
    with Camera("http", 40) as camera:
        assert not count(camera.address, settings=Settings(duration=1), progress=progress)
    [kept] = tmp_path.glob("out.*.new.csv")
    assert float(rows(kept)[0]["count"]) == pytest.approx(40, abs=2) and kept.name in warnings[0]


def test_a_second_run_onto_one_output_is_refused(count, tmp_path):
    with sole_writer(tmp_path / "out.csv"):
        result = run("count", "a.png", "--model=fast", "--output=out.csv", cwd=tmp_path)
    assert result.returncode == 2 and "Another run" in result.stderr
    assert set(files(tmp_path)) == {"a.png"}


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_disk_that_fills_in_the_last_row_is_an_error_and_leaves_the_old_file(
    count, ink_model, tmp_path
):
    import resource

    write_video(tmp_path / "b.mp4", [squares(30)] * 20)
    count("b.mp4", output="out.jsonl")
    before = files(tmp_path)

    def nearly_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["out.jsonl"]) - 20,) * 2)

    for output in ("out.jsonl", "new.jsonl"):
        arguments = ["count", "b.mp4", "--model", ink_model, "--output", output]
        result = run(*arguments, cwd=tmp_path, preexec_fn=nearly_room)
        assert result.returncode == 2 and f"{output} cannot be written" in result.stderr
    after = files(tmp_path)
    assert len(json_lines(after.pop("new.jsonl").decode())) == 3
    assert after == before
