import numpy as np
import pytest
from PIL import Image
from support.crowds import ground
from support.videos import write_video

import roughcount
from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.video.frames import ImageFrame
from roughcount.pipeline.feed import Feed
from roughcount.pipeline.settings import Settings, load_zones

SIZE = (320, 192)
SCENE = ground((640, 192))
LINES = {"size": SIZE, "lines": {"gate": {"points": [[160, 0], [160, 192]]}}}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """The scene slides 140 pixels to the left in 2.8 seconds."""
    pictures = [SCENE.crop((x, 0, x + 320, 192)) for x in range(0, 141, 10)]
    return write_video(tmp_path_factory.mktemp("lines") / "slide.mp4", pictures)


def test_the_last_row_has_the_same_totals_however_few_the_rows(ink, video):
    often, seldom = (list(ink.stream(video, zones=LINES, every=every)) for every in (0.2, 60))
    assert (len(often), [row.time for row in seldom]) == (15, pytest.approx([0, 2.8]))
    assert often[-1].lines == seldom[-1].lines
    crossed = ink.count(SCENE).map.region_counts([(160, 0, 140, 192)])[0]
    assert seldom[-1].lines["gate"][:2] == pytest.approx((crossed, 0), rel=0.05, abs=0.1)


def test_an_excluded_zone_hides_its_people_from_a_line(ink, video):
    top = {"points": [[0, 0], [320, 0], [320, 96], [0, 96]], "exclude": True}
    *_, whole = ink.stream(video, zones=LINES)
    *_, half = ink.stream(video, zones=LINES | {"zones": {"screen": top}})
    assert half.lines["gate"].entered == pytest.approx(whole.lines["gate"].entered / 2, rel=0.1)


def test_own_frames_give_the_totals_of_their_video(ink, video):
    frames = (SCENE.crop((x, 0, x + 320, 192)) for x in range(0, 141, 10))
    *_, own = ink.stream(frames, rate=5, zones=LINES)
    *_, filed = ink.stream(video, zones=LINES)
    assert own.lines["gate"].entered == pytest.approx(filed.lines["gate"].entered, rel=0.03)


def test_a_dark_moment_between_two_rows_is_a_gap_with_an_event(ink):
    seen, dark = SCENE.crop((0, 0, *SIZE)), Image.new("RGB", SIZE)
    rows = list(ink.stream([seen] * 6 + [dark] + [seen] * 9, rate=5, zones=LINES))
    assert [row.lines["gate"].gap for row in rows] == [
        None,
        None,
        "the picture shows nothing",
        None,
    ]
    assert rows[-1].lines["gate"].unwatched == pytest.approx(0.4)
    assert [event.state for row in rows for event in row.events] == ["unwatched"]


def test_a_frozen_and_a_lost_camera_leave_its_lines_unwatched(ink):
    feed = Feed("gate", ink.model, Settings(load_zones(LINES)), live=False)
    frames = [ImageFrame(step / 5, SCENE.crop((0, 0, *SIZE))) for step in range(11)]
    *_, last = (feed.count(frame) for frame in frames if feed.see(frame))
    assert feed.frozen(last).lines["gate"] == (0, 0, 1, "the picture is frozen")
    assert feed.gap(5, "the stream was lost").lines["gate"] == (0, 0, 4, "the stream was lost")


def test_the_shipped_models_track_drawn_people_with_a_look_at_the_line_alone():
    scene = draw_scene(25, 0)
    strip = scene.image.resize((640, 480))
    frames = (strip.crop((x, 0, x + 480, 480)) for x in range(0, 97, 12))
    lines = {"size": [480, 480], "lines": {"gate": {"points": [[240, 0], [240, 480]]}}}
    *_, last = roughcount.load("fast").stream(frames, rate=4, zones=lines, every=60)
    xs = np.array(scene.heads)[:, 0] * 640 / scene.image.width
    assert last.lines["gate"].entered == pytest.approx(((xs > 246) & (xs < 330)).sum(), abs=1)
    assert last.lines["gate"].entered >= 2 and last.lines["gate"].left == 0
    assert all(track.points[-1, 0] < track.points[0, 0] for track in last.tracks)
