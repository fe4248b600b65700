"""What a served folder keeps, where, and for how long."""

import os
import shutil
import zipfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.ink import save_squares, write_ink_model
from support.served import LEFT, THREE, counts, rows_of, saved, serving

from roughcount.errors import RoughcountError
from roughcount.inputs.discovery import is_junk
from roughcount.project import home
from roughcount.project.uploads import _safe_parts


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
