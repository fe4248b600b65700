import csv
import datetime
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from PIL import Image

from roughcount.core.labels import Label, LabelledPhoto, Point, Region, class_names
from roughcount.errors import InputError
from roughcount.inputs.label_table import parse_where, read_labels
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.tables import files as table_files

SIZE = (200, 100)
AWKWARD_NAMES = ["=1+1.png", "-a.png", "@a.png", " a.png", "#1.png", "a,b;c.png", "广场.png"]
CLEAN = "image,count\na.png,1200\ngate/año.png,300-400\na.png,0\n"
BIRDS = "image,species,count\na.png,gull,10\na.png,tern,3\nb.png,Gull,7\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos").resolve()
    (folder / "gate").mkdir()
    for name in ["a.png", "b.png", "gate/año.png", *AWKWARD_NAMES]:
        Image.new("L", SIZE).save(folder / name)
    (folder / "half.png").write_bytes((folder / "a.png").read_bytes()[:-30])
    return folder


def table(folder, content, name="labels.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def workbook(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "labels.xlsx")
    return folder / "labels.xlsx"


def clean_result(folder):
    return [
        LabelledPhoto(folder / "a.png", SIZE, (Label(1200, 1200), Label(0, 0))),
        LabelledPhoto(folder / "gate/año.png", SIZE, (Label(300, 400),)),
    ]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("1200", "1,200"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").replace("-", "–").replace("/", "\\").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode("macroman"),
    "title": f'"Survey; day 1,\n\n{CLEAN}',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,\n \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "comment": f"{CLEAN}# checked twice\n",
    "header again": CLEAN.replace("a.png,0", "image,count\na.png,0"),
    "other names": CLEAN.replace("image,count", "File Name,Count (approx)"),
    "padding": CLEAN.replace(",", " , ").replace("1200", '"~1,200"'),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "letter case": CLEAN.replace("gate/año.png", "Gate/AÑO.PNG"),
    "two paths to one photo": CLEAN.replace("a.png,0", "./gate/../a.png,0"),
    "low and high": "image,low,high\na.png,1200,1200\ngate/año.png,300,400\na.png,0,0",
    "count first": "path,count,low,high\na.png,1200,1,9\ngate/año.png,,300,400\na.png,0",
    "columns about the guess": "#,image,count,Observer name,site,width\n"
    "#1,a.png,1200,Ann,north,200\n#2,gate/año.png,300-400,Ann,south,200\n#3,a.png,0,Bo,north,200",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(folder, variant):
    assert read_labels([table(folder, VARIANTS[variant])]) == clean_result(folder)


def test_accented_names_are_found_under_an_ascii_locale(folder):
    code = "import sys, roughcount.inputs.label_table as t; print(len(t.read_labels(sys.argv[1:])))"
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-c", code, table(folder, CLEAN)]
    assert subprocess.check_output(command, env=os.environ | locale).strip() == b"2"


def test_a_workbook_reads_like_a_csv(folder):
    rows = [["Survey"], [], ["Image", "Count"], ["a.png", 1200.0], ["gate/año.png", "300-400"]]
    path = workbook(folder, notes=[["Read me"]], counts=[*rows, ["a.png", 0]])
    assert read_labels([path]) == clean_result(folder)


def test_workbook_cells_keep_their_type(folder):
    rows = [["image", "count", "exact"], ["a.png", 1.234, True]]
    assert read_labels([workbook(folder, a=rows)])[0].labels == (Label(1.234, 1.234, exact=True),)
    with pytest.raises(InputError, match=r"row 4: .* is a date"):
        read_labels([workbook(folder, a=[*rows, [], ["a.png", datetime.date(2024, 10, 20)]])])
    with pytest.raises(InputError, match=r"several sheets hold labels \(may, june\)"):
        read_labels([workbook(folder, may=rows, june=rows)])


def test_tables_are_merged_by_photo_in_first_seen_order(folder):
    first = table(folder, "image,count,group\nb.png,1,clip\na.png,2,\n")
    rows = f"image,count,x,y,width,height,exact\n../a.png,3,0,0,200,50,TRUE\n{folder}/b.png,4\n"
    assert read_labels([first, table(folder, rows, "gate/more.csv"), first]) == [
        LabelledPhoto(folder / "b.png", SIZE, (Label(1, 1), Label(4, 4)), "clip"),
        LabelledPhoto(folder / "a.png", SIZE, (Label(2, 2), Label(3, 3, (0, 0, 200, 50), True))),
    ]


def test_every_bad_row_is_reported_at_once(folder):
    faults = {
        "a.png,": "blank",
        "#1.png": "blank",
        "a.png,NA": "not a count",
        "a.png,20-Oct": "date",
        ",5": "no photo is named",
        "gone.png,5": "no photo 'gone.png'",
        "half.png,5": "truncated",
        "gate,5": "folder",
        "C:\\photos\\a.png,5": "drive",
        "a.png,5,150,0,100,50": "outside a.png, which is 200 x 100",
        "a.png,5,0,0,,": "all of x, y, width and height",
        "a.png,5,0,0,0,5": "above zero",
        "a.png,5,left,0,5,5": "not a number",
        "a.png,5,,,,,maybe": "yes, no or blank",
        "a.png,5-9,,,,,yes": "cannot be exact",
        "a.png,5,,,,,,two": "two groups",
        "a.png,1,200,,,,,,one": "more cells",
    }
    rows = ["Title", "image,count,x,y,width,height,exact,group", "a.png,1,,,,,,one", *faults]
    with pytest.raises(InputError) as caught:
        read_labels([table(folder, "\n".join(rows))])
    heading, blanks, *lines = str(caught.value).splitlines()
    assert heading == "16 problems in the labels:"
    assert "labels.csv, rows 4, 5: the count is blank" in blanks
    for row, (line, reason) in enumerate(zip(lines, [*faults.values()][2:], strict=True), start=6):
        assert f"labels.csv, row {row}: " in line
        assert reason in line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("image,count\n\n", "no rows"),
        ("a.png,5\n", "no row names the columns 'image' and 'count'.*'a.png,5'"),
        (bytes(range(256)), "no row names the columns"),
        (CLEAN.encode("utf-16")[:-1], "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("image,count,Count\na.png,1,2", "two columns"),
        ("image,low\na.png,1", "both a 'low' and a 'high'"),
        ("image,low,high\na.png,9,1", "row 2: 'low' .* is above"),
        ("image,low,high\na.png,9,", "row 2: a range needs both"),
        ("image,count,x,y\na.png,1,5,5", "add width and height"),
        ('image,count,notes\na.png,1,"dusk\nb.png,2,', "row 2 has a misplaced or unclosed quote"),
        ("image,low,high,Number\na.png,5,5,1", "both 'Number' and 'low' to 'high' could be"),
        ('image,count,points_px\na.png,2,"[[1,1]]"', "row 2: the count differs from the number"),
        ('image,count,points_px\na.png,1,"[[201,1]]"', "row 2: a point lies outside a.png"),
        *[
            (f'image,count,points_px\na.png,1,"{cell}"', "row 2: 'points_px' must be a list")
            for cell in ("[1,1]", "[[1]]", "[[1,NaN]]", "[[1,1,-2]]", "[[1,1", "7", '[""ab""]')
        ],
        (BIRDS, "row 3: .*differ in 'species'.*--where species=gull$"),
        (BIRDS.replace("species", "Art"), "differ in 'Art'.*call the column 'observer'"),
    ],
)
def test_faults_of_a_table(folder, content, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read_labels([table(folder, content)])


@pytest.mark.parametrize(
    ("name", "message"), [("gone.csv", "no such file"), ("gate", "folder"), ("a.xls", "XLSX")]
)
def test_paths_that_are_not_tables(folder, name, message):
    with pytest.raises(InputError, match=message):
        read_labels([folder / name])


def test_the_row_limit(folder, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_labels([table(folder, CLEAN)])


def test_a_filter_picks_one_kind_and_spares_tables_without_the_column(folder):
    tables = [table(folder, BIRDS), table(folder, "image,count\n-a.png,0", "empty.csv")]
    photos = read_labels(tables, parse_where(["Species = gull"]))
    assert [photo.labels for photo in photos] == [(Label(n, n),) for n in (10, 7, 0)]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        (["species=owl"], "no row has species=owl; the values are .*'tern'"),
        (["colour=red"], "no table has a column called 'colour'"),
        (["species"], "COLUMN=VALUE"),
        (["species=gull", "species=tern"], "two values"),
    ],
)
def test_bad_filters(folder, conditions, message):
    with pytest.raises(InputError, match=message):
        read_labels([table(folder, BIRDS)], parse_where(conditions))


def test_a_class_column_tells_classes_apart_once_a_photo_has_two(folder):
    tables = [table(folder, BIRDS.replace("species", "Class"))]
    photos = read_labels(tables)
    assert class_names(photos) == ("gull", "tern")
    assert [photo.total().count for photo in photos] == [13, 7]
    assert read_labels(tables, {"class": "tern"})[0].labels == (Label(3, 3),)
    school = [table(folder, "image,class,count\na.png,5a,28\nb.png,5b,31\n")]
    assert [photo.labels for photo in read_labels(school)] == [(Label(28, 28),), (Label(31, 31),)]
    assert class_names(read_labels(school, by_class=True)) == ("5a", "5b")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_points_and_classes_are_read_back_from_cells_that_a_spreadsheet_can_hold(folder, name):
    many = [Point(n % 199 + 0.25, n % 99 + 0.75, 12.25) for n in range(9000)]
    labels = (
        Label.of_points(many, class_name="+ve"),
        Label.of_points([Point(30, 40)], Region(20, 20, 50, 50), "kühe"),
        Label.of_points([], Region(70, 20, 50, 50), "kühe"),
        Label(3, 5, class_name="kühe"),
    )
    write_labels([LabelledPhoto(folder / "a.png", SIZE, labels)], folder / name)
    assert read_labels([folder / name])[0].labels == labels
    lines = (folder / name).read_text("utf-8-sig").splitlines()
    rows = csv.reader(lines, delimiter="," if name == "out.csv" else "\t")
    assert max(len(cell) for row in rows for cell in row) < 32_767


amounts = st.integers(0, 50_000).map(lambda number: number / 1000)
sides = amounts.filter(bool)
regions = st.none() | st.builds(Region, amounts, amounts, sides, sides)
labels = st.builds(lambda n, *rest: Label(n, n, *rest), amounts, regions, st.booleans())
labels |= st.builds(lambda n, span, region: Label(n, n + span, region), amounts, amounts, regions)
groups = st.sampled_from([None, "clip 1", "=A1", "'quoted", "été"])


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(
    st.dictionaries(
        st.sampled_from(AWKWARD_NAMES),
        st.tuples(st.lists(labels, min_size=1, max_size=3).map(tuple), groups),
        min_size=1,
    ),
    st.sampled_from(["out.csv", "out.tsv", "gate/out.csv"]),
)
def test_written_tables_are_read_back(folder, contents, name):
    photos = [LabelledPhoto(folder / photo, SIZE, *rest) for photo, rest in contents.items()]
    write_labels(photos, folder / name)
    assert read_labels([folder / name]) == photos


def test_written_names_are_relative_and_never_formulas(folder):
    photos = [LabelledPhoto(folder / name, SIZE, (Label(1, 1),), "=A1") for name in AWKWARD_NAMES]
    write_labels(photos, folder / "out.csv")
    rows = list(csv.reader((folder / "out.csv").read_text("utf-8-sig").splitlines()))
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)
    assert [Path(row[0]) for row in rows[1:]] == [Path(name) for name in AWKWARD_NAMES]
