from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.interval import Interval
from roughcount.counting.familiarity import Familiarity
from roughcount.counting.intervals import Conformal, Quantiles
from roughcount.counting.prediction import Prediction
from roughcount.learning.conformal import calibrate


def predicted(count, vector=(), size=20):
    count_map = CountMap(np.full((1, 1), count, np.float32), (10, 10))
    return Prediction(count_map, np.array(vector), *np.full((2, 1, 1), size))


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
            low, high = Interval.in_logs(calibration.offset, calibration.half_width).range(count)
            inside.append(low <= truth <= high)
    assert np.mean(inside) == pytest.approx(0.9, abs=0.02)


def test_empty_photos_do_not_narrow_the_range_of_a_crowd():
    counts, truth = noisy_counts(np.random.default_rng(0), 30)
    padded = calibrate([*counts, *[0] * 300], [*truth, *[0] * 300], features(330))
    assert padded.half_width == calibrate(counts, truth, features(30)).half_width


def test_too_few_photos_support_no_tight_range():
    calibration = calibrate([100] * 8, [100] * 8, features(8))
    low, high = calibration.interval(predicted(100)).range(100)
    assert not calibration.supported
    assert low < 25 and high > 400


def test_strangers_get_a_wider_range():
    known, fresh = np.split(features(240), [40])
    familiarity = Familiarity.fit(known)
    assert np.mean([familiarity.unfamiliarity(each) <= 1 for each in fresh]) > 0.75
    calibration = Conformal(offset=5, half_width=0.2, photos=40, familiarity=familiarity)
    near, far = (calibration.interval(predicted(50, fresh[0] + shift)) for shift in (0, 3))
    assert far.more > 1.5 * near.more


def test_a_card_of_format_2_keeps_the_narrow_range_of_its_easier_scene():
    def around(centre):
        return {"centre": [centre], "scale": [1], "usual_distance": 1}

    easier = [{"half_width": 0.1, "photos": 40, "familiarity": around(9)}]
    card = Conformal(offset=15, half_width=0.3, photos=30, familiarity=around(0), easier=easier)
    highs = [card.interval(predicted(85, [place])).range(85)[1] for place in (9, 0)]
    assert highs == pytest.approx(100 * np.exp([0.1, 0.3]) - 15)


def test_quantiles_widen_the_upper_side_for_small_people():
    card = Quantiles(photos=99, fewer={"always": 1}, more={"count": 0.1, "small": 0.5})
    assert card.interval(predicted(100, size=60)).range(100) == pytest.approx((99, 110), abs=0.01)
    assert card.interval(predicted(100, size=6)).range(100) == pytest.approx((99, 135))


def test_a_zone_is_less_sure_than_the_picture_unless_it_holds_everyone():
    interval = Interval(1, 0.1, 0.2, whole=999, part_power=0.5)
    assert interval.part_range(999, np.sum) == pytest.approx(interval.range(999))
    assert interval.part_range(249, np.sum) == pytest.approx((199, 349))


@given(st.floats(0, 1e7), st.floats(0, 5), st.floats(0, 1e7), st.floats(0, 1))
def test_a_range_holds_its_count_and_is_never_negative(count, half_width, whole, power):
    interval = replace(Interval.in_logs(5, half_width), whole=whole, part_power=power)
    for low, high in (interval.range(count), interval.part_range(count, np.sum)):
        assert 0 <= low <= count <= high


def test_a_zone_has_the_doubt_of_its_own_people_and_not_that_of_a_far_crowd():
    """Sixty clear heads on the left, and a thousand tiny ones on the right."""
    sizes = np.array([[60, 3]], np.float32)
    crowd = Prediction(CountMap(np.array([[60, 1000]], np.float32), (20, 10)), (), sizes, sizes)
    card = Quantiles(photos=99, part_power=0.75, fewer={}, more={"count": 0.1, "small": 2})
    estimate = Estimate(crowd.map, card.interval(crowd))
    assert estimate.high > 3000
    assert estimate.part(lambda grid: grid[0, 0]) == pytest.approx((60, 60, 86), abs=1)
    assert estimate.masked(np.array([[1.0, 0.0]])).high == pytest.approx(66, abs=0.1)


@pytest.mark.parametrize("count", [0, 3, 500])
def test_a_range_can_be_held_to_that_of_another_model(count):
    parent = Quantiles(photos=99, fewer={"count": 0.01}, more={"always": 4, "count": 0.5})
    own = Conformal(offset=15, half_width=0.1, photos=20)
    parents, owns, both = (
        each.interval(predicted(count)).range(count)
        for each in (parent, own, own.derive(at_least=parent))
    )
    assert both == pytest.approx((min(parents[0], owns[0]), max(parents[1], owns[1])))
