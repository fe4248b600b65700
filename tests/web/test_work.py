"""Files, zones, marks, totals and cameras: what the Count and Cameras tabs ask of the server."""

import io
import json
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import wait_for
from support.crowds import ground
from support.ink import SIZE, save_squares, squares, write_ink_model
from support.rasters import write_tiff
from support.served import TABLE, box, rows_of, saved, serving
from support.videos import write_video

import roughcount
from roughcount.counting.scale import TaughtScale
from roughcount.errors import RoughcountError
from roughcount.inputs.discovery import is_junk
from roughcount.inputs.label_table import read_labels
from roughcount.pipeline.store import Store
from roughcount.project import home
from roughcount.project.file_state import id_of
from roughcount.project.uploads import _safe_parts

LEFT = box(0, 0, 16, 192)
TOP_OUT = {"poster": box(0, 0, 320, 72, exclude=True)}
THREE = [[5, 5], [8, 100], [200, 100]]


def counts(api):
    return {name: each["peak"] and each["peak"]["count"] for name, each in api.listed().items()}


def clip(folder, seconds=3, name="clip.mp4"):
    return write_video(folder / name, [squares(20)] * 5 * seconds)


def test_all_work_outlives_a_restart_and_a_move_of_the_folder(folder, ink_model, tmp_path, gate):
    write_ink_model(folder / "roughcount-model-1")
    with serving(folder, ink_model) as api:
        api.put("/api/model", json={"name": "roughcount-model-1"})
        gate.release(3)
        api.upload(save_squares(tmp_path / "new.png", 30))
        api.count("a.png", "b.png")
        api.draw("a.png", {"left": LEFT})
        api.mark("b.png", THREE, checked=True)
        before = api.csv()
    # The gate is shut by now, so none of this is counted again.
    with serving(folder.rename(tmp_path / "moved"), ink_model) as api:
        assert api.get("/api/status").json()["model"] == "roughcount-model-1"
        assert api.csv() == before
    assert [(x["path"], x["count"], x["left.count"], x["checked"]) for x in before] == [
        ("new.png", "30.0", "", ""),
        ("a.png", "10.0", "10.0", ""),
        ("b.png", "3", "", "yes"),
    ]


def test_a_folder_that_release_0_4_0_served_opens_whole(tmp_path, gate):
    with zipfile.ZipFile(Path(__file__).with_name("served-0.4.0.zip")) as archive:
        archive.extractall(folder := tmp_path / "old")
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    then = rows_of((folder / "counts.csv").read_text())
    with serving(folder) as api:  # The gate is shut, so nothing is counted again.
        assert [{x: row[x] for x in then[0]} for row in api.csv()] == then
        assert [(x["name"], x["area"]) for x in api.file("a.png")["shapes"]] == [
            ("left", 4),
            ("poster", None),
        ]
        assert saved(folder) == {"b.png": [(3, 3, True)], "c.png": [(10, 14, False)]}
        [total] = api.get("/api/files").json()["totals"]
        assert "About 190" in api.get(f"/api/totals/{total['id']}/report.html").text

        api.draw("walk.mp4", None, {"door": {"points": [[160, 0], [160, 192]]}})
        assert api.file("walk.mp4")["crossed"]["door"]["in"] == 13.479
        api.mark("b.png", THREE)
        assert list(saved(folder)) == ["c.png"]
        gate.open()
        api.act("files/count", "walk.mp4", every=2)
        api.settle()
    with serving(folder) as api:
        assert (api.file("walk.mp4")["rows"], len(api.file("walk.mp4")["shapes"])) == (2, 1)


def test_a_new_model_option_wins_and_a_model_that_has_gone_is_reported(folder, ink_model, base):
    with serving(folder, base):
        pass
    with serving(folder, ink_model) as api:
        assert api.get("/api/status").json()["model"] == "ink"
        write_ink_model(folder / "roughcount-model-1")
        api.put("/api/model", json={"name": "roughcount-model-1"})
    shutil.rmtree(folder / "roughcount-model-1")
    with serving(folder, ink_model) as api:
        assert "ink is counting in place of roughcount-model-1" in api.get("/api/status").text


