"""Measures `roughcount total` on pictures cut from known photos, and writes totals.csv.

    python benchmarks/totals.py SHANGHAITECH [--model MODEL] [--photos N]
    python benchmarks/totals.py SHANGHAITECH --speed [--model MODEL]

Twenty photos of Part A's training split are each shot three times, and filmed once: half by a
pan that doubles back, and half by a drone. The pictures are turned, zoomed, tilted and exposed
differently, and in shots the people shift a little. Together they cover the photo.

--speed times ten 12-megapixel photos instead, and writes totals_speed.csv.
"""

import argparse
import csv
import json
import resource
import tempfile
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import av
import cv2
import numpy as np
from measuring import COMMAND, hardware, run_measured
from PIL import Image, ImageDraw
from scipy.io import loadmat

import roughcount
from roughcount.analysis.totals.homography import inside, project
from roughcount.analysis.totals.registration import Features, find_features, register, working_size

HERE = Path(__file__).resolve().parent
PHOTOS = 20
SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def head_points(photo: Path) -> np.ndarray:
    truth = photo.parent.parent / "ground_truth" / f"GT_{photo.stem}.mat"
    return loadmat(truth)["image_info"][0, 0][0, 0][0]


def wide_photos(data: Path, seed: int) -> list[Path]:
    """An even seed draws from the even-numbered photos, and an odd seed from the others."""
    paths = sorted((data / "part_A/train_data/images").glob("*.jpg"))
    paths = [path for path in paths if int(path.stem.split("_")[1]) % 2 == seed % 2]
    sizes = {path: Image.open(path).size for path in paths}
    wide = [path for path, (width, height) in sizes.items() if width >= 900 and height < width]
    return [wide[index] for index in np.random.default_rng(seed).permutation(len(wide))]


def view(photo, centre, extent, size, degrees=0.0, tilt=(0.0, 0.0), gain=1.0) -> np.ndarray:
    """What a camera sees of `photo`. `centre` and `extent` are shares of its width and height."""
    whole = np.array(photo.shape[1::-1])
    corners = SQUARE * (1 + SQUARE[:, ::-1] * np.array(tilt)) * extent * whole
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    corners = corners @ turn + whole * centre
    matrix = cv2.getPerspectiveTransform(np.float32(corners), np.float32((SQUARE + 0.5) * size))
    around = photo.mean(axis=(0, 1)).tolist()
    seen = cv2.warpPerspective(photo, matrix, size, flags=cv2.INTER_CUBIC, borderValue=around)
    return cv2.convertScaleAbs(seen, alpha=gain)


def even(sides: np.ndarray) -> tuple[int, int]:
    return 2 * round(sides[0] / 2), 2 * round(sides[1] / 2)


