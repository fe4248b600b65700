"""Cameras that send whole pictures over HTTP."""

import logging
import threading
import time
from contextlib import closing
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from support.ink import SIZE, squares
from support.videos import Login, Site, answer, certificates_in, count_in, jpeg

from roughcount.errors import InputError
from roughcount.inputs.cameras import live, web
from roughcount.inputs.cameras.connection import connect
from roughcount.inputs.cameras.live import Gap, follow
from roughcount.inputs.cameras.web_camera import jpegs

PICTURE = jpeg(30)
HALF = PICTURE[: len(PICTURE) // 2]
MULTIPART = {"Content_Type": "multipart/x-mixed-replace; boundary=frame"}
PART = b"Content-Type: image/jpeg\r\n\r\n" + PICTURE


def chunked(*pieces, end=b"0\r\n\r\n"):
    body = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in pieces) + end
    return answer(body, Transfer_Encoding="chunked")


def endless(piece, pause=0.02):
    def pieces():
        while True:
            yield piece
            time.sleep(pause)

    return pieces


def signed(site, password="s3cret%40"):
    return site.address.replace("//", f"//admin:{password}@") + "/"


def polled(address, **options):
    return closing(follow(address, 0.05, 60, **options))


SNAPSHOTS = {
    "chunked": chunked(HALF, PICTURE[len(HALF) :]),
    "ended by closing": answer(PICTURE),
    "MPO": jpeg(30, format="MPO", save_all=True, append_images=[squares(5)]),
    "MPO of three": answer(jpeg(30, format="MPO", save_all=True, append_images=[squares(5)] * 2)),
    "with a second picture": answer(PICTURE + jpeg(5)),
    "PNG called text": answer(jpeg(30, format="PNG"), Content_Type="text/html"),
    "WebP": jpeg(30, format="WEBP"),
    "a stream of one": answer(b"--frame\r\n" + PART + b"\r\n--frame--\r\n", **MULTIPART),
}


@pytest.mark.parametrize("kind", SNAPSHOTS)
def test_a_snapshot_is_polled_without_a_gap_however_it_is_sent(kind):
    with Site({"/": SNAPSHOTS[kind]}) as site, polled(f"{site.address}/") as items:
        frames = list(islice(items, 3))
    assert [count_in(each) for each in frames] == [30] * 3 and frames[-1].snapshot


