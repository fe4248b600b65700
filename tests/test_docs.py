"""The docs' links lead somewhere, and their tables say what the benchmarks recorded."""

import csv
import re
from itertools import chain
from pathlib import Path
from statistics import mean, median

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
    "MAE": "mae",
    "Median error": "median_error",
    "Mean / worst count": "mean_answer highest_answer",
}
MODELS = ("bundled", "fast", "detr")


def tables(page):
    """Each table that holds figures, by its section and its place there, as rows of cells."""
    found = {}
    for section in re.split(r"^## ", (ROOT / page).read_text("utf-8"), flags=re.M)[1:]:
        for place, lines in enumerate(re.findall(r"(?:^\|.*\n)+", section, re.M)):
            rows = [[x.strip() for x in line.split("|")[1:-1]] for line in lines.splitlines()]
            if any(re.fullmatch(r"[\d.,%]+", cell) for row in rows for cell in row):
                found[page, section.partition("\n")[0], place] = rows[2:]
    return found


WRITTEN = tables("README.md") | tables("docs/results.md")


def rows(name, **wanted):
    found = csv.DictReader((ROOT / f"benchmarks/{name}.csv").read_text().splitlines())
    return [row for row in found if wanted.items() <= row.items()]


def values(name, columns, **wanted):
    """Those of the one row that is `wanted`, or blanks if there is none."""
    [row] = rows(name, **wanted) or [{}]
    return [row.get(column) for column in columns.split()]


def errors(written):
    for name, *_, measure, _, _, _ in written:
        counts = values("field", "photos mean_count", model="bundled", set=SETS[name])
        scores = [values("field", MEASURES[measure], model=x, set=SETS[name]) for x in MODELS]
        yield [*counts[len(written[0]) < 7 :], *chain(*scores)]


def ranges(written):
    for name, *_ in written:
        found = []
        for model in MODELS[:2]:
            own = values("field", "inside half_width zones_inside", model=model, set=SETS[name])
            found += [
                own[0],
                *values("ranges", "inside", model=model, left_out=SETS[name]),
                *own[1:],
            ]
        yield found


def examples(_):
    """The last two columns rest on ranges that `things.py` fits as it prints them."""
    kinds = sorted({row["kind"] for row in rows("things")})
    given, drawn = ({"0"}, kinds), ({"0", "1", "2", "3"}, kinds)
    halves = [(drawn[0], kinds[start::2]) for start in (0, 1)]
    trials = dict.fromkeys(row["trial"] for row in rows("things"))
    for trial, groups in zip(
        trials, ([given, drawn], [given, drawn, *halves], [drawn], [given, drawn]), strict=True
    ):
        for draws, own in groups:
            cases = [
                x for x in rows("things", trial=trial) if x["draw"] in draws and x["kind"] in own
            ]
            off = [abs(float(x["count"]) / float(x["truth"]) - 1) for x in cases]
            yield [median(off), mean(off), mean(float(x["f1"]) for x in cases), ..., ...]


def boxes(_):
    for kind in ("all", "pup", "cow", "bull", "rbc", "wbc"):
        own = {"set": "blood" if "bc" in kind else "seals", "class": kind}
        yield values("things_points", "photos mean mae total_error f1 in_range", **own)


def spot_checks(written):
    columns = "mean_count model_mae mae inside half_width heads_counted all_counted"
    return [values("spot_checks", columns, map="bundled", set=SETS[x]) for x, *_ in written]


def wrong_maps(_):
    maps = ("fast", "halved", "densest cells erased", "densest band erased", "bundled, as one list")
    sets = ("part_a", "part_b", "classrooms", "beaches")
    return [[values("spot_checks", "inside", map=x, set=y)[0] for y in sets] for x in maps]


def listed(name, columns, keep=lambda row: True):
    return lambda _: [[row[x] for x in columns.split()] for row in rows(name) if keep(row)]


def totals(_):
    def column(kinds):
        own = [
            {k: float(v) for k, v in list(x.items())[3:]}
            for x in rows("totals")
            if x["kind"] in kinds
        ]
        off = [x["total"] / x["uncut"] - 1 for x in own]
        return [
            sum(x["groups"] == 1 for x in own),
            *(sum(abs(x) <= share for x in off) for share in (0.15, 0.05)),
            median(off),
            median(abs(x["total"] / x["heads"] - 1) for x in own),
            sum(x["low"] <= x["heads"] <= x["high"] for x in own),
            max(abs(x["heads_counted"] / x["heads"] - 1) for x in own),
        ]

    return zip(column(["shots"]), column(["pan", "drone"]), strict=True)


