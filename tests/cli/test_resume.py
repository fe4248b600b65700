"""`count --resume`. A file that changes behind its stamp shows whether it was counted again."""

import json
import os

import av
import pytest
from support.commands import json_lines, run, start, wait_for
from support.ink import save_squares, squares
from support.videos import write_video

ZONES = {"size": [320, 192], "zones": {"left": {"points": [[0, 0], [32, 0], [32, 192], [0, 192]]}}}


@pytest.fixture
def count(ink_model, tmp_path):
    return lambda *arguments: run("count", "--model", ink_model, *arguments, cwd=tmp_path)


def change_unnoticed(path, number):
    before = path.stat()
    save_squares(path, number)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_new_changed_and_failed_files_are_counted_again(count, tmp_path):
    def counts(*options):
        result = count("in", "--output", "out.jsonl", *options)
        return [each.get("count") for each in json_lines(output.read_text())], result.stderr

    output, photos = tmp_path / "out.jsonl", tmp_path / "in"
    for number in (1, 2, 4):
        save_squares(photos / f"{number}.bmp", number)
    (photos / "5.bmp").write_text("not yet copied")
    assert counts()[0] == [1, 2, 4, None]

    change_unnoticed(photos / "1.bmp", 10)
    for number in (2, 3, 5):
        save_squares(photos / f"{number}.bmp", 10 * number)
    assert counts("--resume") == ([1, 20, 30, 4, 50], "Resuming: 2 of 5 are counted.\n")

    (tmp_path / "zones.json").write_text(json.dumps(ZONES))
    again, message = counts("--resume", "--zones", "zones.json")
    assert again == [10, 20, 30, 4, 50] and "other settings" in message


def test_a_killed_run_ends_with_the_files_of_an_unbroken_one(count, ink_model, tmp_path):
    for number in range(1, 60):
        save_squares(tmp_path / f"in/{number}.png", number)
    write_video(tmp_path / "in/0.mp4", [squares(3 * number) for number in range(1, 15)])
    (tmp_path / "zones.json").write_text(json.dumps(ZONES))
    options = ["in", "--zones=zones.json", "--heatmaps=heat", "--limit=left=5", "--hold=0"]
    options += ["--start=2026-05-01T18:30+02:00", "--chart=chart.svg"]

    output = tmp_path / "out.csv"
    process = start("count", "--model", ink_model, *options, "--output=out.csv", cwd=tmp_path)
    wait_for(lambda: output.exists() and output.read_text().count("\n") > 8)
    process.kill()
    process.wait()
    next((tmp_path / "heat").glob("1-*")).unlink()

    assert "Resuming" in count(*options, "--output=out.csv", "--resume").stderr
    assert len(list((tmp_path / "heat").glob("[!.]*"))) == 60
    assert "60 of 60" in count(*options, "--output=out.csv", "--resume").stderr
    chart = (tmp_path / "chart.svg").read_text()
    assert (tmp_path / "out.csv").read_text() == count(*options, "--format=csv").stdout
    assert chart == (tmp_path / "chart.svg").read_text()


def test_an_input_without_rows_gets_an_error_under_its_own_name(count, tmp_path):
    video = write_video(tmp_path / "a.mp4", [squares(5 * number) for number in range(1, 16)])
    with av.open(video) as container:
        first = next(container.demux())
    with video.open("r+b") as file:
        file.seek(first.pos)
        file.write(b"\xff" * first.size)
    save_squares(tmp_path / "b.png", 7)
    for resume in ([], ["--resume"]):
        result = count("a.mp4", "b.png", "--duration=0.5", "--output=out.jsonl", *resume)
        failed, counted = json_lines((tmp_path / "out.jsonl").read_text())
        assert (result.returncode, failed["path"], "error" in failed) == (1, "a.mp4", True)
        assert (counted["path"], counted["count"]) == ("b.png", 7)


def test_a_damaged_resume_file_costs_only_time(count, tmp_path):
    save_squares(tmp_path / "a.png", 4)
    (tmp_path / ".out.jsonl.resume").write_text("not a database\n" * 20)
    assert count("a.png", "--output=out.jsonl", "--resume").returncode == 0
    assert "1 of 1" in count("a.png", "--output=out.jsonl", "--resume").stderr


def test_resuming_needs_an_output(count, tmp_path):
    result = count(save_squares(tmp_path / "a.png", 1), "--resume")
    assert result.returncode == 2 and "--output" in result.stderr
