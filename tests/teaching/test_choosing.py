import numpy as np
import pytest

from roughcount.learning.heads.choosing import most_instructive
from roughcount.learning.heads.curve import CurvePoint, advice


def test_the_next_photo_stands_for_many_that_are_unlike_the_guessed():
    random = np.random.default_rng(0)
    day, night, fog, oddity = 5 * np.eye(4, 8) + np.eye(8)[7]
    others = [day] * 20 + [oddity] + [night] * 20 + [fog] * 10
    others = [each + random.normal(0, 0.01, 8) * (each > 0) * (each != 1) for each in others]
    order = most_instructive([day] * 3, others, 100)
    assert 21 <= min(order[:2]) < 41 <= max(order[:2])
    assert sorted(order) == list(range(51))


@pytest.mark.parametrize(
    ("last", "miss", "constant", "expected"),
    [
        (15, lambda n, photo: 2, 9, "early"),
        (30, lambda n, photo: 60 / n, 9, "helping"),
        (30, lambda n, photo: 2, 9, "enough"),
        (30, lambda n, photo: 2, 2, "lost"),
        # The curve falls, but only because the later photos are easier.
        (30, lambda n, photo: 4 * (photo < 20), 9, "enough"),
    ],
)
def test_guesses_help_while_the_same_photos_are_counted_better(last, miss, constant, expected):
    misses = [{str(photo): miss(n, photo) for photo in range(n)} for n in range(5, last + 1)]
    curve = [CurvePoint(len(x), np.mean(list(x.values())), constant, {}, x) for x in misses]
    assert advice(curve) == expected
