"""`Counter.stream` on a program's own frames."""

from itertools import count, islice

import numpy as np
import pytest
from support.ink import squares

from roughcount.errors import InputError


def test_frames_are_taken_only_as_they_are_needed_and_their_buffer_may_be_reused(ink):
    buffer, taken = np.array(squares(0)), []

    def frames():
        for number in count():
            taken.append(number)
            buffer[:] = np.array(squares(10 + number))
            yield buffer

    rows = list(islice(ink.stream(frames(), rate=5), 3))
    assert [(row.time, row.count) for row in rows] == [(0, 10), (1, 15), (2, 20)]
    assert taken[-1] == 10
    assert [ink.count(row.picture()).count for row in rows] == pytest.approx([10, 15, 20], abs=1)


def test_smoothing_and_limits_work_on_images(ink):
    frames = (squares(number) for number in [10] * 3 + [60] * 9)
    rows = list(ink.stream(frames, rate=1, limits={"total": 50}, hold=2, duration=10))
    assert [row.smoothed for row in rows] == [10] * 5 + [60] * 5
    assert [(row.time, event.state) for row in rows for event in row.events] == [(7, "above")]


@pytest.mark.parametrize("every", [1, 0.3])
def test_without_a_rate_each_frame_is_counted(ink, every):
    stack = np.array([np.array(squares(number)) for number in range(5, 15)])
    assert [row.count for row in ink.stream(stack, every=every)] == list(range(5, 15))
    assert [row.count for row in ink.stream(stack[2], every=every)] == [7]


def test_bgr_turns_the_colours_round(ink):
    frame = np.array(squares(20))
    frame[-32:, -32:] = (255, 0, 0)
    [row] = ink.stream([frame], bgr=True)
    assert row.picture().getpixel((310, 180)) == pytest.approx((0, 0, 255), abs=9)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([squares(5), None], {}, "frame 1 must be an array or a PIL image, not NoneType"),
        ([np.zeros((64, 64, 3))], {}, "float64"),
        ([squares(5)], {"bgr": True}, "bgr=True is for arrays"),
        ([squares(5)], {"rate": 0}, "above 0"),
        (["clip.mp4"], {"rate": 25}, "are for frames"),
        (
            [squares(5)],
            {"zones": {"size": [320, 192], "lines": {"a": {"points": [[9, 0], [9, 99]]}}}},
            "rate=25",
        ),
    ],
)
def test_a_mistake_is_named(ink, frames, options, message):
    with pytest.raises(InputError, match=message):
        list(ink.stream(frames, **options))
