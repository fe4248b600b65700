import io
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from support.ink import SIZE, SQUARE, squares
from support.videos import Camera, Site, playlist, write_video

from roughcount.errors import InputError
from roughcount.inputs.cameras import live
from roughcount.inputs.cameras.live import Gap, follow
from roughcount.inputs.video.decoding import Frame, Video


def count(frame):
    return round((np.array(frame.image().convert("L")) < 128).sum() / SQUARE**2)


def until(items, kind):
    return next(item for item in items if isinstance(item, kind))


def segment(folder, number, seconds=1, size=SIZE, start=0):
    times = [start + index / 5 for index in range(5 * seconds)]
    return write_video(folder / "a.ts", [squares(number, size)] * len(times), times).read_bytes()


@pytest.mark.parametrize(
    ("fault", "value", "reason"),
    [("online", False, "lost"), ("garbled", True, "no picture"), ("size", (192, 192), "shape")],
)
def test_a_fault_is_one_gap_and_the_stream_goes_on(fault, value, reason):
    with Camera("http", 20) as camera, closing(follow(Video(camera.address), 0.1, 60)) as items:
        first, sound = next(items), getattr(camera, fault)
        setattr(camera, fault, value)
        gap = until(items, Gap)
        camera.count = 50
        setattr(camera, fault, sound)
        after = next(items)
    assert reason in gap.reason
    assert (count(first), count(after)) == (20, 50)
    assert first.time < gap.time <= after.time


def test_a_new_shape_that_lasts_is_accepted(monkeypatch):
    monkeypatch.setattr(live, "_SETTLING_SECONDS", 0.3)
    with Camera("http", 20) as camera, closing(follow(camera.address, 0.1, 60)) as items:
        next(items)
        camera.size = (192, 192)
        until(items, Gap)
        assert next(items).image().size == (192, 192)


def test_a_snapshot_address_is_polled_even_if_it_is_down_at_first():
    squares(30).save(jpeg := io.BytesIO(), "JPEG")
    with Site({}) as site, closing(follow(f"{site.address}/now.jpg?key=s3cret", 0.1, 60)) as items:
        gap = next(items)
        site.pages["/now.jpg?key=s3cret"] = jpeg.getvalue()
        assert [count(each) for each in islice(items, 3)] == [30] * 3
    assert "404" in gap.reason
    assert "s3cret" not in gap.reason


def test_streams_are_followed_side_by_side_and_stopped_from_outside():
    stop, both = threading.Event(), threading.Barrier(2, action=lambda: stop.set())

    def watch(camera):
        items = follow(camera.address, 0.1, stop=stop)
        first = until(items, Frame)
        both.wait(60)
        assert list(items) == []
        return count(first)

    with Camera("http", 20) as one, Camera("rtsp", 40) as two, ThreadPoolExecutor() as pool:
        assert list(pool.map(watch, [one, two])) == [20, 40]


def test_a_live_playlist_gives_every_row_by_its_own_times_and_then_ends(tmp_path):
    names = ["0.ts", "1.ts"]
    pages = {f"/{n}.ts": segment(tmp_path, 10 + 10 * n, 6, start=6 * n) for n in range(2)}
    # The stated lengths only say how soon the playlist is fetched again.
    pages["/live.m3u8"] = playlist(names[:1], 1, finished=False)
    with Site(pages) as site:
        video = Video(f"{site.address}/live.m3u8")
        assert video.live
        pages["/live.m3u8"] = playlist(names, 1, finished=True)
        *frames, end = follow(video, 1, 60)
    assert [count(each) for each in frames] == [10] * 6 + [20] * 6
    assert [each.time for each in frames] == pytest.approx(range(12), abs=0.25)
    assert "ended" in end.reason


def test_a_finished_master_playlist_is_read_once_at_its_best(tmp_path):
    pages, master = {}, "#EXTM3U\n"
    for name, size in {"small": (160, 96), "large": SIZE, "medium": (240, 144)}.items():
        master += f"#EXT-X-STREAM-INF:BANDWIDTH={size[0]}\n{name}.m3u8\n"
        pages |= {f"/{name}{n}.ts": segment(tmp_path, 9, 2, size, 2 * n) for n in range(6)}
        pages[f"/{name}.m3u8"] = playlist([f"{name}{n}.ts" for n in range(6)], 2, finished=True)
    with (
        Site(pages | {"/a.m3u8": master.encode()}) as site,
        Video(f"{site.address}/a.m3u8") as video,
    ):
        assert not video.live
        assert [each.image().size for each in video.frames()] == [SIZE] * 60
    assert "/small5.ts" not in site.asked


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Two that sign themselves and name no address, as cameras' do."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    paths = [tmp_path_factory.mktemp("tls") / "camera.pem" for _ in range(2)]
    for path in paths:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
        files = ["-out", path, "-keyout", path.with_suffix(".key"), "-subj", "/CN=camera"]
        subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return paths


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_only_a_trusted_certificate_is_accepted(certificates, scheme):
    own, other = certificates
    with Camera(scheme, 20, own) as camera:
        for ca_file in (None, other):
            with pytest.raises(InputError, match="certificate is not trusted") as refusal:
                Video(camera.address, ca_file)
            assert "s3cret" not in str(refusal.value)
        with Video(camera.address, own) as video:
            assert count(next(video.frames())) == 20


def test_a_playlists_segments_are_verified_too(tmp_path, certificates):
    own, other = certificates
    pages = {"/moved/0.ts": segment(tmp_path, 20), "/a.m3u8": "/moved/a.m3u8"}
    with Site(pages, own) as site, Site(pages, other) as stranger:
        pages["/moved/a.m3u8"] = playlist(["0.ts"], 1, finished=True)
        with Video(f"{site.address}/a.m3u8", own) as video:
            assert [count(each) for each in video.frames()] == [20] * 5
        pages["/moved/a.m3u8"] = playlist([f"{stranger.address}/moved/0.ts"], 1, finished=True)
        with pytest.raises(InputError, match="certificate"):
            Video(f"{site.address}/a.m3u8", own)
    assert not stranger.asked


@pytest.mark.parametrize(
    ("address", "message"),
    [("srt://127.0.0.1:9", "must begin with one of"), ("webcam:99999", "cannot be opened")],
)
def test_what_cannot_be_opened_says_why(address, message):
    with pytest.raises(InputError, match=message):
        Video(address)
