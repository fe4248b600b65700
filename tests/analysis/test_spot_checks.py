import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.ink import save_squares

from roughcount.analysis.spot_checks.check import SpotCheck, SpotResult, spot_check
from roughcount.analysis.spot_checks.sampling import weights
from roughcount.analysis.totals.total import Group, Part, Source, Total
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.labels import Label, Point
from roughcount.errors import InputError
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.label_writer import write_labels
from roughcount.outputs.reports.spot_check import spot_check_section

SIZE = (800, 600)


def crowd(number, seed=0):
    """Denser towards the left, below an empty sky."""
    generator = np.random.default_rng(seed)
    return np.column_stack(
        [800 * generator.random(number) ** 1.5, generator.uniform(200, 600, number)]
    )


def seen(heads, gain=1.0, **fields):
    """Each head is found a few pixels off."""
    x, y = (heads + np.random.default_rng(1).normal(0, 4, heads.shape)).T
    cells = np.histogram2d(y, x, (60, 80), [(0, SIZE[1]), (0, SIZE[0])])[0]
    return Estimate(CountMap((cells * gain).astype(np.float32), SIZE), **fields)


def answers(check, *pictures):
    def count(patch):
        heads = pictures[patch.index]
        near = heads[
            ((heads >= patch.box[:2]) & (heads < np.add(*np.reshape(patch.box, (2, 2))))).all(1)
        ]
        return sum(patch.holds(x, y) for x, y in near) if patch.outline else len(near)

    return [count(patch) for patch in check.patches]


def results(counted, *pictures, seeds=60, **options):
    checks = [spot_check(counted, seed=seed, **options) for seed in range(seeds)]
    found = [check.result(answers(check, *pictures)) for check in checks]
    return np.array([(each.count, each.low, each.high) for each in found]).T


@pytest.mark.parametrize("wrong", ["halved", "perspective", "a crowd missed", "blind"])
def test_the_range_holds_whatever_the_map_gets_wrong(wrong):
    heads, columns = crowd(500), np.arange(80)
    gains = {"halved": 0.5, "perspective": 0.5 + columns / 60, "a crowd missed": columns > 26}
    counts, lows, highs = results(seen(heads, gains.get(wrong, 0)), heads)
    assert counts.mean() == pytest.approx(500, rel=0.05)
    assert np.mean((lows <= 500) & (highs >= 500)) >= 0.85


def test_a_good_map_gives_a_narrow_range_from_patches_of_about_ten():
    heads = crowd(500)
    counts, lows, highs = results(seen(heads), heads, seeds=10)
    assert np.median((highs - lows) / 2 / counts) < 0.1
    for seed in range(10):
        counted = sorted(answers(spot_check(seen(heads), seed=seed), heads))
        assert len(counted) == 12 and counted[0] == 0 and 8 <= np.median(counted) <= 12


@pytest.mark.parametrize("done", [3, 7, 12, 20])
def test_each_patch_stands_for_the_inverse_of_its_chance(done):
    estimate = seen(crowd(300))
    checks = [spot_check(estimate, seed=seed).more(8) for seed in range(60)]
    numbers = [weights(check.draws[:done]).sum() for check in checks]
    assert np.mean(numbers) == pytest.approx(checks[0].all_patches, rel=0.1)


@pytest.mark.parametrize("number", [0, 3, 90, 400])
def test_more_patches_keep_the_first_and_end_in_the_exact_count(number):
    heads = crowd(number)
    check = spot_check(seen(heads, 0.8))
    everything = check.more(300)
    assert everything.patches[:12] == check.patches and len(check.patches) == 12
    assert not everything.has_more
    assert sum(patch.box.area for patch in everything.patches) == SIZE[0] * SIZE[1]
    result = everything.result(answers(everything, heads))
    assert (result.count, result.low, result.high) == (number,) * 3


def test_a_coarse_map_is_still_cut_into_small_patches():
    check = spot_check(Estimate(CountMap(np.full((1, 1), 1000, np.float32), SIZE)))
    assert all(5 <= patch.expected <= 15 for patch in check.patches)


def test_empty_patches_do_not_prove_a_survey_empty():
    tiles = [Estimate(CountMap(np.zeros((32, 32), np.float32), (640, 640)))] * 240
    result = spot_check(tiles).result([0] * 12)
    assert (result.count, result.low) == (0, 0) and 40 < result.high < 70


def test_a_list_is_added_up():
    pictures = [crowd(number, seed) for seed, number in enumerate([0, 4, 30, 200, 9, 0, 57])]
    counts, lows, highs = results([seen(each, 0.7) for each in pictures], *pictures, seeds=30)
    assert counts.mean() == pytest.approx(300, rel=0.04)
    assert np.mean((lows <= 300) & (highs >= 300)) >= 0.85


