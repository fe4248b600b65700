"""In a real browser: counting something else, spot checks, the ground, classes and blur."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support.browsers import PHONE, counted, outline, settled
from support.commands import wait_for
from support.crowds import ground
from support.ink import SIZE, save_squares
from support.inks import red_and_blue, write_inks_model
from support.pinhole import Pinhole, rectangle
from support.served import TABLE, box, rows_of, serving

from roughcount.analysis.zoning import areas
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.zones import Zones
from roughcount.project.file_state import id_of
from roughcount.project.taping import distances_of, metres_of

CAMERA = Pinhole(focal=250, size=SIZE)


def truth(folder, name, patch):
    """How many of the ink model's squares a patch holds."""
    corners = np.array(patch["rings"][0])
    with Image.open(folder / name) as image:
        part = image.convert("L").crop(corners.min(axis=0).tolist() + corners.max(axis=0).tolist())
    return f"{(255 - np.array(part, float)).sum() / 255 / 256:.2f}"


def test_a_spot_check_by_finger_and_keys_outlives_a_restart(serve, visit, folder):
    server = serve(folder)
    tab = visit(server, counted(server, name := "sub/=c.png"), PHONE)
    tab.click("#spot-check")
    tab.shows("#patch-number", "Patch 1 of 12. ")
    [listed] = server.api.get("/api/files").json()["spot_checks"]
    check = server.api.get(address := f"/api/spot-checks/{listed['id']}").json()
    assert check["model_count"] is None and "expected" not in str(check)

    tab.click("#canvas", 0.5, -0.02)
    tab.click("#canvas", 0.4, 0.4)
    tab.keys("ArrowDown", "ArrowRight", " ")
    tab.shows(".mark", "1", "2")
    tab.keys("Enter")
    tab.shows("#patch-number", "Patch 2 of 12. ")
    tab.fill("#patch-count", "many")
    tab.shows("#patch-error", "Not saved: 'many' is not a count.*")
    server.stop()
    server.start()
    tab.reload()
    tab.click("#patch-back")
    tab.shows(".mark", "1", "2")
    for number, patch in enumerate(check["patches"][:3], start=1):
        tab.shows("#patch-number", f"Patch {number} of 12. ")
        tab.fill("#patch-count", truth(folder, name, patch))
    tab.shows("#spot-range", "90% range: .*")
    for number, patch in list(enumerate(check["patches"]))[3:]:
        server.api.put(f"{address}/{number}", json={"answer": truth(folder, name, patch)})
    tab.shows("#spot-done", ".*The model alone counted 200.*")
    first, *_, last = server.api.get(address).json()["steps"]
    assert last["high"] - last["low"] < first["high"] - first["low"]

    row = rows_of(tab.download("#download", "counts.csv"))[-1]
    assert float(row["spot_check.count"]) == pytest.approx(200, rel=0.02)
    assert "Patch 12" in tab.download("#get-report", "spot-check.html")
    tab.click("#more-patches")
    tab.shows("#patch-number", "Patch 13 of 18. ")


def test_spot_checks_of_a_total_and_of_a_sum_move_with_the_folder(folder, ink_model, tmp_path):
    for x in (0, 200):
        ground((800, 192)).crop((x, 0, x + 320, 192)).save(folder / f"{x}.png")
    with serving(folder, ink_model) as api:
        total = api.act("totals", "0.png", "200.png").json()["id"]
        wait_for(lambda: api.get("/api/files").json()["totals"][0]["state"] == "done")
        assert "not counted yet" in api.act("spot-checks", "a.png", "b.png").json()["detail"]
        api.count("a.png", "b.png")
        of_sum = api.act("spot-checks", "a.png", "b.png").json()["id"]
        assert api.act("spot-checks", "a.png", "b.png").json()["id"] == of_sum
    with serving(folder := folder.rename(tmp_path / "moved")) as api:
        of_total = api.post(f"/api/totals/{total}/spot-check").json()["id"]
        for key in (of_total, of_sum):
            assert api.get(f"/api/spot-checks/{key}/0.jpg").is_success
            assert api.put(f"/api/spot-checks/{key}/1", json={"answer": "9"}).status_code == 409
            for number in range(3):
                api.put(f"/api/spot-checks/{key}/{number}", json={"answer": "9"})
        rows = [x for x in rows_of(api.act("files/counts.csv").text) if x["spot_check.count"]]
        assert [(x["path"], x["count"], x["spot_check.patches"]) for x in rows] == [
            ("sum of a.png, b.png", "", "3"),
            ("total of 0.png, 200.png", "", "3"),
        ]
        plain, blurred = (
            api.get(f"/api/totals/{total}/report.html", params={"blur": blur}).text
            for blur in (False, True)
        )
        assert "Spot check" in blurred and ('alt="Patch' in plain, 'alt="Patch' in blurred) == (
            True,
            False,
        )
        assert api.post(f"/api/spot-checks/{of_sum}/labels").json() == {"labels": 3}
        assert sum(len(each.labels) for each in read_labels([folder / TABLE])) == 3

        save_squares(folder / "a.png", 40)
        assert [x["path"] for x in api.csv() if x.get("spot_check.count")] == []
        assert api.get(f"/api/spot-checks/{of_sum}/report.html").status_code == 409
        api.delete(f"/api/totals/{total}")
        assert api.get(f"/api/spot-checks/{of_total}").status_code == 404


