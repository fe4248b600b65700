from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.ink import SIZE, squares
from support.videos import write_video

from roughcount.analysis.alarms import Alarms
from roughcount.analysis.timeline import Timeline
from roughcount.inputs.video.decoding import Video


def count(counter, source, **options):
    return list(counter.stream([source], **options))


def rising(seconds):
    return [squares(10 + 10 * (frame // 5)) for frame in range(5 * seconds)]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".webm", ".ts"])
def test_each_container_is_counted_once_a_second(ink, tmp_path, suffix):
    records = count(ink, write_video(tmp_path / f"a b{suffix}", rising(3)))
    assert [each.time for each in records] == pytest.approx([0, 1, 2])
    assert [each.count for each in records] == pytest.approx([10, 20, 30], abs=2)


def test_sampling_follows_timestamps_and_repeats_no_frame(ink, tmp_path):
    times = [0, 0.1, 0.2, 0.3, 1.4, 1.5, 5.2, 6.0]
    video = write_video(tmp_path / "a.mkv", [squares(10 * n) for n in range(1, 9)], times)
    records = count(ink, video)
    assert [each.time for each in records] == pytest.approx([0, 1.4, 5.2, 6])
    assert [each.count for each in records] == pytest.approx([10, 50, 70, 80], abs=2)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_a_rotated_clip_comes_out_upright(tmp_path, rotation):
    stored = squares(30).rotate(-rotation, expand=True)
    with Video(write_video(tmp_path / "a.mp4", [stored], rotation=rotation)) as video:
        upright = next(video.frames()).image()
    assert np.abs(np.array(upright, float) - np.array(squares(30))).mean() < 3


def test_the_clock_comes_from_the_file_or_an_option(ink, tmp_path):
    recorded = {"creation_time": "2026-05-01T18:30:00Z"}
    video = write_video(tmp_path / "a.mp4", rising(2), metadata=recorded)
    assert count(ink, video)[1].clock == datetime(2026, 5, 1, 18, 30, 1, tzinfo=UTC)
    assert count(ink, video, start=datetime(2020, 1, 1))[1].clock == datetime(2020, 1, 1, 0, 0, 1)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".webm"])
def test_a_truncated_file_gives_its_rows_and_then_an_error(ink, tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == ".mp4" else None
    video = write_video(tmp_path / f"a{suffix}", rising(16), options=options)
    video.write_bytes(video.read_bytes()[: int(0.7 * video.stat().st_size)])
    *rows, last = count(ink, video)
    assert 2 <= len(rows) < 16
    assert [each.count for each in rows] == pytest.approx(
        [10 + 10 * int(each.time) for each in rows], abs=3
    )
    assert video.name in last.error


def test_a_file_that_is_no_video_is_an_error(ink, tmp_path):
    (tmp_path / "a.mp4").write_text("notes")
    [record] = count(ink, tmp_path / "a.mp4")
    assert "cannot be opened as video" in record.error


def test_a_blackout_is_not_an_empty_platform(ink, tmp_path):
    dead = Image.new("RGB", SIZE, (8, 8, 8))
    ImageDraw.Draw(dead).text((4, 4), "18:30:00", "white")
    video = write_video(tmp_path / "a.mp4", [squares(20)] * 5 + [dead] * 5 + [squares(40)] * 5)
    before, during, after = (each.to_dict() for each in count(ink, video))
    assert during == {
        "path": str(video), "time": 1, "count": None, "low": None, "high": None, "blackout": True,
        "model": "ink",
    }  # fmt: skip
    assert (before["smoothed"], after["smoothed"]) == pytest.approx((20, 40), abs=2)


def feed(ink, counts, times=None):
    timeline = Timeline(1, Alarms({"total": 50}, hold=3))
    return [
        timeline.add(replace(ink.count(squares(number)), time=float(second)))
        for number, second in zip(counts, times or range(len(counts)), strict=True)
    ]


def events(records):
    return [(each.time, event.state) for each in records for event in each.events]


def test_a_spike_is_smoothed_away_and_raises_no_event(ink):
    records = feed(ink, [10, 10, 10, 200, 10, 10, 10])
    assert [each.smoothed for each in records] == [10] * 7
    assert not events(records)


def test_a_count_that_hovers_at_the_limit_does_not_flap(ink):
    counts = [55] * 5 + ([47] * 6 + [53] * 6) * 2 + [20] * 7
    assert events(feed(ink, counts)) == [(3, "above"), (34, "clear")]


def test_a_gap_is_not_time_above_the_limit(ink):
    assert not events(feed(ink, [60, 60, 60], times=[0, 1, 30]))
