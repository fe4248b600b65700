"""Measures people in and out against known crossings, and writes lines.csv.

    python benchmarks/lines.py SHANGHAITECH VTEST.AVI [--model MODEL]

Dense photos of Part A's test split slide across a line, and half way back at half the speed; their
head points give the truth. `map_in` and `map_out` are what the model finds in the same strips of
the still photo, which tells its error from the flow's. The same photos are then only shaken.

vtest.avi is in OpenCV's samples, and in Debian's opencv-doc.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import hardware
from PIL import Image
from totals import head_points, view, write_rows, write_video

import roughcount

HERE = Path(__file__).resolve().parent
PHOTOS, WIDTH, SLIDE, SHAKE = 6, 720, 300, 3

# The frames at which a head passes an upright line at this x, leftwards and rightwards. They are
# model-labelled, from slit scans. The method was developed on the line at 300 alone.
VTEST = {
    300: (
        "70 168 188 229 268 290 305 377 502 534 538 578 655 660 697 721 764 781",
        "5 87 295 315 327 333 400 583 597 661 680 724 767 771",
    ),
    520: (
        "13 51 58 140 158 194 229 255 263 434 459 515 519 521 609 639 673 679 704 728 748",
        "94 103 118 165 179 352 369 372 456 485 604 683 706 720 726 767",
    ),
}


def crossings(counter, video: Path, size: tuple[int, int], xs: list, seconds: float) -> list:
    """Through lines drawn downwards at `xs`, so that in is leftwards."""
    with tempfile.TemporaryDirectory() as scratch:
        zones = Path(scratch, "zones.json")
        lines = {str(x): {"points": [(x, 0), (x, size[1])]} for x in xs}
        zones.write_text(json.dumps({"size": size, "lines": lines}))
        wall, cpu = time.monotonic(), time.process_time()
        *_, last = counter.stream(video, zones=zones)
    times = {
        "video_seconds": seconds,
        "seconds": round(time.monotonic() - wall, 1),
        "cpu_seconds": round(time.process_time() - cpu, 1),
    }
    return [{"in": round(a, 1), "out": round(b, 1), **times} for a, b in last.lines.values()]


def slid(counter, path: Path, shifts: np.ndarray) -> dict:
    """The window's left edge lies at each of `shifts` in turn, ten times a second."""
    photo = np.array(Image.open(path).convert("RGB"))
    height, width = photo.shape[:2]
    size, extent = (WIDTH, height // 2 * 2), (WIDTH / width, 1)
    frames = (view(photo, ((x + WIDTH / 2) / width, 0.5), extent, size) for x in shifts)
    with tempfile.TemporaryDirectory() as scratch:
        video = write_video(Path(scratch, "slide.mp4"), frames)
        return crossings(counter, video, size, [WIDTH / 2], len(shifts) / 10)[0]


def dense_photos(data: Path, split: str) -> list[Path]:
    paths = sorted((data / f"part_A/{split}_data/images").glob("*.jpg"))
    fit = [p for p in paths if Image.open(p).width == 1024 and len(head_points(p)) >= 500]
    return [fit[index] for index in np.random.default_rng(0).permutation(len(fit))[:PHOTOS]]


def cases(counter, data: Path, vtest: Path, split: str):
    for path in dense_photos(data, split):
        strips = [(WIDTH / 2 + skipped, SLIDE - skipped) for skipped in (0, SLIDE / 2)]
        xs, still = head_points(path)[:, 0], counter.count(path).map
        truth = [int(((xs >= x) & (xs < x + width)).sum()) for x, width in strips]
        mapped = still.region_counts([(x, 0, width, still.size[1]) for x, width in strips])
        shifts = np.interp(range(101), (0, 50, 100), (0, SLIDE, SLIDE / 2))
        yield f"{path.stem} slid", truth, mapped.round(1), slid(counter, path, shifts)
    for path in dense_photos(data, split)[:2]:
        shifts = 100 + np.random.default_rng(0).uniform(-SHAKE, SHAKE, 101)
        yield f"{path.stem} shaken", (0, 0), ("", ""), slid(counter, path, shifts)
    xs = list(VTEST) if split == "test" else [300]
    for x, found in zip(xs, crossings(counter, vtest, (768, 576), xs, 79.5), strict=True):
        yield f"vtest at {x}", [len(frames.split()) for frames in VTEST[x]], ("", ""), found


def summarise(rows: list[dict]) -> None:
    for name, column in (("head points", "true"), ("still photo's map", "map")):
        pairs = [(row[way], row[f"{column}_{way}"]) for row in rows for way in ("in", "out")]
        errors = np.array([found / known - 1 for found, known in pairs])
        print(
            f"Slid, against the {name}: {(abs(errors) <= 0.1).sum()} of {len(errors)} within 10%, "
            f"median error {np.median(abs(errors)):.1%}, worst {max(errors, key=abs):+.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("vtest", type=Path)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--split", default="test", help="train is for trying changes.")
    given = parser.parse_args()
    counter, rows = roughcount.load(given.model), []
    for name, truth, mapped, found in cases(counter, given.data, given.vtest, given.split):
        known = dict(
            zip(("true_in", "true_out", "map_in", "map_out"), (*truth, *mapped), strict=True)
        )
        rows.append({"model": counter.model.name, "case": name, **known, **found})
        print(*rows[-1].values(), sep="\t", flush=True)
    summarise([row for row in rows if row["case"].endswith("slid")])
    if given.split == "test":
        write_rows(HERE / "lines.csv", [{**row, "hardware": hardware()} for row in rows])
