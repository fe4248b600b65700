from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.ink import SIZE, squares

from roughcount.analysis.alarms import Alarm, Alarms
from roughcount.analysis.timeline import Timeline
from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.events import Event, events_in
from roughcount.core.limits import Limit, fitted_limits, read_limits, typed_limits
from roughcount.errors import RoughcountError

ZONES = {"pit": True, "gate": False}


def counted(count, time, **more):
    return Estimate(CountMap(np.full((1, 1), count, np.float32), (8, 8)), time=time, **more)


def test_the_command_line_and_the_file_say_the_same():
    typed = typed_limits(["pit=5/m2", "pit = 4 per m²", "a=b=1e3", "peak=4.5"])
    assert typed == read_limits({"pit": {"per_m2": [4, 5]}, "a=b": np.int64(1000), "peak": 4.5})
    assert read_limits({name: each.written() for name, each in typed.items()}) == typed
    assert fitted_limits({"peak": typed["peak"]}, ZONES, True) == {"peak": Limit((4.5,), True)}
    # Without a ground, "peak" is a name like any other.
    assert not fitted_limits({"peak": typed["peak"]}, {"peak": True}, False)["peak"].per_m2


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["pit=4,5/m2"], "give it twice"),
        (["50"], "gate=50"),
        (["pit=nan"], "above 0"),
        (["pit=4", "pit=5/m2"], "both"),
        (["pit=1", "pit=2", "pit=3"], "one level or two"),
        (["gate=2/m2"], "area_m2"),
        (["total=2/m2"], "for a zone"),
        (["peak=4"], "ground"),
        (["hall=4"], "total, pit, gate"),
    ],
)
def test_a_limit_that_could_never_be_passed_is_refused(typed, message):
    with pytest.raises(RoughcountError, match=message):
        fitted_limits(typed_limits(typed), ZONES, has_peak=False)


@pytest.mark.parametrize("written", [True, "50", [], {"per_m": 2}, {"per_m2": None}, [[1]]])
def test_a_limit_of_another_form_is_refused(written):
    with pytest.raises(RoughcountError, match="'pit'"):
        read_limits({"pit": written})


def test_each_level_of_a_density_has_its_own_events():
    alarms, events = Alarms({"pit": {"per_m2": [4, 5]}, "peak": {"per_m2": 5}}, hold=1), []
    for time, density in enumerate([3, 4.2, 4.3, 6, 6, 4.6, 4.6, 1, 1]):
        record = {"zones": {"pit": {"count": 1, "per_m2": density, "area_m2": 10}}}
        events += alarms.update(time, record | {"peak_per_m2": density + 0.5})
    assert list(map(str, events)) == [
        "pit above 4 per m² (now 4.30, level 1)",
        "pit above 5 per m² (now 6.00, level 2)",
        "peak above 5 per m² (now 6.50)",
        "pit back below 5 per m² (now 1.00, level 2)",
        "pit back below 4 per m² (now 1.00, level 1)",
        "peak back below 5 per m² (now 1.50)",
    ]
    assert [each.limit for each in events[:3]] == [40, 50, None]


@given(st.lists(st.floats(0, 8) | st.just(float("nan")), max_size=40), st.integers(0, 3))
def test_levels_go_on_and_off_one_at_a_time(figures, hold):
    alarm, level = Alarm("pit", Limit((4, 4.2)), hold), 0
    for time, figure in enumerate(figures):
        for event in alarm.update(time, figure):
            assert event.level == level + (event.state == "above")
            level += 1 if event.state == "above" else -1
        assert alarm.level == level


def test_python_takes_a_density_as_the_cameras_file_does(ink):
    left = {"points": [[0, 0], [16, 0], [16, 192], [0, 192]], "area_m2": 4}
    options = {"zones": {"size": SIZE, "zones": {"left": left}}, "hold": 0, "rate": 1}
    [estimate] = ink.stream([squares(8)], limits={"left": {"per_m2": 1.5}}, **options)
    assert estimate.events == (Event("above", "left", 6, limit_per_m2=1.5, per_m2=2),)


def test_events_are_read_back_from_their_sentences():
    events = [
        Event("lost", reason="no answer (twice), at all"),
        Event("unwatched", reason="too few frames"),
        Event("above", "a, b above all", 1_500_000),
        Event("clear", "peak", limit_per_m2=4.5, per_m2=3.25, level=2),
        Event("above", "camera", 7.5, level=1),
    ]
    assert events_in(", ".join(map(str, events))) == events


def test_an_alarm_fires_on_a_machine_that_counts_late():
    timeline = Timeline(1, Alarms({"total": 50}, hold=5))
    rows = [counted(count, 8 * step, live=True) for step, count in enumerate([10, 10, 90, 90])]
    assert [len(timeline.add(row).events) for row in rows] == [0, 0, 0, 1]


def test_lines_that_come_and_go_give_one_event_each_way():
    timeline, events = Timeline(1, Alarms({}, hold=5)), []
    for time in range(60):
        line = Crossings(0, 0, 1, "too few frames" if time in (5, 8, 20) else None)
        row = timeline.add(replace(counted(3, time), lines={"door": line}))
        events += [(time, str(each)) for each in row.events]
    assert events == [(5, "lines unwatched (too few frames)"), (50, "lines watched")]
