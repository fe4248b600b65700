"""In a real browser: the page loses no work, and says what it does."""

import shutil
import threading
import time
from datetime import UTC, datetime, timedelta

from support.browsers import PHONE, counted, outline, settled
from support.commands import wait_for
from support.crowds import ground
from support.ink import save_squares, squares, write_ink_model
from support.served import TABLE, box, rows_of, saved
from support.sites import ScriptedSite, pit
from support.videos import write_video

from roughcount.pipeline.history import HEARTBEAT
from roughcount.pipeline.store import Store
from roughcount.project import trainer
from roughcount.project.uploads import Uploads

VALUES = "#results .value"
THREE = [[80, 48], [160, 96], [240, 144]]
ONE_STAGE = """import sys; sys.stdin.readline()
print('{"stage": "Fitting", "fraction": 0.5}', flush=True); sys.stdin.read()"""


def five_guesses(folder):
    names = [save_squares(folder / f"{number}.png", number).name for number in range(1, 6)]
    (folder / TABLE).write_text("image,count\n" + "".join(f"{x},{x[0]}\n" for x in names))


def test_cameras_are_shown_once_as_they_stand(serve, visit, folder, ink_model, monkeypatch):
    site, now = ScriptedSite(folder, ink_model, monkeypatch), datetime.now(UTC)
    script = [(second, pit(9)) for second in (*range(15), *range(50, 60))]
    site.run(script, "limits = { pit = 5 }", start=now - timedelta(seconds=60))
    down = [(0, pit(3)), (1, "timed out"), (60, "timed out")]
    site.run(down, name="gate", start=now - timedelta(minutes=10))
    with Store(site.store) as store, store.transaction():  # As if `watch` were still running.
        alive = {"time": time.time() + 600, "cameras": ["gate", "stage"], "stopped": False}
        store.set_note(HEARTBEAT, store.note(HEARTBEAT) | alive)
        store.set_state(
            "stage", store.states()["stage"] | {"every": 600, "above": [], "levels": {}}
        )
    shutil.copy(site.store, folder / "backup.db")

    tab = visit(serve(folder), "#cameras")
    tab.shows(".camera :is(h2, .badge)", "gate", "No picture", "stage", "Counting")
    tab.shows(".camera:nth-child(2) td", "pit limit 5", r"9 .*, 0\.9 per m²")
    heights = "() => [...document.querySelectorAll('.camera')].map((each) => each.scrollHeight)"
    assert max(tab.js(heights)) < 450
    plot = """() => {
      const chart = document.querySelector(".camera:nth-child(2) .plot");
      return [chart.querySelector("path.series-0").getAttribute("d"), chart.querySelector(".x").textContent];
    }"""  # noqa: E501
    line, tick = tab.js(plot)
    assert (line.count("M"), tick.count(":")) == (2, 2)  # One gap, on a scale of seconds.

    tab.choose("#report-camera", "stage")
    report = tab.download("#summary-report", "event-report.html")
    assert ("<h2>stage" in report, "Alerts" in report, "<h2>gate" in report) == (True, True, False)
    rows = rows_of(tab.download("#summary-csv", "summary-by-hour.csv"))
    assert {each["peak"] for each in rows if each["zone"] == "pit"} == {"9.0"}


def test_rows_keep_their_order_and_what_is_typed_into_them(serve, visit, folder):
    place = counted(server := serve(folder), "a.png")
    server.api.draw("a.png", {"first": box(0, 0, 99, 99), "second": box(100, 0, 200, 99)})
    tab = visit(server, place)
    tab.click(".shape:last-child .name")
    tab.js("() => document.activeElement.select()")
    tab.keys(*"101", "Tab", "Tab", *"12,5")
    tab.shows(".tag", "first.*", "101.*")
    tab.keys("Enter")
    tab.shows(".shape input", "first", "", "101", r"12\.5")
    assert [each["area"] for each in server.api.file("a.png")["shapes"]] == [None, 12.5]