def test_four_taps_and_three_lengths_give_a_grid_and_densities(serve, visit, folder):
    place = counted(server := serve(folder), name := "sub/=c.png")
    server.api.draw(name, {"pit": (pit := box(80, 110, 240, 180))})
    tab, corners = visit(server, place), CAMERA.pixels(rectangle(-2, 7, 2, 12.5)) / SIZE
    outline(tab, "#draw-ground", *corners.tolist())
    tab.until("() => document.activeElement.id === 'distance-0'")
    tab.keys("4", "Tab", *"5,5", "Tab", "1", "Enter")
    tab.shows("#message span", ".*at least 0.5 m above the heads.*")
    tab.fill("#camera-height", "6")
    tab.place("#grid path")
    tab.shows("#peak-text", r"Densest: [\d.]+ per m².*")
    tab.reload()
    tab.click("#show-grid")
    tab.shows("#ground .measure input", "4", r"5\.5", "6", r"1\.65")
    [row] = server.api.csv()
    known = areas(Zones(size=SIZE, zones={"pit": pit}, ground=CAMERA.ground()))["pit"].m2
    assert float(row["pit.area_m2"]) == pytest.approx(known, rel=0.05)
    assert server.api.get(f"/api/files/{id_of(name)}/plan.png").is_success

    server.api.mark(name, [[100, 150], [200, 150]], checked=True)
    assert float(server.api.csv()[0]["pit.per_m2"]) == pytest.approx(2 / known, rel=0.05)


@given(st.lists(st.floats(-1, 1), min_size=8, max_size=8), st.booleans())
def test_taped_distances_give_the_same_ground_unmirrored(offsets, backwards):
    places = (rectangle(-3, 7, 3, 13) + np.reshape(offsets, (4, 2)))[:: -1 if backwards else 1]
    found = np.array(metres_of(CAMERA.pixels(places).tolist(), distances_of(places.tolist())))
    one, other = ((each - each[0]) @ [1, 1j] for each in (places, found))
    assert np.abs(other * one[1] / other[1] - one).max() < 0.05  # It is only turned.


def test_classes_are_shown_and_downloads_are_blurred_from_then_on(serve, visit, folder, tmp_path):
    red_and_blue(7, 3).save(folder / "a.png")
    place = counted(server := serve(folder, write_inks_model(tmp_path / "inks")), "a.png")
    server.api.draw("a.png", {"left": box(0, 0, 160, 192)})
    tab = visit(server, place)
    tab.shows(".stage .classes li", "red 7 .*", "=blue 3 .*")
    tab.shows(".shape small", ".*red 7, =blue 0")
    tab.shows("#dots circle", *[""] * 10)
    assert server.api.csv()[0]["classes.red.count"] == "7.0"
    marks = rows_of(tab.download("#get-marks", "a-marks.csv"))
    assert [each["class"] for each in marks].count("red") == 7

    def edges():
        tab.click("#get-picture")
        image = Image.open(io.BytesIO(tab.downloaded("a.heatmap.jpg").read_bytes()))
        return np.abs(np.diff(np.array(image.convert("L"), int)[:150], axis=1)).sum()

    ground(SIZE).save(folder / "a.png")
    server.api.count("a.png")
    sharp = edges()
    tab.click("#blur")
    wait_for(lambda: server.api.get("/api/status").json()["blur"])
    tab.reload()
    assert edges() < sharp


def discs(path, red, blue=0):
    """In rows of six from the top left, the red ones first."""
    image, places = Image.new("RGB", (420, 280), (205, 200, 185)), []
    for number in range(red + blue):
        x, y = 50 + 62 * (number % 6) + 7 * (number % 2), 45 + 62 * (number // 6)
        colour = (200, 40, 30) if number < red else (30, 60, 190)
        ImageDraw.Draw(image).ellipse((x - 15, y - 15, x + 15, y + 15), colour, "black", 2)
        places.append(np.divide((x, y), image.size))
    image.save(path)
    return places


def test_a_box_finds_the_rest_and_becomes_a_model_of_two_classes(serve, visit, tmp_path):
    (folder := tmp_path / "discs").mkdir()
    places, half = discs(folder / "a.png", 14, 6), np.array([17 / 420, 17 / 280])
    discs(folder / "b.png", 5, 9)
    tab = visit(server := serve(folder), f"#count/{id_of('a.png')}")
    tab.click("#tool-things")
    tab.drag("#canvas", places[0] - half, places[0] + half)
    tab.shows("#result-count", r"\d+")
    tab.fill(".kind .name", "reds")
    tab.click("#add-class")
    tab.keys(*"blues", "Enter")
    for corner in (places[15] - half, places[15] + half):
        tab.click("#canvas", *corner)
    tab.shows(".kind .value", "14", "6")
    tab.click("#correct")
    tab.click("#canvas", *places[8])
    tab.shows(".kind .value", "1[0-3]", "6")
    settled(tab)

    server.stop()
    server.start()
    tab.reload()
    tab.click("#tool-things")
    tab.shows(".kind .name", "reds", "blues")
    tab.click("#things-undo")
    tab.shows(".kind .value", "14", "6")
    tab.click("#use-examples")
    tab.shows("#model", "roughcount-model-reds-blues")
    tab.shows("#results .label small", "reds 14, blues 6", "reds 5, blues 9")
