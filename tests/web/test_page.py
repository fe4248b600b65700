"""Both flows of the page, in a real browser against the real server."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support.commands import start
from support.discs import disc_table
from support.ink import save_squares, squares
from support.learners import TINY_VIT
from support.videos import write_video

import roughcount
from roughcount.inputs.label_table import read_labels

HOSTILE = "<img src=x onerror=document.title='run'>.png"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-quic"])


@contextmanager
def open_page(browser, *arguments):
    """The page of a new server, which is killed afterwards without a chance to save anything."""
    with start("serve", *arguments, "--port", 0, stderr=subprocess.PIPE) as server:
        page, requested, errors = browser.new_page(), [], []
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            page.on("request", lambda request: requested.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(address)
            yield page
            assert page.title() == "roughcount"
        finally:
            page.close()
            server.kill()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(address) for url in requested)


def test_count_draw_a_zone_and_download(browser, ink_model, tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    video = write_video(tmp_path / "clip.mp4", [squares(20)] * 5 + [squares(60)] * 5)
    with open_page(browser, "--model", ink_model) as page:
        files = [save_squares(tmp_path / HOSTILE, 36), tmp_path / "broken.jpg", video]
        page.set_input_files("#files", files)
        expect(page.locator("#results .value")).to_have_text(
            ["36", "Failed", re.compile("up to 6")]
        )
        expect(page.locator("#result-name")).to_have_text(HOSTILE)
        expect(page.locator("#result-range")).to_have_text("90% range: 32 to 41")
        page.fill("#opacity", "0.2")
        expect(page.locator("#heat")).to_have_css("opacity", "0.2")

        page.click("#zone-draw")
        box = page.locator("#outlines").bounding_box()
        for x, y in ((0.1, 0.25), (0.9, 0.25), (0.9, 0.75), (0.1, 0.75)):
            page.click("#outlines", position={"x": x * box["width"], "y": y * box["height"]})
        page.fill("#zone-name", "<b>gate</b>")
        page.click("#zone-save")
        expect(page.locator("#zone-tags")).to_have_text("<b>gate</b> · 6")

        page.get_by_role("button", name="clip.mp4", exact=True).click()
        page.fill("#time", "1")
        expect(page.locator("#result-count")).to_have_text(re.compile("^6[01]$"))
        expect(page.locator("#chart")).to_be_visible()
        with page.expect_download() as download:
            page.click("#download")
        header, *rows = download.value.path().read_text().splitlines()
    assert "<b>gate</b>.count" in header
    assert [row.split(",")[0] for row in rows] == [HOSTILE, "clip.mp4", "clip.mp4"]


def test_guess_train_and_switch(browser, tmp_path):
    weak = roughcount.train(
        disc_table(tmp_path / "other", 5, seed=1), tmp_path / "weak", epochs=1, settings=TINY_VIT
    )
    table = disc_table(tmp_path / "photos", 16)
    truth = {each.path.name: each.total().count for each in read_labels([table])}
    table.with_name("1.png").rename(table.with_name(HOSTILE))
    truth[HOSTILE] = truth.pop("1.png")

    with open_page(browser, table.parent, "--model", weak.folder) as page:
        page.click("#teach-tab")
        expect(page.locator("#train")).to_be_disabled()
        for number in range(1, 17):
            expect(page.locator("#lesson-position")).to_have_text(f"{number} of 16")
            page.locator("#lesson-photo").evaluate("image => image.decode()")
            if number == 1:
                assert "model said" not in page.inner_text("#lesson")
                page.keyboard.type("lots\n")
                expect(page.locator("#guess-error")).to_contain_text("Not saved")
            page.fill("#guess", f"{truth[page.text_content('#lesson-name')]:g}")
            page.keyboard.press("Enter")
        expect(page.locator("#reveal")).to_contain_text(re.compile("model said.*last photo"))

        # The default start would take far longer.
        page.route("**/api/training", lambda route: route.continue_(
            post_data='{"start": "current"}' if route.request.method == "POST" else None
        ))  # fmt: skip
        page.click("#train")
        expect(page.locator("#train-stop")).to_be_visible()
        assert page.request.get(page.url.split("#")[0] + "api/status").ok
        expect(page.locator("#train-verdict")).to_contain_text("is better", timeout=200_000)
        expect(page.locator("#model")).to_have_value("roughcount-model-1")

    kept = read_labels([table.with_name("roughcount-guesses.csv")])
    assert {each.path.name: each.total().count for each in kept} == truth
