from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.crowds import ground, red_map, scattered, with_heads

from roughcount.analysis.lines.flow import LineCounter
from roughcount.core.line_drawing import draw_lines
from roughcount.errors import InputError
from roughcount.inputs.zones import zones_in

SIZE = (400, 120)
UPWARDS = [(200, 120), (200, 0)]  # In is to the right.
GROUND = ground(SIZE)
HEADS = scattered((800, 120), 15)
CROWD = with_heads(ground((800, 120)), HEADS)


@dataclass
class Frame:
    time: float
    picture: Image.Image

    def image(self, longest_side=None):
        return self.picture


def crossings(pictures, line=UPWARDS, times=None, count=red_map):
    counter, so_far = LineCounter({"gate": line}, SIZE, count), [(0, 0)]
    for index, picture in enumerate(pictures):
        counter.add(Frame(times[index] if times else index / 10, picture))
        so_far.append(counter.totals["gate"])
    assert (np.diff(so_far, axis=0) >= 0).all()
    return so_far[-1]


def slid(shifts):
    """The crowd, moved to the right by each of `shifts`."""
    boxes = [(200 - shift, 0, 600 - shift, 120) for shift in shifts]
    return [CROWD.resize(SIZE, Image.Resampling.BICUBIC, box) for box in boxes]


def walkers(*paths):
    return [with_heads(GROUND, heads) for heads in zip(*paths, strict=True)]


@pytest.mark.parametrize(("distance", "steps"), [(150, 20), (30, 60)], ids=["rush", "creep"])
def test_a_crush_is_counted(distance, steps):
    truth = ((HEADS[:, 0] > 400 - distance) & (HEADS[:, 0] < 400)).sum()
    entered, left = crossings(slid(np.linspace(0, distance, steps + 1)))
    assert entered == pytest.approx(truth, rel=0.1)
    assert left < 0.5


def test_the_order_of_the_points_says_which_way_is_in_and_the_ends_bound_the_line():
    entered, left = crossings(slid(range(0, 91, 6)), [(200, -5000), (200, 60)])
    assert (entered, left) == pytest.approx((0, 6 * 4), abs=2.4)


def test_a_crowd_that_comes_back_is_counted_both_ways():
    totals = crossings(slid([*range(0, 90, 6), *range(90, -1, -6)]))
    assert totals == pytest.approx((48, 48), rel=0.1)


def test_people_who_pass_each_other_do_not_cancel():
    xs = range(160, 241, 3)
    totals = crossings(walkers([(x, 30) for x in xs], [(400 - x, 90) for x in xs]))
    assert totals == pytest.approx((1, 1), abs=0.3)


def test_someone_who_sways_on_the_line_adds_nothing():
    assert sum(crossings(walkers([(200 + 2 * np.sin(step / 2), 60) for step in range(40)]))) == 0


def test_a_shaking_camera_adds_nothing():
    shake = np.random.default_rng(0).uniform(-2, 2, 40)
    assert sum(crossings(slid(shake))) < 0.5


def test_a_car_adds_nothing():
    pictures = []
    for x in range(100, 260, 8):
        picture = with_heads(GROUND, [(200, 20)])
        ImageDraw.Draw(picture).rectangle((x, 50, x + 60, 90), (10, 10, 60))
        pictures.append(picture)
    assert sum(crossings(pictures)) < 0.1


def test_nothing_is_carried_over_a_gap_or_a_blackout():
    assert crossings(slid([0, 6]), times=[0, 0.5])[0] > 2
    assert crossings(slid([0, 6]), times=[0, 5]) == (0, 0)
    assert crossings(slid([0, 6]), times=[0, 0.5], count=lambda picture: None) == (0, 0)


def test_a_high_frame_rate_costs_no_more_maps():
    counted = []
    crossings(
        [GROUND] * 120,
        times=[index / 60 for index in range(120)],
        count=lambda picture: counted.append(picture),
    )
    assert len(counted) == 4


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
        ({"line": {}}, 'needs "zones", "lines" or both'),
        ({"lines": {"gate": {"points": [[5, 5], [5, 5]]}}}, "'gate' has next to no length"),
        ({"lines": {"gate": {"points": [[0.5, 0], [0.5, 1]]}}}, "in pixels"),
        ({"lines": {"gate": {"points": [[500, 0], [500, 99]]}}}, "in pixels"),
        ({"lines": {"gate": {"points": [[0, 0], [9, 9], [50, 0]]}}}, "at most 2 items"),
    ],
)
def test_a_bad_line_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        zones_in({"size": SIZE, **content}, "zones.json")
