"""Guesses, their table, and what is learned from them: what the Teach tab asks of the server."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.bases import BLACK, BLUE, RED, guessed, scenes, table_of
from support.commands import json_lines, wait_for
from support.ink import save_squares, squares, write_ink_model
from support.served import TABLE, saved, serving
from support.videos import write_video

import roughcount
from roughcount.counting.card import fingerprint
from roughcount.progress import Progress
from roughcount.project.comparison import compare
from roughcount.project.train_process import OneBar


def table_state(api):
    return api.lesson()["table"]


def missing(api):
    return {each["name"]: each["guess"] for each in table_state(api)["missing"]}


def test_all_but_the_guessed_cell_stays_as_a_spreadsheet_left_it(api, folder):
    lines = [
        "Survey; day 1",
        "",
        "Photo;Count;exact;notes",
        "A.PNG;5;yes;sure",
        "# rain",
        "b.png;lots;;",
        "-d.png;3;no;x",
    ]
    (folder / TABLE).write_text("\n".join(lines) + "\n")
    api.guess("-d.png", "10-20")
    api.guess("a.png", "6")
    assert (folder / TABLE).read_text().splitlines() == [
        *lines[:-1],
        "-d.png;10 to 20;no;x",
        "a.png;6;;",
    ]
    [bad] = table_state(api)["bad_rows"]
    assert (bad["row"], "'lots' is not a count" in bad["problem"]) == (6, True)
    photo = next(each for each in api.lesson()["strip"] if each["name"] == "a.png")
    assert (photo["exact"], photo["guesses"]) == ("5", ["6"])


def test_a_guess_is_about_the_whole_photo_and_removing_leaves_none(api, folder):
    (folder / TABLE).write_text(
        "image,count,x,y,width,height\na.png,5\n./a.png,6\na.png,2,0,0,9,9\n"
    )
    api.guess("a.png", "7")
    assert [low for low, *_ in saved(folder)["a.png"]] == [5, 7, 2]
    assert api.guess("a.png", None).json() == {"guess": None}
    assert (folder / TABLE).read_text().splitlines()[1:] == ["a.png,2,0,0,9,9"]
    api.guess("a.png", "8")
    assert [low for low, *_ in saved(folder)["a.png"]] == [2, 8]


def test_guesses_that_a_stale_sheet_overwrote_are_shown_and_put_back(folder, ink_model, base):
    with serving(folder, ink_model, base) as api:
        for name in ("a.png", "b.png"):
            api.guess(name, "1")
        stale = (folder / TABLE).read_text()
        for name in ("a.png", "b.png", "-d.png"):
            api.guess(name, "20")
    (folder / TABLE).write_text(stale.replace("b.png,1", "b.png,33"))
    with serving(folder, ink_model, base) as api:
        assert missing(api) == {"a.png": "20", "-d.png": "20"}
        api.post("/api/table/restore")
        assert {x: y[0][0] for x, y in saved(folder).items()} == {
            "a.png": 20,
            "b.png": 33,
            "-d.png": 20,
        }
        (folder / TABLE).write_text(stale)
        api.post("/api/table/give-up")
        assert (missing(api), (folder / TABLE).read_text()) == ({}, stale)


def test_a_table_that_is_locked_or_unreadable_is_left_alone_and_no_guess_is_lost(
    api, folder, monkeypatch
):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert "close it there" in api.guess("a.png", "4").json()["detail"]
    (folder / TABLE).write_text("something else")
    assert api.guess("b.png", "5").status_code == 422
    assert table_state(api)["error"].startswith(f"{TABLE}: no row names")
    assert (folder / TABLE).read_text() == "something else"
    (folder / TABLE).unlink()
    api.post("/api/table/restore")
    assert saved(folder) == {"a.png": [(4, 4, False)], "b.png": [(5, 5, False)]}


def test_guesses_that_come_at_once_are_all_kept(api, folder):
    names = [save_squares(folder / f"{number}.png", 1).name for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert all(each.is_success for each in pool.map(api.guess, names, range(24)))
    assert {name: own[0][0] for name, own in saved(folder).items()} == dict(
        zip(names, range(24), strict=True)
    )


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("100 150", None),
        ("~80 120", None),
        ("1 200", "1200"),
        ("20 000", "20000"),
        ("1 100 150", "1100150"),
    ],
)
def test_two_numbers_are_not_taken_for_one(api, typed, kept):
    answer = api.guess("a.png", typed).json()
    assert answer.get("guess") == kept and (kept or "for a range" in answer["detail"])


def test_frames_tell_of_a_cut_video_and_are_not_repeated_after_a_rename(
    folder, ink_model, tmp_path
):
    whole = write_video(folder / "cut.avi", [squares(n) for n in range(1, 41)]).read_bytes()
    (folder / "cut.avi").write_bytes(whole[: len(whole) * 3 // 4])
    found = []
    for name in ("one", "other"):
        with serving(folder := folder.rename(tmp_path / name), ink_model) as api:
            answer = api.post("/api/frames", json={"video": "cut.avi", "frames": 8}).json()
            found.append(set(api.listed()))
    assert 0 < answer["frames"] < 8 and answer["warning"].startswith("cut.avi: ")
    assert found[0] == found[1] and len(found[0]) == 5 + answer["frames"]


def test_frames_come_from_all_along_a_video_that_states_no_length(api, folder):
    write_video(folder / "raw.h264", [squares(n, (64, 64)) for n in range(1, 11)] * 20)
    api.post("/api/frames", json={"video": "raw.h264", "frames": 4})
    times = sorted(float(x.stem.rstrip("s")) for x in folder.glob("roughcount-frames/*/*"))
    assert len(times) == 4 and times[-1] > 5


def test_the_model_refits_after_each_guess_until_more_stop_helping(tmp_path, base):
    def fitted():
        return wait_for(lambda: not (lesson := api.lesson())["busy"] and lesson)

    truth = scenes(folder := tmp_path / "known", BLACK, BLUE, photos=32)
    (folder / "broken.png").write_text("no photo")
    with serving(folder, base, base) as api:
        for number in range(1, 8):
            name = fitted()["next"][0]["name"]
            api.guess(name, truth[folder / name])
            assert [each["photos"] for each in fitted()["curve"]] == list(range(5, number + 1))
        assert (fitted()["advice"], len(fitted()["next"])) == ("early", 25)
        assert {bool(x["guesses"]) for x in fitted()["strip"] if x["held_out"] is not None} == {
            True
        }
        table_of(guessed(truth), folder / TABLE)
        lesson = fitted()
    assert (lesson["advice"], lesson["next"]) == ("enough", [])
    assert lesson["curve"][-1]["error"] < lesson["curve"][-1]["constant"] / 3
    with serving(folder, base, base) as api:
        assert api.lesson()["curve"] == lesson["curve"]


def test_training_skips_a_deleted_photo_switches_and_stays_switched(tmp_path, base):
    def trained():
        assert api.post("/api/training", json={"subject": "reds"}).json()["state"] == "running"
        assert api.post("/api/training").status_code == 422
        return wait_for(lambda: (x := api.get("/api/training").json())["state"] != "running" and x)

    truth = scenes(folder := tmp_path / "reds", RED, BLUE, photos=16)
    table_of(guessed(truth), folder / TABLE)
    (folder / "3.png").unlink()
    with serving(folder, base, base) as api:
        api.count("1.png")
        first = trained()
        assert (first["switched"], first["comparison"]["photos"]) == (True, 15)
        [bad] = table_state(api)["bad_rows"]
        assert api.post("/api/table/remove-row", json=bad | {"row": 2}).status_code == 409
        api.post("/api/table/remove-row", json=bad)
        assert len(saved(folder)) == 15
    with serving(folder, base, base) as api:
        api.settle()
        [row] = api.csv()
        assert (row["model"], row["subject"]) == ("roughcount-model-1", "reds")
        assert float(row["count"]) == pytest.approx(truth[folder / "1.png"], rel=0.2)
        # The model in use has seen these guesses, so its held-out counts of them are compared.
        again = trained()["comparison"]
        assert (again["photos"], again["old"]) == (15, pytest.approx(first["comparison"]["new"]))


def test_the_training_bar_never_starts_anew(capsys):
    bar = OneBar()
    for stage in ("Checking photos", "Fitting on fast", "Checking photos", "Counting"):
        list(bar.track(stage, "ab"))
    fractions = [each["fraction"] for each in json_lines(capsys.readouterr().out)]
    assert fractions == sorted(fractions) and fractions[2] < fractions[5] < fractions[-1] < 1


def test_errors_on_different_photos_are_never_compared(tmp_path):
    truth = {save_squares(tmp_path / f"{n}.png", n): n for n in range(10, 20)}
    photos, names = guessed(truth, noise=0), list(map(fingerprint, truth))
    new = {name: n + 1 + 50 * (n < 14) for name, n in zip(names, truth.values(), strict=True)}

    def against(seen):
        shutil.rmtree(tmp_path / "old", ignore_errors=True)
        old = roughcount.load(write_ink_model(tmp_path / "old", names[:seen]))
        found = compare(photos, new, old, {}, Progress())
        return found["photos"], found["old"], found["new"]

    assert against(seen=4) == (6, 0, 1)
    assert against(seen=8) == (10, None, 21)
