import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import pytest
from support.commands import wait_for
from support.ink import SIZE, squares
from support.videos import (
    Camera,
    Login,
    Site,
    answer,
    certificates_in,
    count_in,
    jpeg,
    playlist,
    write_video,
)

from roughcount.errors import InputError
from roughcount.inputs.cameras import live
from roughcount.inputs.cameras.connection import connect
from roughcount.inputs.cameras.live import Gap, follow
from roughcount.inputs.video.frames import Frame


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
    with Camera("http", 20) as camera, closing(follow(connect(camera.address), 0.1, 60)) as items:
        first, sound = next(items), getattr(camera, fault)
        setattr(camera, fault, value)
        gap = until(items, Gap)
        camera.count = 50
        setattr(camera, fault, sound)
        after = next(items)
    assert reason in gap.reason
    assert (count_in(first), count_in(after)) == (20, 50)
    assert first.time < gap.time <= after.time


def test_a_new_shape_that_lasts_is_accepted(monkeypatch):
    monkeypatch.setattr(live, "_SETTLING_SECONDS", 0.3)
    with Camera("http", 20) as camera, closing(follow(camera.address, 0.1, 60)) as items:
        next(items)
        camera.size = (192, 192)
        until(items, Gap)
        assert next(items).image().size == (192, 192)


def test_a_snapshot_address_is_polled_even_if_it_is_down_at_first():
    with Site({}) as site, closing(follow(f"{site.address}/now.jpg?key=s3cret", 0.1, 60)) as items:
        gap = next(items)
        site.pages["/now.jpg?key=s3cret"] = jpeg(30)
        assert [count_in(each) for each in islice(items, 3)] == [30] * 3
    assert "404" in gap.reason
    assert "s3cret" not in gap.reason


def test_streams_are_followed_side_by_side_and_stopped_from_outside():
    stop, both = threading.Event(), threading.Barrier(2, action=lambda: stop.set())

    def watch(camera):
        items = follow(camera.address, 0.1, stop=stop)
        first = until(items, Frame)
        both.wait(60)
        assert list(items) == []
        return count_in(first)

    with Camera("http", 20) as one, Camera("rtsp", 40) as two, ThreadPoolExecutor() as pool:
        assert list(pool.map(watch, [one, two])) == [20, 40]


def test_a_live_playlist_gives_every_row_by_its_own_times_and_then_ends(tmp_path):
    names = ["0.ts", "1.ts"]
    pages = {f"/{n}.ts": segment(tmp_path, 10 + 10 * n, 6, start=6 * n) for n in range(2)}
    # The stated lengths only say how soon the playlist is fetched again.
    pages["/live.m3u8"] = playlist(names[:1], 1, finished=False)
    with Site(pages) as site:
        video = connect(f"{site.address}/live.m3u8")
        assert video.live
        pages["/live.m3u8"] = playlist(names, 1, finished=True)
        *frames, end = follow(video, 1, 60)
    assert [count_in(each) for each in frames] == [10] * 6 + [20] * 6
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
        connect(f"{site.address}/a.m3u8") as video,
    ):
        assert not video.live
        assert [each.image().size for each in video.frames()] == [SIZE] * 60
    assert "/small5.ts" not in site.asked


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return certificates_in(tmp_path_factory.mktemp("tls"))


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_only_a_trusted_certificate_is_accepted(certificates, scheme):
    own, other = certificates
    with Camera(scheme, 20, own) as camera:
        for ca_file in (None, other):
            with pytest.raises(InputError, match="certificate is not trusted") as refusal:
                connect(camera.address, ca_file)
            assert "s3cret" not in str(refusal.value)
        with connect(camera.address, own) as video:
            assert count_in(next(video.frames())) == 20


def encrypted(data):
    command = ["openssl", "enc", "-aes-128-cbc", "-K", "61" * 16, "-iv", "00" * 16]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize(("path", "key"), [("/a.m3u8", False), ("/live", False), ("/live", True)])
