"""The server's CPU seconds for what a person does on the page, in a small and a large folder.

python benchmarks/page_speed.py

The photo is a drawn scene of 12 megapixels. The other files are small, and are not counted.
"""

import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fastapi.testclient import TestClient
from measuring import hardware

from roughcount.inputs.drawn_scene import draw_scene
from roughcount.project.file_state import id_of
from roughcount.project.project import open_project
from roughcount.web.app import create_app

SIZE, FOLDERS = (4000, 3000), (20, 5000)
PHOTO = f"files/{id_of('scene.jpg')}"
CORNERS = [[1400, 1350], [2600, 1350], [3100, 2700], [900, 2700]]
ZONE = {"id": "1", "name": "pit", "kind": "zone", "points": CORNERS}
GROUND = ZONE | {"kind": "ground", "distances": [8, 10], "camera_height": 8}


def session(folder: Path) -> Iterator[str]:
    """Yields the name of each step once it is done."""
    with open_project(folder) as project:
        client = TestClient(create_app(project, None, 1), "http://localhost/api/")

        def call(method: str, path: str, body: object = None, **query: object):
            return client.request(method, path, json=body, params=query).raise_for_status()

        yield "Start"
        call("GET", "files")
        yield "List the files"
        call("POST", "files/count", {"ids": [id_of("scene.jpg")]})
        while project.catalogue.pending():
            time.sleep(0.05)
        yield "Count the photo"
        for path in ("", "/picture.jpg", "/heat.png"):
            call("GET", PHOTO + path)
        yield "Show it"
        drawing = ""
        for name, shapes in (("Draw a zone", [ZONE]), ("Set the ground", [ZONE, GROUND])):
            body = {"size": SIZE, "shapes": shapes}
            drawing = call("PUT", f"{PHOTO}/shapes", body, replaces=drawing).json()["drawing"]
            for path in ("files", PHOTO, f"{PHOTO}/heat.png"):
                call("GET", path)
            yield name
        check = call("POST", "spot-checks", {"ids": [id_of("scene.jpg")]}).json()["id"]
        yield "Start a spot check"
        call("PUT", f"spot-checks/{check}/0", {"answer": "9"})
        for path in ("files", f"spot-checks/{check}", f"spot-checks/{check}/1.jpg"):
            call("GET", path)
        yield "Answer a patch, and show the next"
        items = [{"box": [1900, 2300, 130, 300]}, {"box": [900, 2000, 0, 0]}]
        for edits, name in enumerate(("Draw the first example", "Correct a mark")):
            body = {"classes": [""], "items": items[: edits + 1]}
            call("PUT", f"{PHOTO}/examples", body, edits=edits)
            while call("GET", PHOTO, things=True).json()["found"]["busy"]:
                time.sleep(0.4)
            yield name
        call("GET", f"{PHOTO}/marked.jpg", blur=True)
        yield "Download the picture, blurred"
        call("POST", "files/counts.csv", {})
        yield "Download the CSV"
        call("PUT", "guess", {"photo": "scene.jpg", "guess": "120", "count": False})
        yield "Save a guess"


def main() -> None:
    rows: dict[str, dict[str, object]] = {}
    for number in FOLDERS:
        with tempfile.TemporaryDirectory() as folder:
            scene = draw_scene(120).image
            scene.resize(SIZE).save(Path(folder, "scene.jpg"), quality=92)
            small = scene.resize((64, 48))
            for index in range(number - 1):
                small.save(Path(folder, f"{index}.jpg"))
            started = time.process_time()
            for step in session(Path(folder)):
                row = rows.setdefault(step, {"step": step, "hardware": hardware()})
                row[f"{number} files"] = round(time.process_time() - started, 2)
                started = time.process_time()
    with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["step", *(f"{x} files" for x in FOLDERS), "hardware"])
        writer.writeheader()
        writer.writerows(rows.values())


if __name__ == "__main__":
    main()
