"""Measures people in and out against true crossings, and writes lines.csv.

    python benchmarks/lines.py tracks TRACKS VTEST.AVI
    python benchmarks/lines.py slid SHANGHAITECH

`tracks` reads MOTChallenge's true tracks of four fixed cameras, with the videos of three beside
them. The fourth is vtest.avi, from OpenCV's samples or Debian's opencv-doc. Each gets nine upright
lines from 20% to 80% of its width. A true crossing is a box's centre going from more than 1% of the
width on one side to as far on the other. The error is the sum of the absolute errors of the 18
totals, over the true sum.

`slid` moves dense photos of Part A across a line, and half way back at half the speed. Their head
points give the truth. Two of them are then only shaken.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import hardware
from PIL import Image
from totals import head_points, view, write_rows, write_video

import roughcount
from roughcount.inputs.video.decoding import Video

RESULTS = Path(__file__).with_name("lines.csv")
PETS, OTHERS = "PETS09-S2L1", ("TUD-Campus", "TUD-Stadtmitte", "KITTI-17")
PETS_RATE = 7  # Its header says 10.
PHOTOS, WIDTH, SLIDE, SHAKE = 6, 720, 300, 3


def crossings(source, size: tuple[int, int], xs, **options) -> np.ndarray:
    """(lines, 2): leftwards and rightwards. Only the first and the last frame get a row."""
    lines = {str(x): {"points": [(x, 0), (x, size[1])]} for x in xs}
    zones = {"size": size, "lines": lines}
    *_, last = roughcount.load().stream(source, zones=zones, every=10_000, **options)
    return np.array([(each.entered, each.left) for each in last.lines.values()])


def true_crossings(tracks: Path, width: int, xs) -> np.ndarray:
    boxes = np.loadtxt(tracks, delimiter=",")
    boxes = boxes[boxes[:, 6] == 1]
    boxes, totals = boxes[np.argsort(boxes[:, 0], kind="stable")], np.zeros((len(xs), 2))
    for person in np.unique(boxes[:, 1]):
        own = boxes[boxes[:, 1] == person]
        for line, x in enumerate(xs):
            offsets = own[:, 2] + own[:, 4] / 2 - x
            steps = np.diff(np.sign(offsets[abs(offsets) > width / 100]))
            totals[line] += (steps < 0).sum(), (steps > 0).sum()
    return totals


def thinned(video: Path, step: float) -> Iterator[Image.Image]:
    with Video(video) as opened:
        for number, frame in enumerate(opened.frames()):
            if number // step != (number - 1) // step:
                yield frame.image()


def tracked(folder: Path, vtest: Path) -> Iterator[tuple]:
    videos = {name: folder / f"{name}.mp4" for name in OTHERS} | {PETS: vtest}
    for name, video in videos.items():
        size = next(thinned(video, 1)).size
        xs = np.linspace(0.2, 0.8, 9) * size[0]
        truth = true_crossings(folder / f"{name}.txt", size[0], xs)
        yield name, truth, crossings(video, size, xs)
    frames = thinned(vtest, PETS_RATE / 2)
    yield f"{PETS} at 2 frames a second", truth, crossings(frames, size, xs, rate=2)


def moved(path: Path, shifts: np.ndarray) -> np.ndarray:
    """The window's left edge lies at each of `shifts` in turn, ten times a second."""
    photo = np.array(Image.open(path).convert("RGB"))
    height, width = photo.shape[:2]
    size, extent = (WIDTH, height // 2 * 2), (WIDTH / width, 1)
    frames = (view(photo, ((x + WIDTH / 2) / width, 0.5), extent, size) for x in shifts)
    with tempfile.TemporaryDirectory() as scratch:
        return crossings(write_video(Path(scratch, "slide.mp4"), frames), size, [WIDTH / 2])


def dense_photos(data: Path, split: str) -> list[Path]:
    paths = sorted((data / f"part_A/{split}_data/images").glob("*.jpg"))
    fit = [p for p in paths if Image.open(p).width == 1024 and len(head_points(p)) >= 500]
    return [fit[index] for index in np.random.default_rng(0).permutation(len(fit))[:PHOTOS]]


def slid(data: Path, split: str) -> Iterator[tuple]:
    for path in dense_photos(data, split):
        xs = head_points(path)[:, 0] - WIDTH / 2
        truth = [[((xs >= start) & (xs < SLIDE)).sum() for start in (0, SLIDE / 2)]]
        shifts = np.interp(range(101), (0, 50, 100), (0, SLIDE, SLIDE / 2))
        yield f"{path.stem} slid", np.array(truth), moved(path, shifts)
    for path in dense_photos(data, split)[:2]:
        shifts = 100 + np.random.default_rng(0).uniform(-SHAKE, SHAKE, 101)
        yield f"{path.stem} shaken", np.zeros((1, 2)), moved(path, shifts)


def measured(cases: Iterator[tuple]) -> Iterator[dict]:
    cpu = time.process_time()
    for name, truth, found in cases:
        errors = abs(found - truth)
        figures = {
            **dict(zip(("true_in", "true_out"), truth.sum(axis=0), strict=True)),
            **dict(zip(("in", "out"), found.sum(axis=0), strict=True)),
            "too_many": errors[found > truth].sum(),
            "too_few": errors[found < truth].sum(),
            "error_percent": 100 * errors.sum() / max(truth.sum(), 1),
            "within_a_tenth": (errors <= 0.1 * truth).sum(),
            "cpu_seconds": time.process_time() - cpu,
        }
        row = {"case": name} | {key: f"{round(float(x), 1):g}" for key, x in figures.items()}
        print(*(f"{key} {value}" for key, value in row.items()), sep=", ", flush=True)
        yield row | {"hardware": hardware()}
        cpu = time.process_time()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["tracks", "slid"])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--split", default="test", help="train is for trying changes.")
    given = parser.parse_args()
    cases = tracked(*given.data) if given.what == "tracks" else slid(*given.data, given.split)
    rows = [{"run": given.what, **row} for row in measured(cases)]
    if given.split == "test":
        kept = csv.DictReader(RESULTS.read_text().splitlines()) if RESULTS.exists() else ()
        write_rows(RESULTS, [*(row for row in kept if row["run"] != given.what), *rows])


if __name__ == "__main__":
    main()
