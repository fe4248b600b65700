"""Times each command, and the same job from Python, and writes commands.csv. Needs Linux.

    python benchmarks/commands.py [WORD...]    # only the jobs whose names hold one of the words

ROUGHCOUNT_DATA holds crowds/, things/, tracks/, bus_station/ and shanghaitech/. A command's time
includes starting the process and loading the model. Python's is that of the call alone.
`summary` is timed by summaries.py, `watch` by watching.py, and the page by page_speed.py.
"""

import csv
import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import COMMAND, hardware, run_measured
from PIL import Image

import roughcount

RESULTS = Path(__file__).resolve().with_suffix(".csv")
DATA = Path(os.environ["ROUGHCOUNT_DATA"]).resolve()


class Job(NamedTuple):
    name: str
    arguments: list
    call: Callable[[], object] | None = None


def jobs() -> Iterator[Job]:
    """Their files go into the current folder."""
    bundled, fast = map(roughcount.load, roughcount.available_models())
    photo, video = DATA / "crowds/tunis_street.jpg", DATA / "tracks/KITTI-17.mp4"
    image = Image.open(photo)
    image.resize((8000, 6000), Image.Resampling.BICUBIC).save("large.jpg", quality=90)
    shots = [f"{left}.jpg" for left in (0, 150, 300)]
    for name in shots:
        image.crop((left := int(Path(name).stem), 0, left + 500, image.height)).save(name)
    buses = DATA / "bus_station"
    with (buses / "test.csv").open() as file:
        folder = [buses / row["image"] for row in csv.DictReader(file)]
    with (DATA / "things/examples.csv").open() as file:
        boxes = [row[1:] for row in csv.reader(file) if row[0] == "photos/Logs.jpg"]
    logs, like = DATA / "things/photos/Logs.jpg", [f"--like={','.join(x)}" for x in boxes]
    boxes = [tuple(map(float, box)) for box in boxes]

    yield Job("--help", ["--help"])
    yield Job("example", ["example"])
    yield Job("count, one photo", ["count", photo], lambda: bundled.count(photo))
    yield Job("count, with fast", ["count", photo, "--model=fast"], lambda: fast.count(photo))
    yield Job(
        "count, with a blurred heat map",
        ["count", photo, "--heatmaps=heat", "--blur"],
        lambda: bundled.count(photo).plot(blur=True),
    )
    yield Job("count, 48 megapixels", ["count", "large.jpg"], lambda: bundled.count("large.jpg"))
    yield Job(
        "count, 10 snapshots", ["count", *folder[:10]], lambda: [*bundled.stream(folder[:10])]
    )
    yield Job(
        "count, 80 snapshots with fast",
        ["count", *folder, "--model=fast"],
        lambda: [*fast.stream(folder)],
    )
    yield Job("count, a video", ["count", video], lambda: [*bundled.stream(video)])
    yield Job("count --like", ["count", logs, *like], lambda: bundled.like(logs, boxes).count(logs))
    yield Job("total, three shots", ["total", *shots], lambda: roughcount.total(shots, bundled))
    part = DATA / "shanghaitech/part_A"
    yield Job(
        "convert, 241,000 points",
        ["convert", part, "--points", "--output=a"],
        lambda: roughcount.convert(part, "b", points=True),
    )
    yield Job(
        "evaluate, 80 photos with fast",
        ["evaluate", buses / "test.csv", "--model=fast"],
        lambda: roughcount.evaluate(buses / "test.csv", fast),
    )
    yield Job(
        "train, 40 guesses on fast",
        ["train", buses / "guesses.csv", "--output=c", "--set", "base=fast"],
        lambda: roughcount.train(buses / "guesses.csv", "d", settings={"base": "fast"}),
    )
    yield Job("train, 40 guesses", ["train", buses / "guesses.csv", "--output=e"])


def measure(job: Job) -> dict[str, str]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, _ = run_measured([*COMMAND, *job.arguments], quiet=True)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    started = time.monotonic()
    if job.call:
        job.call()
    return {
        "job": job.name,
        "seconds": f"{seconds:.2f}",
        "cpu_seconds": f"{cpu_seconds:.2f}",
        "python_seconds": f"{time.monotonic() - started:.2f}" if job.call else "",
        "hardware": hardware(),
    }


def main(words: list[str]) -> None:
    old = csv.DictReader(RESULTS.read_text().splitlines()) if RESULTS.exists() else []
    rows = {row["job"]: row for row in old}
    os.chdir(scratch := tempfile.mkdtemp())
    try:
        for job in jobs():
            if not words or any(word in job.name for word in words):
                rows[job.name] = row = measure(job)
                print(*row.values(), sep="\t", flush=True)
    finally:
        shutil.rmtree(scratch)
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(row), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


if __name__ == "__main__":
    main(sys.argv[1:])
