from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roughcount.core.count_map import CountMap
from roughcount.core.spread import Spread
from roughcount.counting.clues import Sight
from roughcount.counting.ranges import Calibration, Familiarity, Margins, calibrate


def sight(count, vector=(), size=20):
    count_map = CountMap(np.full((1, 1), count, np.float32), (10, 10))
    return Sight(count_map, np.array(vector), np.full((1, 1), size))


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
            low, high = Spread.in_logs(calibration.offset, calibration.half_width).range(count)
            inside.append(low <= truth <= high)
    assert np.mean(inside) == pytest.approx(0.9, abs=0.02)


def test_empty_photos_do_not_narrow_the_range_of_a_crowd():
    counts, truth = noisy_counts(np.random.default_rng(0), 30)
    padded = calibrate([*counts, *[0] * 300], [*truth, *[0] * 300], features(330))
    assert padded.half_width == calibrate(counts, truth, features(30)).half_width


def test_too_few_photos_support_no_tight_range():
    calibration = calibrate([100] * 8, [100] * 8, features(8))
    low, high = calibration.spread(sight(100)).range(100)
    assert not calibration.supported
    assert low < 25 and high > 400


def test_strangers_get_a_wider_range():
    known, fresh = np.split(features(240), [40])
    familiarity = Familiarity.fit(known)
    assert np.mean([familiarity.unfamiliarity(each) <= 1 for each in fresh]) > 0.75
    calibration = Calibration(offset=5, half_width=0.2, photos=40, familiarity=familiarity)
    near, far = (calibration.spread(sight(50, fresh[0] + shift)) for shift in (0, 3))
    assert far.more > 1.5 * near.more


def test_a_card_of_format_2_keeps_the_narrow_range_of_its_easier_scene():
    def around(centre):
        return {"centre": [centre], "scale": [1], "usual_distance": 1}

    easier = [{"half_width": 0.1, "photos": 40, "familiarity": around(9)}]
    card = Calibration(offset=15, half_width=0.3, photos=30, familiarity=around(0), easier=easier)
    highs = [card.spread(sight(85, [place])).range(85)[1] for place in (9, 0)]
    assert highs == pytest.approx(100 * np.exp([0.1, 0.3]) - 15)


def test_margins_widen_the_upper_side_for_small_people():
    margins = Margins(fewer={"always": 1}, more={"count": 0.1, "small": 0.5})
    card = Calibration(offset=1, half_width=0, photos=99, margins=margins)
    assert card.spread(sight(100, size=60)).range(100) == pytest.approx((99, 110), abs=0.01)
    assert card.spread(sight(100, size=6)).range(100) == pytest.approx((99, 135))


def test_a_zone_is_less_sure_than_the_picture_unless_it_holds_everyone():
    spread = Spread(1, 0.1, 0.2, whole=999, part_power=0.5)
    assert spread.part_range(999) == pytest.approx(spread.range(999))
    assert spread.part_range(249) == pytest.approx((199, 349))


@given(st.floats(0, 1e7), st.floats(0, 5), st.floats(0, 1e7), st.floats(0, 1))
def test_a_range_holds_its_count_and_is_never_negative(count, half_width, whole, power):
    spread = replace(Spread.in_logs(5, half_width), whole=whole, part_power=power)
    for low, high in (spread.range(count), spread.part_range(count)):
        assert 0 <= low <= count <= high
