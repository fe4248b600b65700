import csv
import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.commands import json_lines, run
from support.ink import SIZE, save_squares, squares
from support.videos import write_video

import roughcount
from roughcount.inputs.drawn_scene import draw_scene

GATE = {"points": [[0, 0], [16, 0], [16, 192], [0, 192]]}
ZONES = {"size": SIZE, "zones": {"gate": GATE}}


def test_a_stream_gives_the_records_of_the_command(ink, ink_model, tmp_path):
    save_squares(tmp_path / "in/a.png", 20)
    (tmp_path / "in/b.png").write_text("damaged")
    write_video(tmp_path / "in/c.mp4", [squares(30)] * 5 + [squares(0)] * 5)
    (zones := tmp_path / "zones.json").write_text(json.dumps(ZONES))
    photo, failed, frame, blackout = estimates = list(ink.stream(tmp_path / "in", zones=zones))
    result = run("count", tmp_path / "in", "--model", ink_model, "--zones", zones, "--format=jsonl")
    assert [each.to_dict() for each in estimates] == json_lines(result.stdout)
    assert (photo.zones["gate"].count, frame.time) == (12, 0)
    assert all(math.isnan(each.zones["gate"].count) for each in (failed, blackout))
    assert all(each.plot().size == SIZE for each in (photo, frame, blackout))
    assert repr(photo) == f"<Estimate 20 (17 to 23) in {tmp_path / 'in/a.png'}>"


def test_rows_carry_the_running_totals_of_lines(ink, ink_model, tmp_path):
    pictures = [Image.new("RGB", SIZE, "white") for _ in range(21)]
    for step, picture in enumerate(pictures):
        picture.paste(squares(1).crop((0, 0, 16, 16)), (150, 30 + 6 * step))
        picture.paste(squares(1).crop((0, 0, 16, 16)).resize((32, 96)), (0, 0))
    video = write_video(tmp_path / "a.mp4", pictures)
    lines = {"size": SIZE, "lines": {"door": {"points": [[100, 96], [220, 96]]}}}
    first, last = ink.stream(video, zones=lines, every=60)
    assert first.lines["door"][:2] == (0, 0)
    assert last.lines["door"][:2] == pytest.approx((1, 0), abs=0.3)
    (zones := tmp_path / "zones.json").write_text(json.dumps(lines))
    result = run("count", video, "--model", ink_model, "--zones", zones, "--format=csv")
    *_, row = csv.DictReader(result.stdout.splitlines())
    assert float(row["door.in"]) == last.to_dict()["lines"]["door"]["in"]


def test_one_file_that_fails_raises(ink, tmp_path):
    with pytest.raises(roughcount.InputError, match="no such file"):
        list(ink.stream(tmp_path / "typo.mp4"))
    with pytest.raises(roughcount.InputError, match="stream"):
        ink.count(write_video(tmp_path / "a.mp4", [squares(30)]))


def test_a_zone_named_total_cannot_take_over_the_limit(ink, tmp_path):
    video = write_video(tmp_path / "a.mp4", [squares(30)])
    zones = ZONES | {"zones": {"total": GATE}}
    assert "total" in next(ink.stream(video, zones=zones)).zones
    with pytest.raises(roughcount.RoughcountError, match="ambiguous"):
        next(ink.stream(video, zones=zones, limits={"total": 20}))


def test_every_kind_of_photo_is_counted_and_can_be_drawn_later(ink, tmp_path):
    file, grey = save_squares(tmp_path / "a.png", 24), np.array(squares(24).convert("L"))
    with file.open("rb") as opened:
        estimates = [ink.count(each) for each in (file, file.read_bytes(), opened, grey)]
    grey[:] = 0  # A camera loop uses its buffer again.
    for estimate in estimates:
        assert estimate.count == 24
        shown = Image.open(io.BytesIO(estimate._repr_jpeg_()))
        assert min(shown.getpixel((200, 40))) > 245
        assert max(shown.getpixel((30, 100))) > 100  # The black squares are lit.


def test_marks_are_drawn_only_where_people_stand_apart():
    def marked(cells):
        estimate = roughcount.Estimate(roughcount.CountMap(cells, (640, 640)))
        return np.any(np.array(estimate.layer((640, 640))) != estimate.layer((640, 640), False))

    apart = np.zeros((20, 20), np.float32)
    apart[2::6, 2::6] = 1
    assert marked(apart) and not marked(np.full((20, 20), 6, np.float32))


def test_bgr_gives_the_count_of_rgb():
    counter, rgb = roughcount.load("fast"), np.array(draw_scene(20, 0).image.resize((320, 240)))
    assert counter.count(rgb[..., ::-1], bgr=True).count == counter.count(rgb).count
    assert counter.count(rgb[..., ::-1]).count != counter.count(rgb).count


def test_the_opencv_loop_of_the_docs_runs(ink, tmp_path, monkeypatch):
    pytest.importorskip("supervision")
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    [loop] = [each for each in re.findall(r"```python\n(.*?)```", page, re.S) if "cv2" in each]
    write_video(tmp_path / "platform.mp4", [squares(30)] * 3)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(roughcount, "load", lambda name: ink, raising=False)
    exec(loop, names := {})
    assert len(names["people"]) == pytest.approx(30, abs=2)
    assert len(list(ink.stream("marked.mp4", every=0.2))) == 3