def video(_):
    figures = ("CPU seconds a count", "tiles encoded a count", "mean % from nothing remembered")
    for run in ("reuse", "night"):
        seconds, tiles, apart = (values("watching", "value", run=run, figure=x)[0] for x in figures)
        yield [seconds, tiles, float(apart) / 100]


def lines(_):
    pets, half = (rows("lines", run="tracks")[x] for x in (3, 4))
    others = [rows("lines", run="tracks")[x] for x in (1, 0, 2)]
    for own in ([pets], [half], *([x] for x in others), others):
        true = sum(int(x["true_in"]) + int(x["true_out"]) for x in own)
        many, few = (sum(int(x[side]) for x in own) for side in ("too_many", "too_few"))
        yield [true, many, few, (many + few) / true]


def zones_of_pets(_):
    own = [x for x in rows("ground") if x["case"].startswith("PETS")]
    for model, labels in zip(own[::2], own[1::2], strict=True):
        people = re.search(r"of ([\d.]+)", model["case"])[1]
        yield [people, model["bias"], model["mean_error"], labels["mean_error"]]


def blur(_):
    for row in rows("blur", model="bundled"):
        yield [
            row["sharp"],
            row["blurred"],
            *values("blur", "blurred", model="fast", case=row["case"]),
        ]


def papers(*runs):
    """Published figures, which follow ours, are in no CSV."""
    return lambda _: [[*values("results", "mae rmse", run=f"papers-{x}"), ...] for x in runs]


LIKE_FOR_LIKE = ("progrocc-equation-5", "progrocc-default", "progrocc-grid", "sr2-dino", "density")
RECORDED = {
    # For each table of a section: how many columns only name a row, and the rest from the CSVs.
    "Accuracy and speed": [(1, errors), (2, papers(*LIKE_FOR_LIKE))],
    "Photos of many kinds": [(1, errors)],
    "Ranges": [(1, ranges)],
    "Things": [(2, examples), (2, boxes)],
    "Spot checks": [(1, spot_checks), (1, wrong_maps)],
    "Teaching": [
        (
            2,
            listed(
                "teaching",
                "guesses photos mean_count mae coverage half_width",
                lambda x: x["run"] == "train",
            ),
        ),
        (
            1,
            listed("teaching", "guesses mae coverage half_width", lambda x: "draws of" in x["run"]),
        ),
    ],
    "Video": [(1, video)],
    "Lines": [(1, lines)],
    "The ground": [
        (2, listed("ground", "mean_error worst bias", lambda x: "PETS" not in x["case"])),
        (1, zones_of_pets),
    ],
    "Blur": [(1, blur)],
    "Totals": [(1, totals)],
    "Summaries": [(1, listed("summaries", "value", lambda x: "CPU" in x["figure"]))],
    "The page": [(1, lambda _: [list(row.values())[1:3] for row in rows("page_speed")])],
    "ShanghaiTech": [
        (3, papers(*LIKE_FOR_LIKE)),
        (1, papers("progrocc-table-2-flat", "progrocc-table-2-progressive", "progrocc-equation-5")),
        (
            1,
            lambda written: papers(
                "progrocc-equation-5", *(f"progrocc-table-3-{x[0][:-1]}" for x in written[1:])
            )(written),
        ),
    ],
    "Speed": [
        (2, lambda _: [list(row.values())[2:-1] for row in rows("speed")]),
        (1, listed("commands", "seconds cpu_seconds python_seconds")),
    ],
}


@pytest.mark.parametrize("table", WRITTEN, ids=str)
def test_a_table_holds_what_its_benchmark_recorded(table):
    _, section, place = table
    names, recorded = RECORDED[section][place]
    for cells, wanted in zip(WRITTEN[table], recorded(WRITTEN[table]), strict=True):
        numbers = re.findall(r"(-?\d[\d,]*(?:\.(\d+))?)(%?)", " ".join(cells[names:]))
        wanted = [each for each in wanted if each not in (None, "")]
        if ... in wanted:
            numbers, wanted = (each[: wanted.index(...)] for each in (numbers, wanted))
        for (number, decimals, percent), value in zip(numbers, wanted, strict=True):
            exact = float(value) * (100 if percent else 1)
            assert abs(float(number.replace(",", "")) - exact) <= 0.501 * 10 ** -len(decimals), (
                cells
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