def test_an_upload_or_another_screen_leaves_the_work_alone(serve, visit, folder, monkeypatch):
    arrived, keep = threading.Event(), Uploads.keep
    monkeypatch.setattr(Uploads, "keep", lambda *given: arrived.wait(120) and keep(*given))
    place = counted(server := serve(folder), "a.png")
    server.api.draw("a.png", {"theirs": box(0, 0, 99, 99), "mine": box(100, 0, 200, 99)})
    tab = visit(server, place)
    tab.place("#canvas")
    tab.upload("#files", save_squares(folder.parent / "new.png", 30))
    outline(tab, "#draw-zone", (0.6, 0.6), (0.9, 0.6))
    arrived.set()
    tab.shows(VALUES, "30", "–", "10", "–", "–")
    tab.shows(".drafted", "", "")

    tab.click(".shape .area")
    tab.keys("4")
    server.api.draw("a.png", {"mine": box(100, 0, 200, 99)})
    tab.shows(".shape input", "mine", "")
    tab.shows("#message")

    # A fault in drawing is reported, and the next change is drawn all the same.
    tab.js("() => { window.own = Number.prototype.toLocaleString; }")
    tab.js("() => { Number.prototype.toLocaleString = null; }")
    tab.until("() => faults.length")
    tab.js("() => { Number.prototype.toLocaleString = own; faults.length = 0; }")
    server.api.count("b.png")
    tab.shows(VALUES, "30", "–", "10", "11", "–")


def test_the_csv_has_every_file_and_a_question_names_its_files(serve, visit, folder, gate):
    server = serve(folder)
    tab = visit(server)
    tab.click("#count-all")
    tab.click("#stop-all")
    tab.shows("#pending")
    rows = rows_of(tab.download("#download", "counts.csv"))
    assert [each["error"].split(": ")[1] for each in rows] == ["not counted yet"] * 4
    gate.open()

    server.api.upload(folder / "a.png", "hidden.png")
    tab.click("[aria-label='Tick hidden.png']")
    tab.fill("#search", "b.png")
    tab.shows(VALUES, ".*")
    tab.click("[aria-label='Tick b.png']")
    tab.click("#remove-ticked")
    tab.shows("dialog :is(b, .names)", "Deleted.*", "hidden.png", "Left in the folder", "b.png")


def test_counts_outlive_a_switch_of_model_and_a_line_s_new_name(serve, visit, folder, gate):
    write_ink_model(folder / "roughcount-model-1")
    write_video(folder / "clip.mp4", [squares(20)] * 5)
    gate.open()
    server = serve(folder)
    server.api.draw("clip.mp4", None, {"gate": {"points": [[160, 0], [160, 192]]}})
    tab = visit(server, counted(server, "clip.mp4"))
    run = server.api.file("clip.mp4")["run"]
    for name in ("roughcount-model-1", "ink"):
        tab.choose("#model", name)
        wait_for(lambda name=name: server.api.csv()[0]["model"] == name)
    tab.shows(".tag", "gate · 0 in, 0 out")
    tab.fill(".shape .name", "door")
    tab.shows(".tag", "door · 0 in, 0 out")
    assert server.api.file("clip.mp4")["run"] == run


def test_a_total_stays_until_the_one_of_different_people_is_made(serve, visit, tmp_path):
    (folder := tmp_path / "rally").mkdir()
    for seed in (0, 5):
        ground((320, 192), seed).save(folder / f"{seed}.png")
    tab = visit(server := serve(folder))
    tab.click("#tick-all")
    tab.click("#total")
    tab.place("#different")
    away = (folder / "5.png").rename(tmp_path / "5.png")
    tab.click("#different")
    tab.shows("#message span", "No longer in the folder: 5.png. The total is as it was.")

    away.rename(folder / "5.png")
    other = threading.Event()
    server.api.project.tasks.start("other", lambda _: other.wait(120), lane="totals")
    tab.click("#different")
    tab.shows("#results .total .value", "…", "No total")
    other.set()
    tab.shows("#results .total .value", r"\d+")


def test_marks_that_are_set_while_the_server_is_away_are_saved_later(serve, visit, folder):
    tab = visit(server := serve(folder), counted(server, "a.png"))
    tab.click("#tool-marks")
    tab.shows(".mark", *[".*"] * 10)
    server.stop()
    for x in (0.6, 0.8):
        tab.click("#canvas", x, 0.5)
    tab.shows("#offline", ".*saved as soon as it is back.")
    server.start()
    settled(tab)
    assert len(rows_of(tab.download("#get-marks", "a-marks.csv"))) == 12


def test_deleting_asks_about_a_training_and_reaches_the_frames(serve, visit, folder, monkeypatch):
    monkeypatch.setattr(trainer, "_COMMAND", (trainer._COMMAND[0], "-c", ONE_STAGE))
    five_guesses(folder)
    server = serve(folder)
    video = server.api.upload(write_video(folder.parent / "clip.mp4", [squares(5), squares(9)]))
    server.api.post("/api/frames", json={"video": video.json()["name"]})
    tab = visit(server, "#teach")
    tab.place("#held-out")
    tab.fill("#subject", "seals")
    tab.click("#train")
    tab.shows("#training .hint", "Fitting…")
    assert server.api.delete("/api/kept/work").status_code == 409
    tab.click("#show-kept")
    tab.click("#kept [value=frames]")
    tab.shows("#confirm", "Stop training and delete")
    tab.click("#confirm")
    tab.shows("#kept [value]", "Delete…", "Delete…")
    assert not (folder / "roughcount-frames").exists()
    tab.reload()
    tab.shows("#subject", "seals")
    tab.shows("#train-error")


