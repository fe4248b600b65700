import shutil
import subprocess

import pytest
from PIL import Image

from roughcount.core.labels import Label, Point, Region
from roughcount.errors import InputError
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.tables.editor import LabelEditor


@pytest.fixture
def table(tmp_path):
    for name in ("a.png", "b.png", "=1.png", "łódź.png"):
        Image.new("L", (200, 100)).save(tmp_path / name)
    return tmp_path.resolve() / "labels.csv"


def put(table, name, *labels):
    editor = LabelEditor(table)
    for label in labels:
        editor.put(table.with_name(name), label)
    editor.save()


def test_a_guess_is_one_cell(table):
    put(table, "a.png", Label(5, 5), Label(10, 20))
    put(table, "b.png", Label(7, 7))
    assert table.read_text() == "image,count\na.png,10 to 20\nb.png,7\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("image,low,high\na.png,1,2\n", "a.png,5,6"),
        ("image,count,low,high\na.png,,1,2\n", "a.png,5 to 6,,"),
        ("image,low,high,Number\na.png,1,2,\n", "a.png,5,6,"),
        ("image,class,count\na.png,5b,1\n", "a.png,5b,5 to 6"),
    ],
)
def test_a_table_keeps_its_own_columns(table, before, after):
    table.write_text(before)
    put(table, "a.png", Label(5, 6))
    assert table.read_text().splitlines() == [before.splitlines()[0], after]


@pytest.mark.parametrize("column", ["Number", "N", "Total", "People"])
def test_a_second_count_beside_a_range_is_not_touched(table, column):
    table.write_text(f"image,low,high,{column}\na.png,10,20,15\n")
    with pytest.raises(InputError, match=f"both '{column}' and 'low' to 'high'"):
        LabelEditor(table)


@pytest.mark.parametrize(
    ("encoding", "note"),
    [("cp1250", "příliš, źle"), ("cp1251", "Дождь"), ("utf-8-sig", "雨"), ("utf-16", "雨")],
)
def test_other_rows_keep_their_bytes(table, encoding, note):
    text = f'{note}\r\n"image"; count ;notes\r\na.png; 5;"{note}\n!"\r\n\r\nb.png;1;{note[:3]}\r\n'
    table.write_bytes(text.encode(encoding))
    put(table, "b.png", Label(2, 2))
    assert table.read_bytes() == text.replace("b.png;1", "b.png;2").encode(encoding)


def test_a_name_that_the_code_page_lacks_harms_nothing(table):
    table.write_bytes(before := "image,count,notes\na.png,5,Дождь".encode("cp1251"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        put(table, "łódź.png", Label(2, 2))
    assert table.read_bytes() == before


def test_points_classes_and_rectangles_get_their_columns(table):
    table.write_text("image,count\nb.png,4")
    patch = Label.of_points([Point(15, 15.5, 8)], Region(10, 10, 20, 20), "cow")
    pups = Label.of_points([Point(n % 200, 1) for n in range(1500)], class_name="pup")
    put(table, "a.png", Label.of_points([], patch.region, "cow"), pups, patch)
    assert [photo.labels for photo in read_labels([table])] == [(Label(4, 4),), (patch, pups)]
    put(table, "a.png", typed := Label(9, 9, exact=True, class_name="pup"))
    assert read_labels([table])[1].labels == (patch, typed)
    assert read_labels([table], by_class=True)[1].labels == (patch, typed)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_table_survives_libreoffice(table, tmp_path):
    dots = [Point(n % 199 + 0.25, n % 99, 12) for n in range(1200)]
    put(table, "a.png", Label(10, 20, class_name="+ve"), Label.of_points(dots, class_name="kühe"))
    put(table, "=1.png", Label(12.5, 12.5), Label.of_points([Point(12, 5)], Region(0, 0, 50, 9)))
    put(table, "łódź.png", Label(1200, 1200), Label.of_points([]))
    before = read_labels([table])

    def saved_as(source, kind):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        # As in its import dialogue: commas, semicolons and tabs all separate, and dates are seen.
        reading = ["--infilter=CSV:44/59/9,34,76,1,,1033,false,true"] * (source.suffix == ".csv")
        command = ["soffice", profile, "--headless", *reading, "--convert-to", kind, source.name]
        subprocess.run(command, cwd=source.parent, check=True, capture_output=True)
        return source.with_suffix(f".{kind.partition(':')[0]}")

    workbook = saved_as(table, "xlsx")
    assert read_labels([workbook]) == before
    table.unlink()
    assert read_labels([saved_as(workbook, "csv:Text - txt - csv (StarCalc):59,34,76")]) == before
    put(table, "b.png", Label(3, 3))
    assert read_labels([table])[:-1] == before
