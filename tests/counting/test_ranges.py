import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roughcount.counting.ranges import Calibration, Familiarity, calibrate


def noisy_counts(random, photos):
    truth = np.exp(random.uniform(2, 8, photos))
    return truth * np.exp(random.normal(0, 0.15, photos)), truth


def features(photos):
    return np.random.default_rng(1).normal(size=(photos, 32)).astype(np.float32)


@pytest.mark.parametrize("photos", [9, 19, 199])
def test_nine_in_ten_new_photos_lie_inside(photos):
    random, inside = np.random.default_rng(0), []
    for _ in range(300):
        calibration = calibrate(*noisy_counts(random, photos), features(photos))
        for count, truth in zip(*noisy_counts(random, 20), strict=True):
            low, high = calibration.range(count, calibration.half_width)
            inside.append(low <= truth <= high)
    assert np.mean(inside) == pytest.approx(0.9, abs=0.02)


def test_empty_photos_do_not_narrow_the_range_of_a_crowd():
    counts, truth = noisy_counts(np.random.default_rng(0), 30)
    padded = calibrate([*counts, *[0] * 300], [*truth, *[0] * 300], features(330))
    assert padded.half_width == calibrate(counts, truth, features(30)).half_width


def test_too_few_photos_support_no_tight_range():
    calibration = calibrate([100] * 8, [100] * 8, features(8))
    low, high = calibration.range(100, calibration.half_width)
    assert not calibration.supported
    assert low < 25 and high > 400


def test_strangers_get_a_wider_range():
    known, fresh = np.split(features(240), [40])
    familiarity = Familiarity.fit(known)
    assert np.mean([familiarity.unfamiliarity(each) <= 1 for each in fresh]) > 0.75
    calibration = Calibration(offset=5, half_width=0.2, photos=40, familiarity=familiarity)
    assert calibration.doubt(fresh[0] + 3)[0] > 1.5 * calibration.doubt(fresh[0])[0]


def test_an_easy_scene_and_a_hard_one_are_each_covered_and_a_stranger_counts_as_hard():
    random, inside = np.random.default_rng(0), {"easy": [], "hard": []}

    def photos(scene, number):
        noise, place = {"easy": (0.05, 0), "hard": (0.25, 3)}[scene]
        truth = np.exp(random.uniform(4, 8, number))
        counts = truth * np.exp(random.normal(0, noise, number))
        return counts, truth, random.normal(place, 1, (number, 32))

    for _ in range(100):
        both = map(np.concatenate, zip(photos("easy", 59), photos("hard", 29), strict=True))
        calibration = calibrate(*both, ["easy"] * 59 + ["hard"] * 29)
        for scene, hits in inside.items():
            for count, truth, vector in zip(*photos(scene, 20), strict=True):
                low, high = calibration.range(count, calibration.doubt(vector)[0])
                hits.append(low <= truth <= high)
        assert calibration.doubt(np.full(32, -4))[0] > calibration.half_width
    assert [np.mean(hits) for hits in inside.values()] == pytest.approx([0.9, 0.97], abs=0.025)


def test_a_lucky_sample_without_one_large_error_does_not_narrow_the_range_for_strangers():
    truth = np.full(60, 1e6)
    counts = truth * np.exp([0.01] * 30 + [0.1] * 30)
    calibration = calibrate(counts, truth, features(60), ["easy"] * 30 + ["hard"] * 30)
    assert calibration.easier[0].half_width == pytest.approx(0.01, rel=0.01)
    assert calibration.half_width == pytest.approx(0.3, rel=0.01)


@given(st.floats(0, 1e7), st.floats(0, 5))
def test_a_range_holds_its_count_and_is_never_negative(count, half_width):
    low, high = Calibration(offset=5, half_width=half_width, photos=9).range(count, half_width)
    assert 0 <= low <= count <= high
