"""Live streams, through `Counter.stream`. Each test reads until it has seen what it waits for."""

import threading
import time
from contextlib import closing

import pytest
from PIL import Image
from support.ink import SIZE, squares
from support.videos import Camera, Login, Site, answer, jpeg

from roughcount.counting.model import Model
from roughcount.errors import InputError
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings, load_zones

ZONES = {"size": SIZE, "zones": {"left": {"points": [[0, 0], [16, 0], [16, 192], [0, 192]]}}}


class Showing(Camera):
    """Shows `picture` in place of the squares while there is one."""

    picture = None

    def pictures(self):
        return (self.picture or usual for usual in super().pictures())


def following(counter, *cameras, **options):
    options = {"every": 0.2, "duration": 120, "hold": 100} | options
    return closing(counter.stream([camera.address for camera in cameras], **options))


def until(stream, state):
    """The estimates up to the one with this event."""
    seen = []
    while not seen or state not in [event.state for event in seen[-1].events]:
        seen.append(next(stream))
    return seen


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_lost_stream_is_a_gap_with_an_event_and_is_taken_up_again(ink, scheme):
    with Camera(scheme, 20) as camera, following(ink, camera) as stream:
        first = next(stream)
        camera.online = False
        gap = until(stream, "lost")[-1]
        camera.count, camera.online = 50, True
        back = until(stream, "back")[-1]
    assert (first.count, back.count) == pytest.approx((20, 50), abs=2)
    assert (gap.to_dict()["count"], gap.blackout, gap.error) == (None, True, None)
    assert first.clock < gap.clock < back.clock
    assert "s3cret" not in str([each.to_dict() for each in (first, gap, back)])


@pytest.mark.parametrize(
    ("picture", "state"),
    [(Image.new("RGB", SIZE, (90, 60, 50)), "covered"), (squares(20, (192, 320)), "lost")],
    ids=["covered", "another shape"],
)
def test_an_alarm_holds_through_a_fault_and_the_run_goes_on(ink, picture, state):
    options = {"zones": ZONES, "limits": {"total": 30}, "hold": 0}
    with Showing("http", 60) as camera, following(ink, camera, **options) as stream:
        until(stream, "above")
        camera.picture = picture
        seen = until(stream, state)
        assert not seen[-1].counted and "left" in seen[-1].zones
        camera.picture = None
        while not seen[-1].counted:
            seen.append(next(stream))
    assert not {"above", "clear"} & {event.state for each in seen for event in each.events}
    assert seen[-1].zones["left"].count == pytest.approx(12, abs=1)


def test_garbage_is_a_gap_with_an_event(ink):
    with Camera("http", 20) as camera, following(ink, camera) as stream:
        next(stream)
        camera.garbled = True
        assert not until(stream, "lost")[-1].counted
        camera.garbled = False
        assert until(stream, "back")[-1].count == pytest.approx(20, abs=2)


def test_a_frozen_stream_keeps_its_count_and_is_marked(ink):
    with Camera("http", 20) as camera, following(ink, camera, hold=1) as stream:
        first, *_, frozen = until(stream, "frozen")
        camera.count = 50
        back = until(stream, "back")[-1]
    assert frozen.time - first.time > 1 and frozen.count == pytest.approx(20, abs=2)
    assert [each.to_dict().get("frozen") for each in (first, frozen, back)] == [None, True, None]


def test_two_streams_are_both_counted(ink):
    counts = {}
    with Camera("http", 20) as a, Camera("http", 50) as b, following(ink, a, b) as stream:
        while len(counts) < 2:
            estimate = next(stream)
            counts[estimate.path] = estimate.count
    assert sorted(counts.values()) == pytest.approx([20, 50], abs=2)


def test_a_slow_reader_gets_the_newest_frame_not_a_backlog(ink):
    with Camera("http", 20) as camera, following(ink, camera, every=0.1) as stream:
        next(stream)
        time.sleep(0.5)
        camera.count = 50
        time.sleep(1.5)
        assert next(stream).count == pytest.approx(50, abs=2)


def test_zones_for_another_camera_are_an_error_at_once(ink):
    with Camera("http", 20) as camera, pytest.raises(InputError, match="another shape"):
        next(ink.stream(camera.address, zones=ZONES | {"size": [192, 320]}))


def watched(model, address, **settings):
    pipeline = Pipeline(Model.open(model), Settings(duration=120, **settings))
    return closing(pipeline.watch("gate", address, threading.Event()))


def test_a_snapshot_is_counted_once_unless_a_duration_is_given(ink):
    with Site({"/": answer(jpeg(20))}) as site:
        [only] = ink.stream(f"{site.address}/")
        with closing(ink.stream(f"{site.address}/", every=0.05, hold=0, duration=120)) as stream:
            rows = [next(stream) for _ in range(4)]
    assert only.count == rows[-1].count == pytest.approx(20, abs=2) and only.clock
    assert not any(each.events for each in rows), "a snapshot that is seldom renewed is not frozen"


def test_an_alarm_holds_through_a_snapshot_that_is_cut_off(ink):
    options = {"every": 0.05, "duration": 120, "hold": 0, "limits": {"total": 150}}
    with Site({"/": (whole := jpeg(200))}) as site:
        stream = ink.stream(f"{site.address}/", **options)
        with closing(stream):
            until(stream, "above")
            site.pages["/"] = answer(whole[: len(whole) // 2])
            seen = until(stream, "lost")
            site.pages["/"] = whole
            seen += until(stream, "back")
    assert [event.state for each in seen for event in each.events] == ["lost", "back"]
    assert all(each.count > 190 for each in seen if each.counted)


def test_a_line_on_snapshots_is_refused_and_not_polled(ink, ink_model):
    zones = {"size": SIZE, "lines": {"door": {"points": [[160, 0], [160, 192]]}}}
    with Site({"/": jpeg(20)}) as site:
        with pytest.raises(InputError, match="a line needs video"):
            next(ink.stream(f"{site.address}/", zones=zones))
        with watched(ink_model, f"{site.address}/", zones=load_zones(zones)) as rows:
            assert "a line needs video" in until(rows, "lost")[0].events[0].reason
    assert len(site.asked) == 2


def test_a_wrong_password_is_an_event_though_the_camera_was_lost_already(ink_model):
    with Site({}) as site, watched(ink_model, site.address.replace("//", "//a:b@") + "/") as rows:
        assert "404" in str(*next(rows).events)
        site.pages["/"] = Login(None, "MD5")
        assert "camera lost (the login was refused" in str(*next(rows).events)