def test_a_playlists_segments_are_verified_too(tmp_path, certificates, capfd, path, key):
    own, other = certificates
    data = segment(tmp_path, 20)
    pages = {"/to/0.ts": encrypted(data) if key else data, "/to/key": b"a" * 16, path: "/to/list"}

    def listing(*names):
        head = b'#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="key"' if key else b"#EXTM3U"
        pages["/to/list"] = playlist(names, 1, finished=True).replace(b"#EXTM3U", head)

    with Site(pages, own) as site, Site(pages, other) as stranger, Site(pages) as plain:
        listing("0.ts")
        with connect(site.address + path, own) as video:
            assert [count_in(each) for each in video.frames()] == [20] * 5
        for server, cause in [(stranger, "certificate"), (plain, "not encrypted")]:
            listing(*[f"{server.address}/to/0.ts"] * 3)
            with pytest.raises(InputError, match=cause):
                connect(site.address + path, own)
    assert not stranger.asked + plain.asked and not capfd.readouterr().err


def test_a_playlist_that_has_ended_is_a_gap_until_its_encoder_restarts(tmp_path):
    pages = {"/old.ts": segment(tmp_path, 10), "/new.ts": segment(tmp_path, 30, 6)}
    pages["/a"] = playlist(["old.ts"], 1, finished=True)
    with Site(pages) as site, closing(follow(f"{site.address}/a", 1, 60)) as items:
        assert "ended" in next(items).reason
        pages["/a"] = playlist(["new.ts"], 1, finished=False)
        assert count_in(next(items)) == 30
        pages["/a"] = playlist(["new.ts"], 1, finished=True)
        assert "ended" in until(items, Gap).reason
        pages["/new.ts"] = segment(tmp_path, 50, 6)
        pages["/a"] = playlist(["new.ts"], 1, finished=False)
        assert count_in(next(items)) == 50


def test_a_file_is_read_whole_and_an_endless_video_is_asked_for_once(tmp_path):
    file = write_video(tmp_path / "a.mkv", [squares(20)] * 5).read_bytes()
    pages = {"/file": file, "/live": Login(answer(segment(tmp_path, 30)), "SHA-256")}
    with Site(pages) as site:
        for path, count in [("/file", 20), ("/live", 30)]:
            with connect(site.address.replace("//", "//admin:s3cret%40@") + path) as video:
                assert [count_in(each) for each in video.frames()] == [count] * 5
                assert video.live == (path == "/live")
    assert len(pages["/live"].given) == 1


@pytest.mark.parametrize(("digest", "cause"), [("MD5", "password"), ("SHA-256", "digest to MD5")])
def test_a_refused_rtsp_login_names_its_cause_and_is_not_repeated(monkeypatch, digest, cause):
    monkeypatch.setattr(live, "_FIRST_RETRY_SECONDS", 0.01)
    with Camera("rtsp", 20) as camera:
        camera.digest = digest
        with closing(follow(camera.address, 0.1, 60)) as items:
            gap = next(items)
            threading.Event().wait(0.3)
    assert cause in gap.reason and gap.needs_mending and "s3cret" not in gap.reason
    assert camera.logins <= 1


@pytest.mark.parametrize(("backlog", "kept"), [(0, False), (60, True)])
def test_frames_wait_for_a_slow_caller_only_within_the_backlog(backlog, kept):
    with Site({"/": jpeg(20)}) as site:
        items = follow(f"{site.address}/", 0.05, 60, backlog=backlog)
        with closing(items):
            next(items)
            site.pages["/"], asked = jpeg(30), len(site.asked)
            wait_for(lambda: len(site.asked) > asked + 3)
            site.pages["/"] = jpeg(40)
            wait_for(lambda: len(site.asked) > asked + 9)
            assert (count_in(next(items)) < 40) == kept


def test_the_last_segment_of_a_stalled_playlist_is_not_counted_again(tmp_path):
    pages = {"/0.ts": segment(tmp_path, 10, 6), "/1.ts": segment(tmp_path, 30, 6, start=6)}
    pages["/a"] = stalled = playlist(["0.ts"], 1, finished=False)
    with Site(pages) as site, closing(follow(f"{site.address}/a", 1, 60)) as items:
        next(items)
        del pages["/a"]
        until(items, Gap)
        pages["/a"] = stalled
        wait_for(lambda: site.asked.count("/0.ts") > 1)
        pages["/a"] = playlist(["0.ts", "1.ts"], 1, finished=False)
        assert count_in(next(items)) == 30


@pytest.mark.parametrize(
    ("address", "message"),
    [("srt://127.0.0.1:9", "must begin with one of"), ("webcam:99999", "cannot be opened")],
)
def test_what_cannot_be_opened_says_why(address, message):
    with pytest.raises(InputError, match=message):
        connect(address)
