import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.pinhole import HEAD, Pinhole, rectangle, standing, true_peak

from roughcount.analysis.zoning import Zoning
from roughcount.core.estimate import Estimate
from roughcount.core.heat import DENSITY_LEGEND
from roughcount.core.interval import Interval
from roughcount.errors import InputError
from roughcount.inputs.zones import zones_in
from roughcount.outputs.heatmaps import clear_heat
from roughcount.outputs.plan_view import plan_view
from roughcount.outputs.rows import Columns, Csv, Table

CAMERA = Pinhole()
PIT = rectangle(-2, 5, 2, 9)
SIX = ((0.25, 0.6), (0.8, 0.62), (0.9, 0.95), (0.1, 0.9), (0.5, 0.45), (0.45, 0.8))


def zones(camera=CAMERA, ground=None, **named):
    content = {"size": camera.size, "zones": named, "ground": ground or camera.ground()}
    return zones_in(content, "zones.json")


def round_heads(corners, camera=CAMERA, **more):
    return {"points": camera.pixels(corners, HEAD).tolist(), **more}


def counted(places, drawn, camera=CAMERA):
    estimate = Estimate(camera.count_map(places), Interval.in_logs(1, 0.2), path="a.jpg")
    return Zoning(drawn).apply(estimate)


@settings(max_examples=40)
@given(st.floats(2.6, 40), st.floats(0, 90), st.floats(-20, 20), st.floats(0, 6.3), st.booleans())
def test_a_head_is_placed_over_its_feet_in_any_camera_and_axes(height, tilt, roll, turn, mirror):
    camera = Pinhole(height, tilt, roll, focal=800)
    ground = camera.ground(((0.35, 0.75), (0.65, 0.76), (0.7, 0.95), (0.3, 0.93)))
    axes = np.array([(np.cos(turn), np.sin(turn)), (-np.sin(turn), np.cos(turn))])
    axes[:, 0] *= -1 if mirror else 1
    ground["metres"] = (ground["metres"] @ axes + (500_000, 5_400_000)).tolist()
    heads = np.multiply([(0.3, 0.8), (0.6, 0.9)], camera.size)
    found = zones(camera, ground).fitted_ground.to_metres(heads) - (500_000, 5_400_000)
    assert found == pytest.approx(camera.places(heads, HEAD) @ axes, abs=0.02)


def test_a_zone_has_the_area_beneath_its_heads_unless_one_is_typed():
    drawn = zones(
        pit=round_heads(PIT),
        typed=round_heads(PIT, area_m2=10),
        stage=round_heads(rectangle(-2, 8, 2, 9), exclude=True),
    )
    pit, typed = counted(standing(4, -2, 5, 2, 9), drawn).zones.values()
    assert (pit.area_m2, typed.area_m2) == pytest.approx((12, 10))
    assert pit.per_m2 == pytest.approx(4, rel=0.1)
    assert (pit.per_m2_low, pit.per_m2_high) == pytest.approx((pit.low / 12, pit.high / 12))
    assert typed.per_m2 == pytest.approx(typed.count / 10)


def test_the_peak_is_the_near_pit_and_not_the_far_rows_that_fill_more_of_each_cell():
    places = np.vstack([standing(5, -2, 5, 2, 9), standing(2, -8, 14, 8, 24)])
    estimate = counted(places, zones())
    assert estimate.map.cells.argmax() < estimate.map.cells.size / 3
    assert estimate.peak.low < estimate.peak.per_m2 < estimate.peak.high
    assert estimate.peak.per_m2 == pytest.approx(true_peak(places), rel=0.1)
    assert np.abs(np.subtract(estimate.peak.at_m, (0, 7))).max() < 1.5
    assert estimate.peak.at == pytest.approx(CAMERA.pixels(estimate.peak.at_m, HEAD)[0], abs=0.1)


def test_the_same_density_has_the_same_colour_near_and_far():
    places = np.vstack([standing(3.5, -2, 5, 2, 9), standing(3.5, -4, 14, 4, 20)])
    heat = clear_heat(counted(places, zones()), CAMERA.size)
    for pixel in CAMERA.pixels([(0, 7), (0, 17)], HEAD):
        assert "#{:02x}{:02x}{:02x}".format(*heat.getpixel(tuple(pixel))) == DENSITY_LEGEND[3][1]


def test_one_person_is_a_quarter_per_square_metre_and_nobody_is_nowhere():
    alone = counted([(1, 7)], zones()).peak
    assert alone.per_m2 == pytest.approx(0.25, rel=0.1)
    assert alone.at_m == pytest.approx((1, 7), abs=0.3)
    record = counted([], zones()).to_dict()
    assert record["peak_per_m2"] == 0 and "peak_at" not in record


def test_an_excluded_screen_holds_no_peak():
    drawn = zones(screen=round_heads(rectangle(-2.5, 4.5, 2.5, 9.5), exclude=True))
    assert counted(standing(6, -2, 5, 2, 9), drawn).peak.per_m2 == 0