def test_a_switch_of_model_never_leaves_two_in_one_list(api, folder, gate):
    write_ink_model(folder / "roughcount-model-1")
    gate.release(2)
    api.act("files/count")
    wait_for(lambda: sum(bool(each["count"]) for each in api.csv()) == 2)
    api.put("/api/model", json={"name": "roughcount-model-1"})
    assert [each["error"].split(": ")[1] for each in api.csv()] == ["not counted yet"] * 4
    assert set(counts(api).values()) == {None}
    gate.open()
    api.settle()
    assert [each["model"] for each in api.csv()] == ["roughcount-model-1"] * 4


def test_the_csv_tells_of_files_that_failed_or_were_cut_short(api, folder):
    (folder / "broken.jpg").write_text("no photo")
    whole = clip(folder, 8, "cut.avi").read_bytes()
    (folder / "cut.avi").write_bytes(whole[: len(whole) * 3 // 4])
    api.count("broken.jpg", "cut.avi")
    first, *counted, last = api.csv()
    assert first["error"].startswith("broken.jpg: damaged")
    assert counted and all(each["count"] for each in counted)
    assert last["error"].startswith("cut.avi: ")
    assert api.listed()["cut.avi"]["error"] == last["error"]


def test_a_photo_goes_before_a_video_which_can_be_stopped_or_removed(api, folder, gate, caplog):
    name = api.upload(clip(folder.parent, 30)).json()["name"]
    gate.release(2)
    wait_for(lambda: api.file(name)["rows"] == 2)
    api.act("files/count", "a.png")
    gate.release(2)
    wait_for(lambda: api.file("a.png")["rows"])
    api.act("files/stop", name)
    assert api.csv(name)[-1]["error"].startswith("clip.mp4: stopped at 0:00:0")

    api.act("files/count", name)
    gate.release(3)
    wait_for(lambda: api.file(name)["rows"])
    with ThreadPoolExecutor(1) as pool:
        removal = pool.submit(api.act, "files/remove", name)
        wait_for(lambda: not api.project.catalogue.find(id_of(name)))
        gate.open()
    assert removal.result().is_success and api.act("files/remove", name).is_success
    assert not (folder / "roughcount-uploads").exists()
    assert not (folder / ".roughcount" / "pictures" / id_of(name)).exists()
    assert not caplog.records


def test_uploads_are_counted_as_they_came_after_the_one_that_is_asked_for(api, folder, gate):
    def done():
        return [name for name, each in api.listed().items() if each["state"] == "done"]

    names = [api.upload(folder / "a.png", f"{n}.png").json()["name"] for n in range(5)]
    wait_for(lambda: api.file(names[0])["state"] == "counting")
    api.act("files/count", names[3])
    gate.release(3)
    wait_for(lambda: len(done()) == 3)
    assert done() == ["0.png", "1.png", "3.png"]
    gate.open()


def test_a_zone_belongs_to_its_picture_until_it_is_shared(api, folder):
    save_squares(folder / "square.png", 10, (192, 192))
    api.count()
    api.draw("a.png", TOP_OUT)
    api.draw("-d.png", {"own": LEFT})
    assert counts(api) == {
        "a.png": 5.5,
        "b.png": 11,
        "-d.png": 12,
        "square.png": 10,
        "sub/=c.png": 200,
    }
    shared = api.act(f"files/{id_of('a.png')}/zones/share", "b.png", "-d.png", "square.png").json()
    assert shared == {"shared": 1, "have_their_own": 1, "misfits": 1}
    api.draw("b.png", {"poster": box(0, 0, 320, 32, exclude=True)})
    assert [counts(api)[name] for name in ("a.png", "b.png", "-d.png")] == [8, 9, 12]
    api.post(f"/api/files/{id_of('b.png')}/zones/unshare")
    api.draw("b.png")
    assert [counts(api)[name] for name in ("a.png", "b.png")] == [8, 11]
    assert api.act(f"files/{id_of('a.png')}/zones/share").json()["shared"] == 2


def test_no_heat_shows_where_a_part_is_left_out(api):
    api.count("sub/=c.png")
    api.draw("sub/=c.png", TOP_OUT)
    heat = api.get(f"/api/files/{id_of('sub/=c.png')}/heat.png").content
    alpha = np.array(Image.open(io.BytesIO(heat)))[..., 3]
    assert (alpha[:72].max(), alpha[80:].max()) == (0, 255)


def test_a_stale_or_crossed_outline_and_one_for_a_removed_file_are_refused(api, folder):
    name = api.upload(folder / "a.png", "up.png").json()["name"]
    api.count("a.png")
    api.draw("a.png", {"left": LEFT})
    assert api.draw("a.png", TOP_OUT, replaces="").status_code == 409
    crossed = api.draw("a.png", {"x": {"points": [[0, 0], [99, 99], [99, 0], [0, 99]]}})
    assert crossed.json()["detail"].startswith("The outline of “x” would cross itself")
    api.act("files/remove", name)
    late = api.put(f"/api/files/{id_of(name)}/zones", json={"size": SIZE, "zones": TOP_OUT})
    assert late.status_code == 404
    assert [(each["path"], each["left.count"]) for each in api.csv()] == [("a.png", "10.0")]


def test_a_video_with_lines_and_zones_gets_the_library_s_records(api, folder, ink):
    scene = ground((400, 192))
    video = write_video(
        folder / "walk.mp4", [scene.crop((x, 0, x + 320, 192)) for x in range(0, 40, 4)]
    )
    api.count("walk.mp4")
    api.draw("walk.mp4", {"left": LEFT} | TOP_OUT, {"gate": {"points": [[160, 0], [160, 192]]}})
    api.settle()
    drawn = api.get(f"/api/files/{id_of('walk.mp4')}/zones.json").json()
    expected = [each.to_dict() | {"path": "walk.mp4"} for each in ink.stream(video, zones=drawn)]
    assert api.project.results.records(api.project.catalogue.get(id_of("walk.mp4"))) == expected
    assert sum(api.file("walk.mp4")["crossed"]["gate"].values()) > 1
    assert ">left<" in api.get(f"/api/files/{id_of('walk.mp4')}/chart.svg").text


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


def test_uploads_are_shown_where_they_are_kept_and_deleted_on_request(api, folder):
    names = ["a.png", "a.png", "../../x", "day 1/a.png"]
    uploads = [api.upload(folder / "b.png", name).json() for name in names]
    assert [each["title"] for each in uploads] == ["a (2).png", "a (2).png", *names[2:]]
    (notes := folder.parent / "notes.txt").write_text("words")
    assert api.upload(notes).json()["detail"] == "notes.txt: not a photo or video"
    api.count("a.png")
    api.guess(uploads[0]["name"], "3")
    api.guess("a.png", "4")
    assert len(api.listed()) == 7
    kept = api.get("/api/kept").json()["kept"]["uploads"]
    assert (kept["paths"], kept["files"]) == ([str(folder / "roughcount-uploads")], 3)

    api.delete("/api/kept/uploads")
    assert "uploads" not in api.get("/api/kept").json()["kept"]
    assert (list(saved(folder)), counts(api)["a.png"]) == (["a.png"], 10)
    assert b"day 1" not in b"".join(x.read_bytes() for x in folder.glob(".roughcount/page.db*"))
    api.delete("/api/kept/work")
    assert counts(api) == dict.fromkeys(["a.png", "b.png", "-d.png", "sub/=c.png"])


@given(st.lists(st.sampled_from(["..", "/", "\\", ".", " ", "con", "C:", "é" * 70, "\0", "a"])))
def test_any_name_stays_inside_the_uploads_and_is_found_again(pieces):
    for part in _safe_parts("".join(pieces)):
        assert part and not is_junk(part) and len(part.encode()) < 200
        assert not {*part} & {*"/\\:\0"} and part.split(".")[0] != "con"


def test_without_a_folder_to_write_to_the_work_goes_to_the_user_s_data(
    folder, ink_model, data_folder, monkeypatch
):
    with serving(None, ink_model) as api, serving(None, ink_model) as other:
        api.upload(folder / "a.png")
        api.settle()
        assert not other.listed()
    with serving(None) as api:
        assert counts(api) == {"a.png": 10}

    def read_only(*_, **__):
        raise RoughcountError("permission denied")

    monkeypatch.setattr(home, "check_writable", read_only)
    before = set(folder.rglob("*"))
    with serving(folder, ink_model) as api:
        assert api.guess("b.png", "9", count=True).json()["model"]["count"] == 11
        assert saved(next(data_folder.glob("served-*"))) == {"b.png": [(9, 9, False)]}
    assert set(folder.rglob("*")) == before


def test_a_picture_of_another_size_than_was_taught_is_asked_about(folder, tmp_path):
    card = json.loads((path := write_ink_model(tmp_path / "taught") / "card.json").read_text())
    taught = TaughtScale.of(list(folder.glob("*.png")), [SIZE] * 3).model_dump(mode="json")
    path.write_text(json.dumps(card | {"scale": taught}))
    save_squares(folder / "wide.png", 30, (960, 192))
    with serving(folder, path.parent) as api:
        api.count("wide.png")
        assert api.file("wide.png")["needs_scale"]
        api.put("/api/files/scale", json={"scale": "keep"})
        api.settle()
        assert counts(api)["wide.png"] == pytest.approx(30)


def test_a_total_is_the_library_s_and_is_kept_with_its_report(folder, ink, ink_model):
    def total(*names, **more):
        key = api.act("totals", *names, **more).json()["id"]
        return wait_for(
            lambda: (
                (x := api.get("/api/files").json()["totals"][0])["state"] == "done"
                and x["id"] == key
                and x
            )
        )

    for name, x, seed in (("1.png", 0, 0), ("2.png", 200, 0), ("3.png", 0, 5)):
        ground((800, 192), seed).crop((x, 0, x + 320, 192)).save(folder / name)
    with serving(folder, ink_model) as api:
        apart, added = total("1.png", "3.png"), total("1.png", "3.png", different_people=True)
        joined = total("1.png", "2.png")
    assert apart["count"] is None and "--" not in apart["notes"][0] and added["count"] > 0
    expected = roughcount.total([folder / "1.png", folder / "2.png"], ink)
    assert joined["count"] == pytest.approx(expected.count, abs=0.001)
    with serving(folder) as api:
        assert expected.headline in api.get(f"/api/totals/{joined['id']}/report.html").text
        api.delete(f"/api/totals/{joined['id']}")
        assert api.get(f"/api/totals/{joined['id']}/0.jpg").status_code == 404


def test_a_mosaic_gives_files_for_a_gis_with_the_corrected_marks(api, folder):
    write_tiff(folder / "map.tif", np.array(squares(20)))
    api.count("map.tif")
    api.mark("map.tif", THREE)
    marks = api.get(f"/api/files/{id_of('map.tif')}/marks.geojson").json()["features"]
    assert [list(each["properties"].values()) for each in marks] == THREE
    density = api.get(f"/api/files/{id_of('map.tif')}/density.tif").content
    assert np.sum(Image.open(io.BytesIO(density))) == 3


def test_snapshots_are_summarised_by_the_hour(api, folder):
    for minute, number in ((0, 10), (20, 20), (40, 30)):
        save_squares(folder / "gate" / f"2026-05-01_18-{minute:02}-00.png", number)
    api.count()
    [hour] = rows_of(api.act("files/summary.csv").text)
    assert (hour["camera"], hour["mean"], hour["peak"]) == ("gate", "20.0", "30.0")


def test_watched_cameras_are_shown_with_their_state_and_summary(api, folder):
    assert api.get("/api/cameras").json() == {"cameras": []}
    (folder / "site.toml").write_text('store = "../counts.db"\n[cameras.a]\nsource = "${SECRET}"')
    (folder / "other.db").write_text("another program's")
    cameras = {
        "hall": (0, None, []),
        "gate": (0, None, ["total"]),
        "lift": (0, "frozen", []),
        "old": (2, None, []),
    }
    with Store(folder.parent / "counts.db") as store:
        with store.transaction():
            for name, (hours, fault, above) in cameras.items():
                clock = datetime.now().astimezone() - timedelta(hours=hours)
                store.set_state(
                    name, {"every": 600, "limits": {"total": 5}, "fault": fault, "above": above}
                )
                record = {"path": name, "time": 0, "count": 7, "low": 5, "high": 9}
                record |= {"frozen": bool(fault)}
                store.add(name, record | {"clock": clock.isoformat()}, clock.timestamp())
        found = api.get("/api/cameras").json()["cameras"]
    assert [each["state"] for each in found] == ["above", "counting", "frozen", "stopped"]
    assert (found[0]["record"]["text"]["count"], found[0]["day"][0]["stretches"][0]["peak"]) == (
        "7",
        7,
    )
    assert {x["camera"] for x in rows_of(api.get("/api/cameras/summary.csv").text)} == {*cameras}
    report = api.get("/api/cameras/summary.html", params={"camera": "gate"}).text
    assert ("<h2>gate</h2>" in report, "<h2>hall</h2>" in report) == (True, False)
