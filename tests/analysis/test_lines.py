import math

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.crowds import ground, red_map, scattered, with_heads

from roughcount.analysis.lines.counter import LineCounter
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.line_drawing import draw_lines
from roughcount.errors import InputError
from roughcount.inputs.zones import zones_in

SIZE = (400, 120)
UPWARDS = [(200, 120), (200, 0)]  # In is to the right.
GROUND = ground(SIZE)
HEADS = scattered((800, 120), 15)
CROWD = with_heads(ground((800, 120)), HEADS)


def estimate(picture):
    return Estimate(red_map(picture), picture=picture.copy)


def crossings(pictures, line=UPWARDS, rate=5):
    counter, so_far = LineCounter({"gate": line}), [(0, 0)]
    for number, picture in enumerate(pictures):
        so_far.append(counter.update(estimate(picture), number / rate)["gate"][:2])
    assert (np.diff(so_far, axis=0) >= 0).all()
    return so_far[-1]


def slid(shifts):
    """The crowd, moved to the right by each of `shifts`."""
    boxes = [(200 - shift, 0, 600 - shift, 120) for shift in shifts]
    return [CROWD.resize(SIZE, Image.Resampling.BICUBIC, box) for box in boxes]


def walkers(*paths):
    """A path has `None` while its person is hidden."""
    return [with_heads(GROUND, [x for x in heads if x]) for heads in zip(*paths, strict=True)]


def across(y=60, hidden=()):
    return [None if x in hidden else (x, y) for x in range(140, 261, 8)]


@pytest.mark.parametrize(("distance", "steps"), [(150, 16), (30, 24)], ids=["rush", "creep"])
def test_a_crush_is_counted(distance, steps):
    truth = ((HEADS[:, 0] > 400 - distance) & (HEADS[:, 0] < 400)).sum()
    entered, left = crossings(slid(np.linspace(0, distance, steps + 1)))
    assert entered == pytest.approx(truth, rel=0.1)
    assert left < 0.5


def test_a_crowd_that_comes_back_is_counted_both_ways():
    totals = crossings(slid([*range(0, 90, 9), *range(90, -1, -9)]))
    assert totals == pytest.approx((48, 48), rel=0.1)


def test_a_shaking_camera_adds_nothing():
    assert sum(crossings(slid(np.random.default_rng(0).uniform(-2, 2, 20)))) < 0.5


def test_the_order_of_the_points_says_which_way_is_in_and_the_ends_bound_the_line():
    upper_half = [(200, -5000), (200, 60)]
    assert crossings(walkers(across(30), across(90)), upper_half) == (0, 1)
    assert crossings(slid(range(0, 91, 9)), upper_half) == pytest.approx((0, 6 * 4), abs=2.4)


@pytest.mark.parametrize("rate", [2, 5, 25])
def test_people_who_pass_through_each_other_are_both_counted(rate):
    xs = 140 + 40 * np.arange(0, 3, 1 / rate)
    pictures = walkers([(x, 58) for x in xs], [(400 - x, 62) for x in xs])
    assert crossings(pictures, rate=rate) == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_every_walker_is_counted_once_whatever_the_way_and_the_speed(seed):
    random, times = np.random.default_rng(seed), np.arange(0, 4, 0.2)
    speeds = random.uniform(20, 45, 6) * random.choice([-1, 1], 6)
    paths = [
        [(200 + speed * (time - at), y) for time in times]
        for speed, at, y in zip(speeds, random.uniform(1, 3, 6), range(10, 120, 20), strict=True)
    ]
    assert crossings(walkers(*paths)) == ((speeds > 0).sum(), (speeds < 0).sum())


def test_someone_who_is_hidden_on_the_line_is_followed_through():
    assert crossings(walkers(across(hidden=range(180, 221)))) == (1, 0)


def test_a_walker_who_vanishes_beside_a_poster_does_not_become_it():
    poster = [(212, 60)] * len(across())
    assert crossings(walkers(across(hidden=range(190, 400)), poster)) == (0, 0)


def test_someone_who_sways_on_the_line_adds_nothing():
    assert crossings(walkers([(200 + 2 * np.sin(step), 60) for step in range(20)])) == (0, 0)


