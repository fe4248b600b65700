"""Takes the README's picture of the page, from drawn scenes. Needs Playwright and Chromium.

python benchmarks/page_picture.py
"""

import io
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from measuring import COMMAND
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from roughcount.inputs.drawn_scene import draw_scene

PICTURE = Path(__file__).resolve().parent.parent / "docs/page.webp"
SCENES = {"square-09h.jpg": (25, 3), "square-12h.jpg": (120, 0), "square-18h.jpg": (60, 5)}
ZONE = ((0.04, 0.42), (0.5, 0.36), (0.56, 0.97), (0.03, 0.97), (0.04, 0.42))


def show(page: Page) -> None:
    page.click("#count-all")
    page.click("[title='square-12h.jpg']")
    expect(page.locator("#results .value")).to_have_text([re.compile(r"\d+")] * len(SCENES))
    page.click("#draw-zone")
    box = page.locator("#canvas").bounding_box()
    for x, y in ZONE:
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.fill(".shape .name", "West side")
    page.click("#result-count")
    page.keyboard.press("Escape")
    expect(page.locator(".tag")).to_have_text(re.compile(r"West side · \d+"))
    page.wait_for_function("() => [...document.images].every((image) => image.complete)")


def main() -> None:
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        for name, (people, seed) in SCENES.items():
            draw_scene(people, seed).image.save(Path(folder, name), quality=92)
        command = [*COMMAND, "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1360, "height": 700})
                page.goto(re.search(r"http://\S+", server.stderr.readline())[0])
                show(page)
                Image.open(io.BytesIO(page.screenshot())).save(PICTURE, quality=80, method=6)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
