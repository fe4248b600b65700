"""The docs' links lead somewhere, and their main tables say what the benchmarks recorded."""

import csv
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SETS = {
    "Classrooms": "classrooms",
    "Groups": "groups",
    "Everyday photos": "everyday",
    "Empty scenes": "empty",
    "Web photos of crowds": "web",
    "The same at 480 pixels": "web_480",
    "ShanghaiTech A": "part_a",
    "ShanghaiTech B": "part_b",
    "Photos turned without EXIF": "turned",
    "A bus station": "bus_station",
    "A campus from a drone, at 4K": "campus",
    "Beaches from a drone, at 640 pixels": "beaches",
}
MEASURES = {
    "MAE": ["mae"],
    "Median error": ["median_error"],
    "Mean / worst count": ["mean_answer", "highest_answer"],
}


def table(page, heading):
    """The rows of the first table under `heading`, as lists of cells."""
    text = (ROOT / page).read_text("utf-8").split(f"\n## {heading}\n")[1]
    lines = re.search(r"^\|.*?\n\n", text + "\n", re.M | re.S)[0].strip().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def recorded(name):
    """By their first two columns."""
    rows = csv.DictReader((ROOT / "benchmarks" / name).read_text().splitlines())
    return {tuple(row.values())[:2]: row for row in rows}


def assert_rounds(written, values):
    numbers = re.findall(r"([\d,]+(?:\.(\d+))?)(%?)", written)
    for (number, decimals, percent), value in zip(numbers, filter(None, values), strict=True):
        exact = float(value) * (100 if percent else 1)
        assert abs(float(number.replace(",", "")) - exact) <= 0.501 * 10 ** -len(decimals)


@pytest.mark.parametrize(
    ("page", "heading"),
    [("README.md", "Accuracy and speed"), ("docs/results.md", "Photos of many kinds")],
)
def test_the_errors_are_those_of_the_field_benchmark(page, heading):
    field = recorded("field.csv")
    for name, *_, measure, bundled, fast, detr in table(page, heading):
        for model, written in {"bundled": bundled, "fast": fast, "detr": detr}.items():
            row = field.get((model, SETS[name]), {})
            assert_rounds(written, [row.get(column) for column in MEASURES[measure]])


def test_the_ranges_are_those_recorded():
    field, left_out = recorded("field.csv"), recorded("ranges.csv")
    for name, *cells in table("docs/results.md", "Ranges"):
        for model, written in {"bundled": cells[:4], "fast": cells[4:]}.items():
            row, without = field[model, SETS[name]], left_out[model, SETS[name]]
            values = [row["inside"], without["inside"], row["half_width"], row["zones_inside"]]
            assert_rounds(" ".join(written), values)


def test_the_speeds_are_those_recorded():
    speed = recorded("speed.csv")
    for network, engine, *cells in table("docs/results.md", "Speed"):
        assert_rounds(" ".join(cells), list(speed[network.strip("`"), engine].values())[2:-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