def test_a_total_counts_the_overlap_once():
    heads = crowd(300)
    shares = np.tile(np.linspace(-2, 3, 80).clip(0, 1), (60, 1))
    source = Source("a.jpg", "", None)
    parts = tuple(Part(source, seen(heads, 0.7), each) for each in (shares, 1 - shares))
    total = Total((Group(parts, np.zeros((2, 2, 3, 3)), 0),), (source,), "ink", "", "")
    assert results(total, heads, heads, seeds=20)[0].mean() == pytest.approx(300, rel=0.04)
    with pytest.raises(InputError, match="could not be joined"):
        spot_check(replace(total, groups=total.groups * 2))


@pytest.mark.parametrize(("zone", "exclude"), [("stand", False), (None, True)])
def test_only_what_a_zone_counts_is_asked_for(ink, tmp_path, zone, exclude):
    corners = [[0, 0], [330, 0], [0, 190]]
    zones = {"size": [320, 192], "zones": {"stand": {"points": corners, "exclude": exclude}}}
    (tmp_path / "zones.json").write_text(json.dumps(zones))
    estimate = ink.count(save_squares(tmp_path / "a.png", 200), zones=tmp_path / "zones.json")
    heads = np.argwhere(np.ones((20, 12)))[:200] * 16 + 8
    check = spot_check(estimate, zone=zone).more(99)
    result = check.result(answers(check, heads))
    assert result.count == np.sum((heads @ [1 / 330, 1 / 190] < 1) != exclude)
    cut = [patch for patch in check.patches if patch.outline]
    assert cut and cut[0].picture().size
    assert len(result.labels()[0].labels) == len(check.patches) - len(cut)
    with pytest.raises(InputError, match="no zone 'pit'"):
        spot_check(estimate, zone="pit")


def test_rough_answers_widen_the_range():
    check = spot_check(seen(crowd(500)))
    plain = check.result([10] * 12)
    assert check.result(["about 10", np.int64(10), "10", 10.0] * 3).high == plain.high
    rough = check.result(["5-15", (5, 15)] * 6)
    assert rough.count == plain.count and rough.high >= 1.5 * plain.count > plain.high


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1] * 13, "each of the 12"),
        ([1, 2], "at least for the first 3"),
        ("123", "a list"),
        *[([1, bad, 1], "patch 2") for bad in (-1, None, "lots", float("nan"), (9, 3), "20 250")],
        ([1, Label.of_points([Point(-5, 0)]), 1], "outside the patch"),
    ],
)
def test_bad_answers(given, message):
    with pytest.raises(InputError, match=message):
        spot_check(seen(crowd(500))).result(given)


@pytest.mark.parametrize("counted", [[], "a.jpg", None, Estimate.without_count(path="a.jpg")])
def test_only_counts_can_be_checked(counted):
    with pytest.raises(InputError, match=r"spot.check"):
        spot_check(counted)


@pytest.mark.parametrize("name", ["a.png", "a.tif", None])
def test_the_picture_shows_the_patch_with_its_surroundings_dimmed(tmp_path, name):
    x, y = np.meshgrid(np.arange(800) / 4, np.arange(600) / 3)
    image = Image.fromarray(np.dstack([x, y, np.full_like(x, 200)]).astype(np.uint8))
    source = {"picture": lambda: image.reduce(2)}
    if name:
        image.save(tmp_path / name)
        source = {"path": str(tmp_path / name)}
    patches = spot_check(seen(crowd(500), **source)).patches
    patch = next(each for each in patches if min(each.shown[:2]) > 0)
    picture, (left, top, width, height) = patch.picture(), patch.shown
    middle = picture.getpixel((picture.width // 2, picture.height // 2))
    assert middle == pytest.approx(((left + width / 2) / 4, (top + height / 2) / 3, 200), abs=2)
    assert max(picture.size) == 900 and picture.getpixel((0, 0))[2] < 100


def test_a_check_is_kept_reported_and_used_as_labels(tmp_path):
    Image.new("RGB", SIZE).save(path := tmp_path.resolve() / "<b>.png")
    check = spot_check(seen(crowd(500), path=str(path)))
    tapped = Label.of_points([Point(*check.patches[2].box[:2])])
    result = check.result([7, "30-50", tapped, "~9", Label.of_points([])])
    assert SpotResult.from_dict(json.loads(json.dumps(result.to_dict()))) == result
    kept = SpotCheck.from_dict(json.loads(json.dumps(check.to_dict())))
    assert kept.more() == check.more()

    write_labels(result.labels(), tmp_path / "labels.csv")
    (photo,) = read_labels([tmp_path / "labels.csv"])
    assert [label.exact for label in photo.labels] == [True, False, True, False, True]
    assert [label.region for label in photo.labels] == [each.box for each in check.patches[:5]]

    section = spot_check_section(result)
    assert section.count("<img") == 5 and "30 to 50" in section and "&lt;b&gt;.png" in section
    assert str(tmp_path) not in section and "<img" not in spot_check_section(result, False)
