"""Marks that a person corrects, and the labels that checked ones become."""

import io
import os

import numpy as np
import pytest
from PIL import Image
from support.ink import save_squares, squares
from support.rasters import write_tiff
from support.served import LEFT, TABLE, THREE, TOP_OUT, counts, rows_of, saved

from roughcount.inputs.label_table import read_labels
from roughcount.project.file_state import id_of


def test_a_checked_count_is_in_the_csv_and_is_an_exact_label(api, folder):
    api.count("a.png")
    api.guess("a.png", "5")
    api.draw("a.png", {"left": LEFT | {"area_m2": 4}})
    assert len(api.file("a.png", marks=True)["marks"]) == 10
    api.mark("a.png", THREE)
    assert (api.csv()[0]["count"], saved(folder)["a.png"]) == ("10.0", [(5, 5, False)])
    assert api.mark("a.png", [], edits=0).status_code == 409
    assert api.mark("a.png", [[321, 0]]).status_code == 422

    api.mark("a.png", THREE, checked=True)
    wanted = ("count", "low", "high", "left.count", "left.per_m2", "checked", "model")
    assert [api.csv()[0][each] for each in wanted] == ["3", "3", "3", "2", "0.5", "yes", ""]
    assert saved(folder)["a.png"] == [(5, 5, False), (3, 3, True)]
    assert len(rows_of(api.get(f"/api/files/{id_of('a.png')}/marks.csv").text)) == 3
    assert api.get(f"/api/files/{id_of('a.png')}/marked.jpg").is_success
    [photo] = read_labels([folder / TABLE])
    assert [[x, y] for x, y, _ in photo.labels[1].points] == THREE
    api.mark("a.png", None)
    assert (api.csv()[0]["count"], saved(folder)["a.png"]) == ("10.0", [(5, 5, False)])


def test_what_is_left_out_is_never_taken_as_checked(api, folder):
    api.count("a.png")
    api.draw("a.png", TOP_OUT)
    api.mark("a.png", THREE, checked=True)
    assert (counts(api)["a.png"], (folder / TABLE).exists()) == (2, False)
    api.draw("a.png")
    assert (api.file("a.png")["checked"], api.file("a.png")["marks"]) == (False, THREE)


def test_marks_stay_on_a_copied_photo_and_go_with_a_replaced_one(api, folder):
    api.count("a.png", "b.png")
    for name in ("a.png", "b.png"):
        api.mark(name, THREE, checked=True)
    os.utime(folder / "a.png", (0, 0))
    save_squares(folder / "b.png", 40)
    api.count("a.png")
    assert [counts(api)[name] for name in ("a.png", "b.png")] == [3, 40]


@pytest.mark.parametrize("way", ["replace", "uncover", "forget", "delete all work"])
def test_an_exact_label_goes_with_its_check_and_the_user_s_own_comes_back(api, folder, way):
    (folder / TABLE).write_text("image,count,exact\nb.png,9,yes\n-d.png,7,no\n")
    for name in ("a.png", "b.png"):
        api.mark(name, THREE, checked=True)
    assert [saved(folder)[name] for name in ("a.png", "b.png")] == [[(3, 3, True)]] * 2
    for name in ("a.png", "b.png"):
        if way == "replace":
            save_squares(folder / name, 40)
            api.lesson()
        elif way == "uncover":
            api.draw(name, TOP_OUT)
            api.draw(name)
        elif way == "forget":
            api.act("files/remove", name)
        else:
            api.delete("/api/kept/work")
    assert saved(folder) == {"b.png": [(9, 9, True)], "-d.png": [(7, 7, False)]}


def test_a_mosaic_gives_files_for_a_gis_with_the_corrected_marks(api, folder):
    write_tiff(folder / "map.tif", np.array(squares(20)))
    api.count("map.tif")
    api.mark("map.tif", THREE)
    marks = api.get(f"/api/files/{id_of('map.tif')}/marks.geojson").json()["features"]
    assert [list(each["properties"].values()) for each in marks] == THREE
    density = api.get(f"/api/files/{id_of('map.tif')}/density.tif").content
    assert np.sum(Image.open(io.BytesIO(density))) == 3
