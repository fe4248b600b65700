"""In what order files are counted, and what becomes of those that are not."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import wait_for
from support.ink import SIZE, save_squares, squares, write_ink_model
from support.served import counts, serving
from support.videos import write_video

from roughcount.counting.scale import TaughtScale
from roughcount.project.file_state import id_of


def clip(folder, seconds=3, name="clip.mp4"):
    return write_video(folder / name, [squares(20)] * 5 * seconds)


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
