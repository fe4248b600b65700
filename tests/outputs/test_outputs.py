import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support.ink import SIZE, squares

from roughcount.core.heat import heat_layer
from roughcount.core.lettering import write
from roughcount.core.text import headline, rounded, running_time
from roughcount.outputs.charts import COLOURS
from roughcount.outputs.rows import Table, csv_line
from roughcount.outputs.time_chart import TimeChart


@pytest.mark.parametrize(
    ("exact", "shown"),
    [
        ((0, 0, 0), (0, 0, 0)),
        ((0.1, 0, 1.6), (0, 0, 2)),
        ((23.4, 18.1, 30.6), (23, 18, 31)),
        ((24, 2, 48), (24, 0, 50)),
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


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((24, 2, 48, "people"), "About 24 people visible (90% range 0 to 50)"),
        ((1.2, 0, 3, "people"), "About 1 person visible (90% range 0 to 3)"),
        ((1.2, 0, 3, "bulls"), "Bulls: about 1 visible (90% range 0 to 3)"),
        (
            (2048, 1500, 2800, None, "visible", 720),
            "About 2,050 visible (90% range 1,500 to 2,800)",
        ),
    ],
)
def test_a_headline_says_what_was_counted(figures, words):
    assert headline(*figures) == words


def test_a_headline_says_when_the_crowd_runs_out_of_the_picture(ink):
    inside = Image.new("RGB", SIZE, "white")
    inside.paste("black", (64, 64, 160, 128))
    whole, cut = (replace(ink.count(x), of_people=True).headline for x in (inside, squares(24)))
    assert cut == f"{whole}; the crowd runs out of the picture"


@pytest.mark.parametrize("name", ["Entrée Süd", "Вход", "Είσοδος", "כניסה", "مدخل", "Cổng"])
def test_names_are_drawn_with_their_own_letters(name):
    def drawn(letter):
        write(ImageDraw.Draw(image := Image.new("L", (40, 40))), (20, 20), letter, 20, "white")
        return image.tobytes()

    assert drawn("\U0010fffd") not in map(drawn, name)


def test_marks_do_not_cover_a_zones_name(ink):
    zones = {"size": SIZE, "zones": {"Süd": {"points": [[0, 0], [160, 0], [160, 192], [0, 192]]}}}
    estimate = ink.count(squares(120), zones=zones)
    marked = replace(estimate, marks=np.array([(80.0, 96.0)]))
    bare, dotted = (np.array(marked.layer(SIZE, x))[93:100, 77:84, :3] for x in (False, True))
    assert bare.max() > 200
    assert 0 < np.abs(dotted.astype(int) - bare).max() < 70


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


def test_a_long_chart_stays_small_keeps_its_peak_and_breaks_at_a_gap():
    chart = TimeChart(every=1)
    for second in [*range(10_000), *range(15_000, 20_000)]:
        count = 690.0 if second == 777 else 10.0 + second % 7
        chart.add({"path": "_$<b>$.mp4", "time": second, "count": count, "low": 5, "high": 20})
    svg = ElementTree.fromstring(text := chart.svg())
    assert {"_$<b>$.mp4", "700"} <= {each.text for each in svg.findall(".//{*}text")}
    line = next(each for each in svg.findall(".//{*}path[@clip-path]") if _is_count_line(each))
    assert line.get("d").count("M") == 2
    assert len(text) < 200_000


def test_a_blackout_breaks_the_lines_of_zones_too():
    chart, part = TimeChart(every=1), {"count": 5, "low": 4, "high": 6}
    for second in range(5):
        seen = {"blackout": True} if second == 2 else part | {"zones": {"gate": part}}
        chart.add({"path": "a.mp4", "time": second, **seen})
    paths = ElementTree.fromstring(chart.svg()).findall(".//{*}path[@clip-path]")
    assert next(each for each in paths if _is_count_line(each, 1)).get("d").count("M") == 2


def _is_count_line(path, number=0):
    return f"fill: none; stroke: {COLOURS[number]}" in path.get("style")


def test_a_table_names_the_time_zone_and_the_cautions():
    record = {"path": "a.jpg", "count": 3, "low": 2, "high": 4, "cautions": ["too_small"]}
    zoned = Table(video=False).row(record | {"clock": "2026-05-01T18:30:00.000+02:00"})
    assert zoned.endswith("a.jpg  2026-05-01 18:30:00 UTC+02:00  [people too small]\n")
    assert "18:30:00 local time" in Table(video=False).row(record | {"clock": "2026-05-01T18:30"})