STREAMS = {
    "no first boundary": answer(endless(PART + b"\r\n--frame\r\n"), **MULTIPART),
    "another boundary and no type": answer(endless(b"--other\n" + PART)),
    "back to back": answer(endless(PICTURE), Content_Type="image/jpeg"),
    "every other cut off": answer(endless(b"--frame\r\n" + PART[:-900] + PART), **MULTIPART),
    "behind a digest": Login(answer(endless(b"--frame\r\n" + PART), **MULTIPART), "SHA-256"),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_motion_jpeg_is_read_however_it_is_wrapped(kind):
    with Site({"/": STREAMS[kind]}) as site, connect(signed(site)) as camera:
        frames = list(islice(camera.frames(), 4))
    assert camera.live and not camera.snapshot
    assert [count_in(each) for each in frames] == [30] * 4
    assert frames[0].image(100).size == (100, 60)


@given(st.lists(st.integers(0, 20_000)), st.binary(max_size=20))
def test_jpegs_are_found_wherever_the_chunks_end(cuts, between):
    pictures = [jpeg(3, comment=jpeg(1)), jpeg(4, progressive=True), jpeg(5, restart_marker_rows=1)]
    data = between.replace(b"\xd8", b"").join([b"", *pictures, b""])
    chunks = (data[a:b] for a, b in pairwise([0, *sorted(cuts), len(data) + 20_000]))
    assert list(jpegs(chunks)) == pictures


def test_a_snapshot_is_turned_upright_as_a_photo_is():
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    with Site({"/": jpeg(30, exif=tags)}) as site, connect(f"{site.address}/") as camera:
        [frame] = camera.frames()
    assert frame.image().size == SIZE[::-1] and not camera.live


FAULTS = {
    "cut off": (answer(HALF, Content_Length=len(PICTURE)), "cut off"),
    "cut off, with its length": (HALF, "truncated"),
    "cut off by closing": (answer(HALF), "truncated"),
    "cut off between chunks": (chunked(HALF, end=b""), "cut off"),
    "empty": (b"", "empty"),
    "a page": (b"<html>Busy</html>", "text, not a picture"),
    "busy": (answer(b"", 503), "503 Service Unavailable"),
    "going round": ("/?key=s3cret", "without end"),
    "too large": (answer(endless(b"\0" * 10**6, 0)), "over 2 MB"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_snapshot_that_fails_is_one_gap_with_its_reason(monkeypatch, caplog, fault):
    monkeypatch.setattr(live, "_FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(web, "MOST_BYTES", 2 * 10**6)
    caplog.set_level(logging.DEBUG)
    page, reason = FAULTS[fault]
    pages = {(path := "/?key=s3cret"): PICTURE}
    with Site(pages) as site, polled(site.address + path) as items:
        next(items)
        pages[path] = page
        while not isinstance(gap := next(items), Gap):
            assert count_in(gap) == 30
        pages[path] = jpeg(50)
        assert count_in(next(items)) == 50
    assert reason in gap.reason and "s3cret" not in gap.reason
    assert not [each for each in caplog.records if each.name == "httpx"]


def test_a_connection_that_is_dropped_between_polls_is_no_gap():
    pages = iter([answer(PICTURE), lambda request: None, answer(jpeg(50))])
    with Site({"/": lambda request: next(pages)(request)}) as site, connect(signed(site)) as camera:
        assert [count_in(*camera.frames()) for _ in range(2)] == [30, 50]


def test_a_snapshot_that_trickles_is_given_up(monkeypatch):
    monkeypatch.setattr(web, "_MOST_SECONDS", 0.1)
    page = answer(endless(b"\x89PNG" * 200))
    with Site({"/": page}) as site, polled(f"{site.address}/") as items:
        assert "takes over" in next(items).reason


@pytest.mark.parametrize(
    "offered",
    [["Basic"], ["MD5"], ["SHA-256"], ["MD5", "SHA-256"], ["Basic", "SHA-512-256", "SHA-256"]],
    ids=str,
)
def test_a_login_is_given_as_it_is_asked_for_and_then_at_once(offered):
    login = Login(answer(PICTURE), *offered)
    with Site({"/": login}) as site, connect(signed(site)) as camera:
        assert [count_in(*camera.frames()) for _ in range(3)] == [30] * 3
    assert (len(site.asked), len(login.given)) == (4, 3)
    assert login.given[0].startswith("Basic") == (offered == ["Basic"])


@pytest.mark.parametrize("offered", ["Basic", "MD5"])
def test_a_wrong_password_is_tried_once_and_then_after_a_long_pause(monkeypatch, offered):
    monkeypatch.setattr(live, "_FIRST_RETRY_SECONDS", 0.01)
    login = Login(answer(PICTURE), offered)
    with Site({"/": login}) as site, polled(signed(site, "wr0ng")) as items:
        gap = next(items)
        threading.Event().wait(0.3)
    assert len(login.given) == 1 and "wr0ng" not in gap.reason
    assert "password" in gap.reason and "15 min" in gap.reason


@pytest.mark.parametrize("offered", ["Basic", "MD5"])
def test_a_login_follows_a_redirect_only_on_its_own_server(offered):
    elsewhere = Login(answer(PICTURE), offered)
    with Site({"/": elsewhere}) as other, Site({}) as site:
        site.pages["/"] = Login(answer(b"", 302, Location="/moved"), offered)
        site.pages["/moved"] = Login(answer(PICTURE), offered)
        with connect(signed(site)) as camera:
            assert count_in(*camera.frames()) == 30
        site.pages["/moved"] = f"{other.address}/"
        with pytest.raises(InputError, match="another server"):
            connect(signed(site))
    assert other.asked and not elsewhere.given


def test_a_snapshots_certificate_is_verified_before_any_request(tmp_path):
    own, other = certificates_in(tmp_path)
    with Site({"/": PICTURE}, own) as site:
        for ca_file in (None, other):
            with pytest.raises(InputError, match="certificate is not trusted"):
                connect(signed(site), ca_file)
        assert not site.asked
        with connect(signed(site), own) as camera:
            assert count_in(*camera.frames()) == 30


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://admin:s3cret@127.0.0.1:{port}/", "connection refused"),
        ("http://127.0.0.1:s3cret#@127.0.0.1:{port}/", "malformed"),
        ("http://127.0.0.1:{port}/?key=s3cret\r", "malformed"),
    ],
)
def test_an_address_that_cannot_be_asked_says_why_without_its_secret(free_port, address, cause):
    with pytest.raises(InputError, match=cause) as caught:
        connect(address.format(port=free_port))
    assert "s3cret" not in str(caught.value)
