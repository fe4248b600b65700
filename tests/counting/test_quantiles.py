import numpy as np
import pytest

from roughcount.core.count_map import CountMap
from roughcount.counting.prediction import Prediction
from roughcount.learning.quantiles import Sample, fit_quantiles


def scenes(random, number, photos):
    """Each scene has a bias of its own, and half of those with tiny heads may be missed."""
    for scene in range(number):
        bias = random.normal(0, 0.1)
        for count in np.exp(random.uniform(2, 7, photos)):
            sizes = np.full((1, 1), random.choice([3, 40]), np.float32)
            missed = random.uniform(0, 1) if sizes < 6 else 0
            count_map = CountMap(np.full((1, 1), count, np.float32), (10, 10))
            prediction = Prediction(count_map, random.normal(size=8), sizes, sizes)
            yield Sample(prediction, count * (1 + missed + random.normal(bias, 0.05)), str(scene))


def test_the_range_holds_on_new_scenes_and_is_wide_only_where_the_doubt_is():
    random = np.random.default_rng(0)
    fitted = fit_quantiles(list(scenes(random, 40, 4)))
    inside, highs = [], {3: [], 40: []}
    for each in scenes(random, 200, 4):
        low, high = fitted.interval(each.prediction).range(count := each.prediction.map.sum())
        inside.append(low <= each.truth <= high)
        highs[each.prediction.sizes.item()].append(high / count)
    assert np.mean(inside) == pytest.approx(0.91, abs=0.05)
    assert np.median(highs[40]) < 1.35 and np.median(highs[3]) > 1.8