def test_only_the_guess_is_removed_and_its_return_is_noticed(serve, visit, folder):
    (folder / TABLE).write_text(before := "image,count,exact,notes\na.png,9,yes,sure\na.png,5,,\n")
    tab = visit(serve(folder), "#teach", PHONE)
    tab.click("#strip [title='a.png']")
    tab.until("() => document.querySelector('#lesson-photo').getBoundingClientRect().top > 0")
    tab.click("#take-back")
    tab.shows("#standing", "Exact count: 9, which overrules any guess.")
    assert (folder / TABLE).read_text() == before.removesuffix("a.png,5,,\n")
    (folder / TABLE).write_text(before)
    tab.shows("#missing .names", "a.png: 5")
    tab.click("#restore")
    tab.shows("#missing")
    assert saved(folder) == {"a.png": [(9, 9, True)]}

    tab.fill("#guess", "20 250")
    tab.shows("#guess-error", "Not saved: '20 250' is ambiguous.*")
    (folder / TABLE).write_text("image,low,high,Number\nb.png,5,6,17\n")
    tab.shows("#table-error", ".*'Number'.*")


def test_the_margin_a_scroll_and_a_pinch_change_no_mark_or_zone(serve, visit, folder):
    place = counted(server := serve(folder), "a.png")
    server.api.mark("a.png", THREE, checked=True)
    tab = visit(server, place, PHONE)
    tab.click("#tool-marks")
    tab.click("#canvas", 0.5, -0.03)
    tab.click("#check")
    tab.shows("#result-range", "marks, not checked yet")
    settled(tab)
    assert (server.api.file("a.png")["marks"], saved_or_nothing(folder)) == (THREE, {})

    def swipe(x, y, dx, dy):
        return [(x + step * dx, y + step * dy) for step in range(4)]

    tab.touch(swipe(*tab.place("#canvas"), 15, 0))
    tab.touch(swipe(*tab.place("#canvas"), 15, 0), swipe(*tab.place("#canvas", 0.9), -5, 0))
    settled(tab)
    assert server.api.file("a.png")["marks"] == THREE
    tab.touch(swipe(*tab.place("#canvas"), 15, 0), hold=0.4)
    wait_for(lambda: server.api.file("a.png")["marks"][1][0] > 190)

    outline(tab, "#draw-zone", (0.1, 0.1), (0.9, 0.1), (0.5, 0.9), (0.1, 0.1))
    tab.place(".chosen")
    settled(tab)
    drawing = server.api.file("a.png")["drawing"]
    tab.touch(swipe(*tab.place("#canvas", 0.5, 0.3), 15, 0))
    settled(tab)
    assert server.api.file("a.png")["drawing"] == drawing


def saved_or_nothing(folder):
    return saved(folder) if len((folder / TABLE).read_text().splitlines()) > 1 else {}


def test_messages_name_every_file_and_the_cause(serve, visit, folder, tmp_path):
    five_guesses(folder)
    server = serve(folder, write_ink_model(folder / "roughcount-model-1"))
    tab = visit(server, counted(server, "a.png"))
    refused = [tmp_path / f"{number}.txt" for number in range(7)]
    for path in refused:
        path.write_text("words")
    tab.place("#canvas")
    tab.upload("#files", *refused)
    tab.shows("#message span", r"7 files could not be added:(\n\d.txt: not a photo or video){7}")

    (tmp_path / "bad.json").write_text('{"size": [320, 192], "zones": {"a": {"pionts": []}}}')
    tab.js("() => { document.querySelector('#zones-file').click = () => {}; }")
    tab.click("#zones-open")
    tab.upload("#zones-file", tmp_path / "bad.json")
    [message] = tab.shows("#message span", "(?s)bad.json.*pionts.*")
    assert "Extra inputs" not in message

    (folder / "roughcount-model-1").rename(folder / "seals")
    tab.click("#teach-tab")
    tab.place("#held-out")
    tab.click("#train")
    tab.shows("#message span", "roughcount-model-1 has been renamed. Choose seals at the top.")
    tab.choose("#model", "seals")
    tab.shows("#notice")