def shots(photo: np.ndarray, folder: Path, random: np.random.Generator) -> list[Path]:
    whole, paths = photo.shape[1::-1], []
    for index, x in enumerate((0.2, 0.5, 0.8)):
        shifts = random.normal(0, 1.5, (whole[1] // 24, whole[0] // 24, 2))
        grid = np.dstack(np.meshgrid(*map(np.arange, whole))) + cv2.resize(shifts, whole)
        moved = cv2.remap(photo, np.float32(grid), None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        extent = np.array([random.uniform(0.46, 0.56), 1.08])
        size = even(extent * whole * random.uniform(0.9, 1.4))
        degrees, tilt = random.uniform(-6, 6), random.uniform(-0.1, 0.1, 2)
        seen = view(moved, (x, 0.5), extent, size, degrees, tilt, random.uniform(0.65, 1.25))
        paths.append(folder / f"{index}.jpg")
        Image.fromarray(seen).save(paths[-1], quality=90)
    return paths


def pan(photo: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """From the middle to the right end, and back past the start to the left end."""
    extent, phase = np.array([0.5, 1.08]), random.uniform(0, 6, 3)
    size = even(extent * photo.shape[1::-1])
    for step, x in enumerate(np.interp(range(31), (0, 10, 30), (0.5, 0.76, 0.24))):
        turn, zoom, light = np.sin(step / 5 + phase)
        shown = extent * (1.04 + 0.06 * zoom)
        yield view(
            photo, (x, 0.5), shown, size, 3 * turn, (0, x - 0.5) / np.float64(3), 1 + light / 4
        )


def drone(photo: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Forwards over the photo, looking ahead, so that people grow as they come nearer."""
    extent, phase = np.array([1.14, 0.55]), random.uniform(0, 6, 2)
    size = even(extent * photo.shape[1::-1])
    for step, y in enumerate(np.linspace(0.74, 0.26, 21)):
        turn, light = np.sin(step / 5 + phase)
        yield view(photo, (0.5, y), extent, size, 2 * turn, (-0.25, 0), 1 + light / 4)


def write_video(path: Path, frames: Iterator[np.ndarray]) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "veryfast", "crf": "18"})
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def false_joins(paths: list[Path]) -> int:
    """Among all pairs of unrelated crowds, which all bear the same broadcaster's caption."""
    features = []
    for path in paths:
        photo = Image.open(path).convert("RGB").resize((900, 600))
        pen = ImageDraw.Draw(photo)
        pen.rectangle((0, 520, 900, 600), "navy")
        pen.text((20, 535), "LIVE 24: Thousands gather in the capital", "white", font_size=44)
        features.append(find_features(photo.resize(working_size(photo.size))))
    return sum(register(*pair) is not None for pair in combinations(features, 2))


def heads_counted(total: roughcount.Total, uncut: Features, heads: np.ndarray) -> float:
    """The total that a perfect model would get: each true head, times each picture's share."""
    counted = 0.0
    for part in total.parts:
        onto = register(uncut, find_features(part.estimate.picture()))
        if onto is None:
            return np.nan
        there = project(onto, heads / uncut.grey.shape[::-1])[0]
        rows, columns = (there[inside(there)][:, ::-1] * part.shares.shape).astype(int).T
        counted += part.shares[rows, columns].sum()
    return counted


def accuracy(data: Path, model: str, seed: int, photos: int) -> list[dict]:
    counter, random, rows = roughcount.load(model), np.random.default_rng(seed), []
    paths = wide_photos(data, seed)[:photos]
    for index, path in enumerate(paths):
        photo, uncut = np.array(Image.open(path).convert("RGB")), counter.count(path).count
        heads, features = head_points(path), find_features(Image.fromarray(photo))
        film = (pan, drone)[index % 2]
        with tempfile.TemporaryDirectory() as scratch:
            cases = {
                "shots": shots(photo, Path(scratch), random),
                film.__name__: [write_video(Path(scratch, "film.mp4"), film(photo, random))],
            }
            for kind, files in cases.items():
                total = roughcount.total(files, counter, different_people=True)
                rows.append(
                    {
                        "model": counter.model.name,
                        "photo": path.stem,
                        "kind": kind,
                        "groups": len(total.groups),
                        "pictures": len(total.parts),
                        "heads": len(heads),
                        "heads_counted": round(heads_counted(total, features, heads), 1),
                        "uncut": round(uncut, 1),
                        "total": round(total.count, 1),
                        "low": round(total.low, 1),
                        "high": round(total.high, 1),
                        "plain_sum": round(sum(part.estimate.count for part in total.parts), 1),
                    }
                )
                print(*rows[-1].values(), sep="\t", flush=True)
    for kinds in (("shots",), ("pan", "drone")):
        summarise(" and ".join(kinds), [row for row in rows if row["kind"] in kinds])
    print(f"False joins: {false_joins(paths)} in {len(paths) * (len(paths) - 1) // 2} pairs")
    return rows


def summarise(name: str, rows: list[dict]) -> None:
    """A case that falls into several groups has no total, and so is a miss."""
    errors = np.array([r["total"] / r["uncut"] - 1 if r["groups"] == 1 else np.inf for r in rows])
    off_heads = np.median([abs(row["total"] / row["heads"] - 1) for row in rows])
    joining = np.max([abs(row["heads_counted"] / row["heads"] - 1) for row in rows])
    print(
        f"{name}: {sum(row['groups'] == 1 for row in rows)} of {len(rows)} joined; of the uncut "
        f"count, {(abs(errors) <= 0.15).sum()} within 15% and {(abs(errors) <= 0.05).sum()} within "
        f"5%, median error {np.median(abs(errors)):.1%}, median bias {np.median(errors):+.1%}; "
        f"of the heads, median error {off_heads:.1%} and "
        f"{sum(row['low'] <= row['heads'] <= row['high'] for row in rows)} inside the range; "
        f"worst error of the joining alone {joining:.1%}"
    )


def speed(data: Path, model: str) -> list[dict]:
    """Ten photos along a wall of Part B's photos, so that all 12 megapixels hold real detail."""
    tiles = sorted((data / "part_B/train_data/images").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(10):
            photo = Image.new("RGB", (4000, 3000))
            for row, column in np.ndindex(4, 4):
                tile = Image.open(tiles[4 * (3 * index + column) + row])
                photo.paste(tile, (1024 * column, 768 * row))
            photo.save(Path(scratch, f"{index}.jpg"), quality=92)
        report = Path(scratch, "report.html")
        command = [*COMMAND, "total", scratch, "--model", model, "--report", report]
        seconds, megabytes = run_measured(command)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    row = {
        "model": Path(model).name,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(megabytes),
        "hardware": hardware(),
    }
    print(json.dumps(row))
    return [row]


def write_rows(path: Path, rows: list[dict]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="Odd seeds are for trying changes.")
    parser.add_argument("--photos", type=int, default=PHOTOS)
    given = parser.parse_args()
    if given.speed:
        write_rows(HERE / "totals_speed.csv", speed(given.data, given.model))
    else:
        found = accuracy(given.data, given.model, given.seed, given.photos)
        if given.seed == 0:
            write_rows(HERE / "totals.csv", found)
