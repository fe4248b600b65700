import csv
import io
import json
import signal
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
from PIL import Image
from support.commands import json_lines, run, start, wait_for
from support.ink import save_squares, squares
from support.videos import Camera, write_video

from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.video.decoding import Video

LEFT = {"points": [[0, 0], [16, 0], [16, 192], [0, 192]], "area_m2": 6}


@pytest.fixture
def count(ink_model, tmp_path):
    def count(*arguments):
        model = [] if "--model" in arguments else ["--model", ink_model]
        return run("count", *model, *arguments, cwd=tmp_path)

    return count


def write_zones(folder, name):
    (folder / "zones.json").write_text(json.dumps({"size": [320, 192], "zones": {name: LEFT}}))


def test_a_messy_folder_gives_each_photo_its_own_result_and_heat_map(count, tmp_path):
    names = {"a.1.png": 1, "a.2.png": 2, "x/1.PNG": 3, "y/1.PNG": 4, "群衆.png": 5}
    for name, number in names.items():
        save_squares(tmp_path / "in" / name, number)
    whole = save_squares(tmp_path / "in/cut.jpg", 9).read_bytes()
    (tmp_path / "in/cut.jpg").write_bytes(whole[: len(whole) // 2])
    for name in (".DS_Store", "._a.1.png", "notes.txt"):
        (tmp_path / "in" / name).write_text("x")

    for _ in range(2):  # The second run finds the heat maps of the first, and leaves them out.
        result = count("in", "--format", "jsonl", "--heatmaps", "in/heat")
        records = {each["path"].removeprefix("in/"): each for each in json_lines(result.stdout)}
        assert result.returncode == 1
        assert set(records.pop("cut.jpg")) == {"path", "error"}
        assert {name: each["count"] for name, each in records.items()} == names
        assert len(list((tmp_path / "in/heat").iterdir())) == len(names)
    assert "notes.txt" in result.stderr and "cut.jpg" in result.stderr
    assert "DS_Store" not in result.stderr


def test_stray_bytes_in_a_jpeg_make_no_noise(count, tmp_path):
    data = save_squares(tmp_path / "a.jpg", 20).read_bytes()
    (tmp_path / "a.jpg").write_bytes(data.replace(b"\xff\xda", b"\0\1\2\xff\xda", 1))
    result = count("a.jpg")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[1].split() == ["20", "17", "to", "23", "a.jpg"]


def test_csv_keeps_names_as_text_and_has_columns_for_zones(count, tmp_path):
    save_squares(tmp_path / "=1+1.png", 20)
    write_zones(tmp_path, "@gate")
    assert count("=1+1.png", "--zones", "zones.json", "--output", "out.csv").stdout == ""
    [row] = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert (row["path"], row["count"]) == ("'=1+1.png", "20.0")
    assert (row["'@gate.count"], row["'@gate.per_m2"]) == ("12.0", "2.0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "a.png"], "one of the inputs"),
        (["--zones", "zones.json", "--output", "zones.json"], "one of the inputs"),
        (["--model", "nowhere"], "not a model folder"),
        (["--zones", "nowhere.json"], "no such file"),
        (["--every", "0"], "--every"),
        (["--output", "labels.csv"], "--overwrite"),
        (["--output", "labels.csv/out.csv"], "cannot be written"),
        (["--output", "out.csv", "--chart", "labels.csv/a.svg"], "cannot be written"),
        (["--output", "out.csv", "--heatmaps", "labels.csv"], "is a file"),
        (["--limit", "total=5"], "date and time"),
    ],
)
def test_a_command_that_cannot_start_changes_nothing(count, tmp_path, arguments, message):
    save_squares(tmp_path / "a.png", 1)
    write_zones(tmp_path, "gate")
    (tmp_path / "labels.csv").write_text("path,count,low,high\na.png,1,1,1\n")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    result = count("a.png", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_a_video_with_zones_events_a_chart_and_an_overlay(count, tmp_path):
    write_video(tmp_path / "a.mp4", [squares(2)] * 5 + [squares(30)] * 25)
    write_zones(tmp_path, "gate")
    result = count(
        "a.mp4", "--zones", "zones.json", "--format", "jsonl", "--limit", "gate=10", "--hold", 2,
        "--chart", "a.svg", "--heatmaps", "heat",
    )  # fmt: skip
    records = json_lines(result.stdout)
    assert [round(each["zones"]["gate"]["count"]) for each in records] == [2, 12, 12, 12, 12, 12]
    assert [each["time"] for each in records if "events" in each] == [4]
    assert "gate above 10" in result.stderr
    assert ">gate<" in (tmp_path / "a.svg").read_text()
    with Video(tmp_path / records[0]["heatmap"]) as copy:
        frames = list(copy.frames())
    assert [each.time for each in frames] == pytest.approx([n / 5 for n in range(30)])
    assert min(frames[-1].image().getpixel((8, 40))) > 100  # The black squares are now lit.


def test_an_overlay_ends_with_the_duration(count, tmp_path):
    write_video(tmp_path / "a.mp4", [squares(2)] * 30)
    options = ("--every", 2, "--duration", 2.5, "--heatmaps", "heat", "--format", "jsonl")
    with Video(tmp_path / json_lines(count("a.mp4", *options).stdout)[0]["heatmap"]) as copy:
        assert max(each.time for each in copy.frames()) == pytest.approx(2.4)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_stream_is_written_as_it_runs_and_ctrl_c_leaves_whole_files(ink_model, tmp_path):
    output = tmp_path / "out.jsonl"
    with Camera("http", 20) as camera:
        process = start(
            "count", camera.address, "--model", ink_model, "--every", 0.2, "--output", output,
            "--heatmaps", tmp_path / "heat", "--chart", tmp_path / "a.svg", stderr=subprocess.PIPE,
            # A shell's background job ignores Ctrl-C, and its children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )  # fmt: skip
        wait_for(lambda: output.exists() and output.read_text().count("\n") >= 3)
        process.send_signal(signal.SIGINT)
        messages = process.communicate(timeout=60)[1]
    records = json_lines(output.read_text())
    assert "Traceback" not in messages
    assert "s3cret" not in messages + output.read_text() + (tmp_path / "a.svg").read_text()
    [overlay] = (tmp_path / "heat").iterdir()
    with Video(overlay) as copy:
        assert len(list(copy.frames())) >= len(records)


def test_a_stream_that_refuses_is_an_error_without_the_password(count):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = count(
            f"rtsp://admin:s3cret@127.0.0.1:{closed.getsockname()[1]}/", "--format=jsonl"
        )
    assert result.returncode == 1
    assert "refused" in json_lines(result.stdout)[0]["error"]
    assert "s3cret" not in result.stdout + result.stderr


def test_records_name_their_model_and_give_a_clock_marks_and_blackouts(count, tmp_path):
    save_squares(tmp_path / "gate_20260501_183000.png", 30)
    Image.new("RGB", (320, 192)).save(tmp_path / "dead.jpg")
    dead, seen = json_lines(count(".", "--format=jsonl", "--points").stdout)
    assert (seen["model"], seen["clock"]) == ("ink", "2026-05-01T18:30:00.000")
    assert len(seen["points"]) == 30 and max(x for x, _ in seen["points"]) <= 48
    assert (dead["count"], dead["blackout"], dead.get("points")) == (None, True, None)


def test_photos_and_video_have_one_default_model(tmp_path):
    picture = draw_scene(20, 0).image.resize((160, 120))
    picture.save(tmp_path / "a.jpg")
    write_video(tmp_path / "b.mp4", [picture])
    records = json_lines(run("count", tmp_path, "--format=jsonl").stdout)
    assert [each["model"] for each in records] == ["bundled", "bundled"]


def test_limits_and_a_chart_on_snapshots_follow_each_folder_s_clock(count, tmp_path):
    # The names sort otherwise than the clocks, and a dead camera must not clear the alarm.
    for minute, number in enumerate([20, 60, 60, 0, 0, 60, 20, 20]):
        save_squares(tmp_path / f"hall/{9 - minute}_20260501_18{minute:02}00.png", number)
    save_squares(tmp_path / "yard/20260501_180000.png", 60)
    result = count("hall", "yard", "--limit=total=50", "--chart=a.svg", "--format=jsonl")
    events = [
        (each["clock"][11:16], event["state"])
        for each in json_lines(result.stdout)
        for event in each.get("events", ())
    ]
    assert events == [("18:02", "above"), ("18:07", "clear")]
    assert ">hall<" in (tmp_path / "a.svg").read_text()


def test_version():
    assert run("--version").stdout == f"roughcount {version('roughcount')}\n"


def test_help_loads_nothing_heavy():
    script = "import sys, roughcount.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "PIL", "onnxruntime", "torch", "pydantic"} & set(loaded)


def test_an_option_that_takes_one_value_is_refused_twice(ink_model, tmp_path):
    photo = save_squares(tmp_path / "a.png", 3)
    result = run("count", photo, "--model", "fast", "--model", ink_model)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--model" in result.stderr and "twice" in result.stderr