def test_a_line_along_the_edge_counts_those_who_come_and_go():
    there_and_back = [(x, 60) for x in (*range(-20, 60, 8), 58, *range(52, -30, -8))]
    assert crossings(walkers(there_and_back), [(2, 120), (2, 0)]) == (1, 1)


def test_a_car_adds_nothing():
    pictures = []
    for x in range(100, 260, 8):
        picture = with_heads(GROUND, [(200, 20)])
        ImageDraw.Draw(picture).rectangle((x, 50, x + 60, 90), (10, 10, 60))
        pictures.append(picture)
    assert crossings(pictures) == (0, 0)


def test_a_track_has_the_path_of_its_person():
    counter = LineCounter({"gate": [(400, 240), (400, 0)]}, size=(800, 240))
    for number, picture in enumerate(walkers(across())):
        counter.update(estimate(picture), number / 5)
    [track] = counter.tracks(since=0)
    assert track.points == pytest.approx(np.array(across()), abs=3)
    assert counter.totals["gate"].entered == 1


def test_frames_too_far_apart_give_no_figure_and_the_reason():
    counter = LineCounter({"gate": UPWARDS})
    for number, picture in enumerate(walkers(across())[::5]):
        gate = counter.update(estimate(picture), 2.0 * number)["gate"]
    assert math.isnan(gate.entered)
    assert gate.to_dict() == {
        "in": None, "out": None, "unwatched": 6,
        "gap": "frames are 2 s apart, and a line needs two a second",
    }  # fmt: skip


def test_a_blackout_is_a_gap_that_keeps_the_totals_and_that_nobody_crosses():
    counter, estimates = LineCounter({"gate": UPWARDS}), [*map(estimate, walkers(across()))]
    dark = [Estimate.without_count(SIZE, blackout=True)] * 4
    frames = [*estimates, *estimates[:6], *dark, *estimates[10:]]
    gates = [counter.update(each, number / 5)["gate"] for number, each in enumerate(frames)]
    assert {gate.gap for gate in gates[22:27]} == {"the picture shows nothing"}
    assert gates[-1] == pytest.approx((1, 0, 1.0, None))


@pytest.mark.parametrize(
    ("line", "times", "message"),
    [
        ([(5, 5), (5, 5)], [], "two different points"),
        ([(5, 5), (9,)], [], "two different points"),
        ([(500, 0), (500, 99)], [0], "off the picture"),
        (UPWARDS, [None], "time in seconds"),
        (UPWARDS, [2, 1], "in order"),
    ],
)
def test_a_mistake_is_named(line, times, message):
    empty = Estimate(CountMap(np.zeros((15, 50), np.float32), SIZE), picture=GROUND.copy)
    with pytest.raises(InputError, match=message):
        counter = LineCounter({"gate": line})
        for time in times:
            counter.update(empty, time)


@pytest.mark.parametrize(("line", "side"), [(UPWARDS, 1), (UPWARDS[::-1], -1)])
def test_the_arrow_points_in(line, side):
    layer = Image.new("RGBA", SIZE)
    draw_lines(layer, {"": line}, SIZE, {})
    assert layer.getpixel((200 + 15 * side, 60))[3]
    assert not layer.getpixel((200 - 15 * side, 60))[3]


def test_a_file_may_hold_lines_alone():
    content = {"size": SIZE, "lines": {"gate": {"points": UPWARDS}}}
    zones = zones_in(content, "zones.json")
    assert (zones.zones, list(zones.lines["gate"].points)) == ({}, UPWARDS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"line": {}}, 'needs "zones", "lines" or'),
        ({"lines": {"gate": {"points": [[5, 5], [5, 5]]}}}, "'gate' has next to no length"),
        ({"lines": {"gate": {"points": [[0.5, 0], [0.5, 1]]}}}, "in pixels"),
        ({"lines": {"gate": {"points": [[500, 0], [500, 99]]}}}, "in pixels"),
        ({"lines": {"gate": {"points": [[0, 0], [9, 9], [50, 0]]}}}, "give its two ends"),
    ],
)
def test_a_bad_line_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        zones_in({"size": SIZE, **content}, "zones.json")
