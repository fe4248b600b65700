"""The page in a real browser, against a real server."""

import threading
from pathlib import Path

from support.bases import BLUE, RED, guessed, scenes, table_of
from support.browsers import PHONE, counted, outline
from support.commands import wait_for
from support.crowds import ground
from support.ink import save_squares, squares, write_ink_model
from support.served import TABLE, box, rows_of, saved
from support.videos import write_video

from roughcount.project.guesses import Guesses

HOSTILE = "<img src=x onerror=faults.push('run')>.png"
TOKEN = "a-token-for-the-test"
VALUES = "#results .value"


def test_uploads_zones_and_marks_outlive_a_reload_and_a_restart(serve, visit, tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    tab = visit(server := serve(None))
    tab.place("#welcome")
    tab.upload("#files", save_squares(tmp_path / HOSTILE, 36), tmp_path / "broken.jpg")
    tab.shows(VALUES, "36", "Failed")
    tab.shows("#result-range", "90% range: 32 to 41")

    # From beyond the edges, and closed by a click near the first corner.
    outline(tab, "#draw-zone", (-0.01, -0.01), (0.5, -0.01), (0.5, 0.5), (0.003, 0.5), (0.01, 0.01))
    tab.shows(".shape .value", "18")
    tab.fill(".shape .name", "<b>gate")
    tab.shows(".tag", "<b>gate · 18")
    tab.drag("#canvas", (0, 0.5), (0, 1.01))
    tab.drag("#canvas", (0.5, 0.5), (0.5, 1.01))
    tab.shows(".tag", "<b>gate · 36")
    outline(tab, "#draw-exclusion", (0.6, 0.1), (0.9, 0.1))
    tab.keys("Escape")
    tab.shows(".drafted")

    tab.click("#tool-marks")
    tab.shows(".mark", *[".*"] * 36)
    for x in (0.6, 0.7, 0.8):
        tab.click("#canvas", x, 0.5, times=1 + (x == 0.8))
    tab.shows("#result-count", "39")
    tab.click("#canvas", 0.6, 0.5)
    tab.shows("#result-count", "38")
    tab.click("#marks-undo")
    tab.drag("#canvas", (0.7, 0.5), (0.3, 0.5))
    tab.shows(".mark:last-child text", "39")
    tab.click("#check")
    tab.shows(VALUES, "✓ 39", "Failed")

    tab.reload()
    tab.shows(".tag", "<b>gate · 37")
    server.stop()
    tab.place("#offline")
    server.start()
    tab.shows("#offline")
    photo, broken = rows_of(tab.download("#download", "counts.csv"))
    assert [photo[x] for x in ("path", "count", "<b>gate.count", "checked")] == [
        HOSTILE,
        "39",
        "37",
        "yes",
    ]
    assert "damaged" in broken["error"]

    tab.click("#remove", times=2)
    tab.click("#confirm", times=2)
    tab.shows(VALUES, "Failed")
    tab.click("#show-kept")
    tab.click("#kept [value=uploads]")
    tab.click("#confirm")
    tab.place("#welcome .primary")
    assert not [*server.api.project.home.own.glob("roughcount-uploads/*")]


def test_two_tabs_show_one_truth(serve, visit, folder):
    write_ink_model(folder / "roughcount-model-1")
    place = counted(server := serve(folder), "a.png")
    one, other = visit(server, place), visit(server, place)
    outline(other, "#draw-exclusion", (0, 0), (1, 0), (1, 0.5), (0, 0.5), (0, 0))
    other.choose("#model", "roughcount-model-1")
    one.front()
    one.shows("#model", "roughcount-model-1")
    one.shows(VALUES, "–", "4", "–", "–")
    row = rows_of(one.download("#download", "counts.csv"))[1]
    assert (round(float(row["count"])), row["model"]) == (4, "roughcount-model-1")

    # A tab that is behind cannot overwrite what it has not seen.
    one.js("() => { Object.defineProperty(document, 'hidden', {value: true}); }")
    one.js("async () => (await import('./state.js')).refresh()".replace("./", server.address))
    server.api.draw("a.png", {"theirs": box(0, 0, 99, 99)})
    one.js("() => document.querySelector('.shape .remove').click()")
    one.shows("#message span", "These zones were changed elsewhere.*")
    one.shows(".shape .name", "theirs")


def test_a_video_takes_clicks_while_it_counts_and_gets_a_line_and_a_chart(
    serve, visit, folder, gate
):
    write_video(folder / "clip.mp4", [squares(20)] * 5 + [squares(60)] * 10)
    tab = visit(serve(folder))
    tab.click("[title='clip.mp4']")
    # A click is lost if its button is replaced between the press and the release.
    tab.place("#draw-line")
    tab.js("() => { window.buttons = [...document.querySelectorAll('.open, .tools button')]; }")
    gate.release(2)
    tab.until("() => document.querySelector('#time')?.max === '1'")
    assert tab.js("() => buttons.every((each) => each.isConnected)")
    gate.open()
    outline(tab, "#draw-line", (0.5, 0.1), (0.5, 0.9))
    tab.shows(".shape small", r"\d+ in, \d+ out in all")
    tab.click("#chart .plot", 0.7)
    tab.shows("#time-text", "0:02")
    tab.shows("#result-count", "6[01]")
    assert 60 < tab.js("() => parseFloat(document.querySelector('.marker').style.left)") < 80
    colour = """(scheme) => {
      document.documentElement.style.colorScheme = scheme;
      return getComputedStyle(document.querySelector("#chart path.series-0")).stroke;
    }"""
    assert tab.js(colour, "dark") != tab.js(colour, "light")
    assert ">clip.mp4<" in tab.download("#get-chart", "clip-chart.svg")


def test_ticked_photos_give_one_total_and_its_report(serve, visit, tmp_path):
    (folder := tmp_path / "rally").mkdir()
    for x in (0, 200):
        ground((800, 192)).crop((x, 0, x + 320, 192)).save(folder / f"{x}.png")
    tab = visit(serve(folder))
    tab.click("#tick-all")
    tab.click("#total", times=2)
    [count] = tab.shows("#total-count", r"\d+")
    assert f"<h1>About {count} " in tab.download("#get-report", "total.html")
    tab.shows("#results .total .value", count)


def test_a_dropped_folder_is_counted(serve, visit, folder):
    tab = visit(serve(None))
    tab.place("#welcome")
    # No browser lets a test drop a folder, so this one has the entries that a real one would.
    drop = """(bytes) => {
      const file = (fullPath) => ({isFile: true, fullPath, file: (give) => give(new File([new Uint8Array(bytes)], "x"))});
      const folder = (...batches) => ({isDirectory: true, createReader: () => ({readEntries: (give) => give(batches.shift() ?? [])})});
      const top = folder([file("/day/1.png"), file("/day/.DS_Store")], [folder([file("/day/b/2.png")]), file("/day/notes.txt")]);
      const items = [{kind: "file", webkitGetAsEntry: () => top, getAsFile: () => null}];
      dispatchEvent(Object.assign(new Event("drop"), {dataTransfer: {types: ["Files"], items}}));
    }"""  # noqa: E501
    tab.js(drop, list((folder / "a.png").read_bytes()))
    tab.shows("#message span", "1 file could not be added:\nday/notes.txt: not a photo or video")
    tab.shows(VALUES, "10", "10")
    tab.shows("#results .label small", "day", "day/b")


def test_typing_is_never_cut_short_or_moved_to_another_photo(serve, visit, folder, monkeypatch):
    write_video(folder / "clip.mp4", [squares(5)] * 2)
    tab = visit(serve(folder), "#teach")
    [first] = tab.shows("#lesson-name", ".+png")
    tab.fill("#guess", "100 150")
    tab.shows("#guess-error", "Not saved: '100 150' is ambiguous.*")

    # The answer to one guess comes while the next ones are being typed.
    answer, put = threading.Event(), Guesses.put
    monkeypatch.setattr(Guesses, "put", lambda *given: answer.wait(120) and put(*given))
    tab.keys(*"12", "Enter", *"14", "Enter", "3")
    answer.set()
    tab.shows("#reveal b", "14")
    tab.keys("1", "Enter")
    tab.shows("#reveal b", "31")
    assert [own[0][0] for own in saved(folder).values()] == [12, 14, 31]
    assert next(iter(saved(folder))) == Path(first).name

    [last] = tab.shows("#lesson-name", ".+png")
    tab.keys("4")
    tab.click("#videos button")
    tab.shows("#guessed", "3 of 6 photos guessed")
    tab.keys("5", "Enter")
    tab.shows("#reveal b", "45")
    assert saved(folder)[Path(last).name] == [(45, 45, False)]

    tab.keys("1", "Enter", "2", "Enter")
    tab.place("#all-done")
    before = saved(folder)
    tab.keys("9", "Enter")
    tab.click(f"#strip [title='{first}']")
    tab.shows("#standing", "Guess in the table: 12.")
    assert saved(folder) == before and len(before) == 6


def test_a_table_that_another_program_locks_or_changes(serve, visit, folder, monkeypatch):
    def locked(source, target, replace=Path.replace):
        if target.name == TABLE:
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    tab = visit(serve(folder), "#teach")
    [name] = tab.shows("#lesson-name", ".+png")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        (folder / f".~lock.{TABLE}#").touch()
        tab.fill("#guess", "7")
        tab.shows("#guess-error", "Not saved: .* close it there.")
        tab.place("#table-open")
    tab.keys("Enter")
    tab.shows("#reveal b", "7")

    (folder / TABLE).write_text("Survey\nimage,count\ngone.png,3\n")
    tab.shows("#bad-rows li span", "Row 3: no photo 'gone.png'.*")
    tab.click("#restore")
    tab.shows("#missing")
    tab.click("#bad-rows button")
    tab.shows("#bad-rows")
    assert (folder / TABLE).read_text().startswith("Survey\n")
    assert saved(folder) == {Path(name).name: [(7, 7, False)]}


def test_guess_see_the_curve_train_and_switch(serve, visit, base, tmp_path):
    truth = scenes(folder := tmp_path / "reds", RED, BLUE, photos=10)
    table_of(guessed(truth)[:-1], folder / TABLE)
    tab = visit(serve(folder, base), "#teach")
    tab.shows("#held-out", r"Off by .*\(9 guesses\).")
    tab.fill("#guess", f"{truth[folder / '9.png']}")
    tab.shows("#reveal", r"Saved \d+ for 9.png. Without that guess, the model counts \d+.")
    tab.place("#curve path")
    tab.click("#train", times=2)
    wait_for(lambda: (folder / "roughcount-model-1").exists())
    tab.shows("#train-verdict", "roughcount-model-1 is better, and is now in use.")
    tab.shows("#model", "roughcount-model-1")
    tab.shows("#message")


def test_a_token_is_taken_once_and_a_phone_shows_the_count_and_its_tools(serve, visit, folder):
    name = "roughcount-model-12"
    server = serve(folder, write_ink_model(folder / name), TOKEN)
    server.api.count("a.png")
    visit(server).shows("body", "A token is needed.*")
    tab = visit(server, f"?token={TOKEN}", PHONE)
    tab.shows("#result-count", "10")
    assert TOKEN not in tab.js("() => location.href + document.cookie")
    tab.until("() => document.querySelector('#heat').naturalWidth")
    tab.click("#draw-zone")
    off_the_screen = """() => [...document.querySelectorAll(".figure, #canvas, .stage button")]
        .map((each) => each.getBoundingClientRect())
        .filter((box) => box.top < 0 || box.right > innerWidth || box.bottom > innerHeight)"""
    assert tab.js(off_the_screen) == []
    spare = """(name) => {
      const select = document.querySelector("#model");
      const pen = new OffscreenCanvas(1, 1).getContext("2d");
      pen.font = getComputedStyle(select).font;
      return select.clientWidth - pen.measureText(name).width;
    }"""
    assert tab.js(spare, name) > 30
    assert rows_of(tab.download("#download", "counts.csv"))[1]["model"] == name