def test_what_is_near_the_horizon_is_a_gap_and_is_shown_as_one():
    camera = Pinhole(tilt=10)
    whole, sky = ({"points": rectangle(0, 0, 1280, y).tolist()} for y in (720, 200))
    drawn = zones(camera, whole=whole, sky=sky)
    far, near = standing(6, -9, 80, 9, 90), standing(2, -3, 10, 3, 16)
    estimate = counted(np.vstack([far, near]), drawn, camera)
    whole, sky = estimate.zones.values()
    assert estimate.peak.per_m2 == pytest.approx(true_peak(near), rel=0.1)
    assert whole.too_far and whole.count == pytest.approx(estimate.count)
    assert whole.per_m2 * whole.area_m2 == pytest.approx(estimate.count - len(far))
    assert sky.too_far and sky.per_m2 is None
    assert np.isnan(estimate.density.per_m2[:14]).all()
    assert "sky (too far for a density)" in Table(False).row(estimate.to_dict())
    assert estimate.plot().size == camera.size


def test_density_reaches_the_csv_and_the_table():
    drawn = zones(pit=round_heads(PIT))
    record = counted(standing(4, -2, 5, 2, 9), drawn).to_dict()
    csv = Csv(columns := Columns(zones=[drawn]).columns())
    assert {x for x in record if x.startswith("peak")} <= set(columns)
    assert {f"pit.{x}" for x in record["zones"]["pit"]} <= set(columns)
    assert f',{record["peak_high"]},"{record["peak_at"]}",' in csv.row(record)
    assert f"({record['peak_per_m2']:.1f} per m2" in Table(False).row(record)


@pytest.mark.parametrize("y", [1, -1])
def test_the_view_from_above_is_no_mirror_image(y):
    ground = CAMERA.ground()
    ground["metres"] = np.multiply(ground["metres"], (1, y)).tolist()
    places = np.vstack([standing(7, 0, 5, 3, 8), standing(1.5, -8, 14, -2, 20)])
    view = np.array(plan_view(counted(places, zones(ground=ground))))[80:-80]
    dense, thin = (
        np.argwhere((view == list(bytes.fromhex(DENSITY_LEGEND[band][1][1:]))).all(axis=2)).mean(0)
        for band in (6, 1)
    )
    assert dense[0] > thin[0] and dense[1] > thin[1]


def test_the_grid_lies_on_whole_metres_of_the_floor():
    step, lines = zones().fitted_ground.grid()
    ends = CAMERA.places(np.reshape(lines, (-1, 2))).reshape(-1, 2, 2) / step
    assert len(lines) > 20
    assert (np.abs(ends - ends.round()).max(axis=1).min(axis=1) < 0.02).all()


def changed(shares=SIX[:4], order=None, moved=None, **fields):
    ground = CAMERA.ground(shares)
    ground["metres"] = [ground["metres"][each] for each in order or range(len(shares))]
    if moved is not None:
        ground["metres"][moved][0] += 2
    return ground | fields


@pytest.mark.parametrize(
    ("ground", "message"),
    [
        (changed(SIX[:3]), "from 4 to"),
        (changed(order=(0, 1, 2, 3, 3)), '4 "points" but 5'),
        (changed([(x, 0.5 + x / 3) for x in (0.1, 0.3, 0.6, 0.9)]), "in a line in the picture"),
        (changed(((0.1, 0.9), (0.5, 0.902), (0.9, 0.9), (0.5, 0.5))), "but one are in a line"),
        (changed(metres=[[0, 0], [1, 0], [2, 0], [3, 0]]), 'in a line in "metres"'),
        (changed(order=(0, 1, 2, 2)), "3 and 4 are the same place"),
        (changed(order=(0, 1, 3, 2)), "crossed order"),
        (changed(order=(0, 2, 1, 3)), "crossed order"),
        (changed(SIX, order=(0, 1, 2, 5, 4, 3)), "4 and 6 seem to be swapped"),
        (changed(SIX, moved=5), "point 6 is at odds"),
        (changed(SIX[:5], moved=4), "at odds with each other"),
        (changed(points=SIX[:4]), "in pixels"),
        (changed(metres=np.multiply(changed()["metres"], 1000).tolist()), "in metres"),
        (changed(camera_height_m=1.7), "above the heads"),
        (changed(camera_height_m=None), "camera_height_m: give the camera's height"),
        (changed(height=6), "height: there is no such key"),
    ],
)
def test_points_that_no_camera_would_see_are_refused_with_the_cause(ground, message):
    with pytest.raises(InputError, match=message):
        zones(ground=ground)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_rough_taps_and_a_rough_tape_are_accepted(seed):
    random, ground = np.random.default_rng(seed), CAMERA.ground(SIX)
    ground["points"] = random.normal(ground["points"], 3).tolist()
    ground["metres"] = random.normal(ground["metres"], 0.05).tolist()
    assert zones(ground=ground).notes == ()


def test_a_height_in_centimetres_is_remarked_on():
    assert "at most 6.9 m up" in zones(ground=changed(camera_height_m=600)).notes[0]
