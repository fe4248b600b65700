import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.ink import SIZE, squares

from roughcount.analysis.records import Record
from roughcount.outputs.heatmaps import heat_layer
from roughcount.outputs.result_file import ResultFile
from roughcount.outputs.rows import csv_line
from roughcount.outputs.text import rounded, running_time
from roughcount.outputs.time_chart import TimeChart


@pytest.mark.parametrize(
    ("exact", "shown"),
    [
        ((0, 0, 0), (0, 0, 0)),
        ((0.1, 0, 1.6), (0, 0, 2)),
        ((23.4, 18.1, 30.6), (23, 18, 31)),
        ((123.4, 96, 157), (120, 90, 160)),
        ((1234, 951, 1603), (1200, 900, 1600)),
    ],
)
def test_rounding_follows_the_range(exact, shown):
    assert rounded(*exact) == shown


@given(st.lists(st.floats(0, 1e7), min_size=3, max_size=3).map(sorted))
def test_a_rounded_count_stays_in_its_rounded_range(numbers):
    count, low, high = rounded(numbers[1], numbers[0], numbers[2])
    assert 0 <= low <= count <= high


def test_running_times():
    shown = [running_time(each) for each in (0, 0.5, 10, 59.999, 3723)]
    assert shown == ["0:00:00", "0:00:00.5", "0:00:10", "0:01:00", "1:02:03"]


@given(st.text(st.sampled_from('=+-@ \t\r\n",;a1'), min_size=1))
def test_text_in_a_csv_is_one_cell_and_never_a_formula(name):
    [[cell, number]] = csv.reader(io.StringIO(csv_line([name, 1.5]), newline=""))
    assert cell in (name, f"'{name}") and number == "1.5"
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_heat_lies_where_the_count_is_and_an_empty_map_is_clear(ink):
    opacity = np.array(heat_layer(ink.count(squares(24)).map, SIZE))[..., 3]
    assert opacity[:, :24].min() == 255 and opacity[:, 64:].max() == 0
    assert np.array(heat_layer(ink.count(squares(0)).map, SIZE))[..., 3].max() == 0


def test_a_long_chart_stays_small_keeps_its_peak_and_breaks_at_a_gap(ink):
    chart, estimate = TimeChart(every=1), ink.count(squares(10))
    for second in [*range(10_000), *range(15_000, 20_000)]:
        smoothed = 690.0 if second == 777 else 10.0
        chart.add(Record("<b>.mp4", estimate, time=float(second), smoothed=smoothed))
    svg = ElementTree.fromstring(chart.svg())
    texts = [each.text for each in svg.findall("{*}text")]
    lines = [each for each in svg.findall("{*}polyline") if each.get("stroke-width") == "2"]
    assert "<b>.mp4" in texts and "700" in texts
    assert len(lines) == 2
    assert sum(len(each.get("points").split()) for each in lines) <= 2000


def test_an_unfinished_run_leaves_the_earlier_result_alone(tmp_path):
    (target := tmp_path / "counts.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), ResultFile(target) as file:
        file.write("header\n")
        file.write("row\n")
        raise KeyboardInterrupt
    assert target.read_text() == "earlier"
    assert file.location.read_text() == "header\nrow\n"
