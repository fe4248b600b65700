"""Measures areas, densities and peaks against known cameras, and writes ground.csv.

    python benchmarks/ground.py TRACKS VTEST [--model MODEL] [--pictures DIR]

TRACKS holds MOTChallenge's PETS09-S2L1.txt. VTEST is vtest.avi, the same video, which is in
OpenCV's samples and in Debian's opencv-doc.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import av
import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFilter

import roughcount
from roughcount.analysis.zoning import Zoning, areas
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.inputs.drawn_scene import _draw_person
from roughcount.inputs.zones import zones_in
from roughcount.outputs.plan_view import plan_view

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))
from support.pinhole import HEAD, Pinhole, rectangle, standing, true_peak  # noqa: E402

CROWD_CAMERAS = {"6 m up": Pinhole(6, 30, focal=1100), "12 m up": Pinhole(12, 40, focal=1700)}
PETS_FRAMES = range(10, 795, 22)
PETS_HEIGHT = 7.0
PETS_ZONES = {
    "whole road": rectangle(-20, -16, 6, 0),
    "crossing": rectangle(-14, -14, -4, -4),
    "near": rectangle(-20, -16, -9, -2),
    "far": rectangle(-9, -16, 4, 0),
}


def row(measure: str, case: str, errors) -> dict:
    errors = np.asarray(errors)
    figures = {"mean_error": abs(errors).mean(), "worst": abs(errors).max(), "bias": errors.mean()}
    found = {"measure": measure, "case": case, "cases": len(errors)}
    found |= {name: round(float(value), 3) for name, value in figures.items()}
    print(*found.values(), sep="\t", flush=True)
    return found


def area_errors(tap: float, head: float = HEAD, allowed: float = HEAD) -> list[float]:
    """Of a zone round heads `head` metres up, with each tap wrong by about `tap` pixels."""
    random, errors = np.random.default_rng(0), []
    for height, tilt, roll in product((3, 6, 12, 30, 80), (15, 30, 45, 60, 90), (0, 5)):
        camera = Pinhole(height, tilt, roll, focal=1500, size=(1920, 1080))
        corners = rectangle(600, 580, 1400, 900)
        ground = camera.ground() | {"head_height_m": allowed}
        ground["points"] = random.normal(ground["points"], tap).tolist()
        zone = {"points": corners.tolist()}
        content = {"size": camera.size, "zones": {"a": zone}, "ground": ground}
        area = areas(zones_in(content, "zones"))["a"]
        near = shapely.transform(area.outline, partial(camera.places, up=head))
        errors.append(area.m2 / near.area - 1)
    return errors


def drawn(camera: Pinhole, places: np.ndarray, seed: int) -> Image.Image:
    """Upright figures whose heads are where the camera sees them, 1.65 m up give or take 0.06."""
    random, (width, height) = np.random.default_rng(seed), camera.size
    image = Image.new("RGB", (2 * width, 2 * height), (170, 163, 152))
    pen = ImageDraw.Draw(image, "RGBA")
    for place in places[np.argsort(-places[:, 1])]:
        up = random.normal(HEAD, 0.06)
        (x, y), (beside, _) = 2 * camera.pixels([place, place + np.array([1, 0])], up)
        stature = 1.5 * (beside - x)  # The figures are stout, so this gives heads of 0.22 m.
        _draw_person(pen, x, y + 0.92 * stature, stature, random)
    return image.filter(ImageFilter.GaussianBlur(0.8)).resize(camera.size, Image.Resampling.LANCZOS)


def crowds(counter: roughcount.Counter, pictures: Path | None) -> list[dict]:
    """A pit of 1 to 6 a square metre, in front of a crowd that is half as dense."""
    errors = {name: [] for name in ("exact map", "peak", "nominal", "zone")}
    for (name, camera), per_m2 in product(CROWD_CAMERAS.items(), range(1, 7)):
        y = camera.places(np.multiply(camera.size, (0.5, 0.7)), HEAD)[0, 1]
        pit = -2.5, y - 1.5, 2.5, y + 2.5
        inside = standing(per_m2, *pit, seed=per_m2)
        places = np.vstack([inside, standing(per_m2 / 2, -4, y + 3.5, 4, y + 8, seed=per_m2)])
        zone = {"points": camera.pixels(rectangle(*pit), HEAD).tolist()}
        content = {"size": camera.size, "zones": {"pit": zone}, "ground": camera.ground()}
        exact = Zoning(zones_in(content, "zones")).apply(Estimate(camera.count_map(places)))
        estimate = counter.count(drawn(camera, places, per_m2), zones=content)
        errors["exact map"].append(exact.peak.per_m2 / true_peak(places) - 1)
        errors["peak"].append(estimate.peak.per_m2 / true_peak(places) - 1)
        errors["nominal"].append(estimate.peak.per_m2 / per_m2 - 1)
        errors["zone"].append(estimate.zones["pit"].per_m2 / (len(inside) / 20) - 1)
        print(name, per_m2, true_peak(places), *(f"{x[-1]:+.0%}" for x in errors.values()))
        if pictures:
            estimate.plot().save(pictures / f"{camera.height}-{per_m2}.jpg")
            plan_view(estimate).save(pictures / f"{camera.height}-{per_m2}-above.png")
    model = counter.model.name
    return [
        row("peak", "drawn crowds, an exact count map", errors["exact map"]),
        row("peak", f"drawn crowds, {model}", errors["peak"]),
        row("peak", f"drawn crowds, {model}, against the pit's mean", errors["nominal"]),
        row("zone density", f"drawn crowds, {model}", errors["zone"]),
    ]


def pets(counter: roughcount.Counter, tracks: Path, video: Path, pictures: Path | None) -> list:
    """The ground comes from six places where someone stood. The truth is everyone's place."""
    table = np.loadtxt(tracks / "PETS09-S2L1.txt", delimiter=",")
    frames, places = table[:, 0], table[:, 7:9]
    feet = table[:, 2:4] + table[:, 4:6] * (0.5, 1)
    spread = [(80, 300), (300, 190), (720, 200), (720, 380), (500, 520), (400, 300)]
    chosen = [np.linalg.norm(feet - each, axis=1).argmin() for each in spread]
    ground = {"points": feet[chosen].tolist(), "metres": places[chosen].tolist()}
    plain = {"size": (768, 576), "ground": ground | {"camera_height_m": PETS_HEIGHT}}
    fitted = zones_in(plain, "PETS").fitted_ground
    print(f"The places allow a camera up to {fitted.highest_camera:.1f} m high.")
    zones = {name: {"points": fitted.to_pixels(x).tolist()} for name, x in PETS_ZONES.items()}
    zoning, found = Zoning(zones_in(plain | {"zones": zones}, "PETS")), defaultdict(list)
    in_view = shapely.Polygon(fitted.to_metres(fitted.measured))
    heads = table[:, 2:4] + table[:, 4:6] * (0.5, 0.07)
    for number, image in pets_frames(video):
        here = frames == number
        cells = np.histogram2d(*heads[here].T[::-1], (144, 192), [(0, 576), (0, 768)])[0]
        estimate = counter.count(image, zones=plain | {"zones": zones})
        exact = zoning.apply(Estimate(CountMap(cells.astype(np.float32), image.size)))
        for name, corners in PETS_ZONES.items():
            seen = shapely.Polygon(corners) & in_view
            people = shapely.contains_xy(seen, *places[here].T).sum()
            for source, each in ((counter.model.name, estimate), ("labelled heads", exact)):
                found[name, source].append((each.zones[name].per_m2 * seen.area, people))
        if pictures and number == PETS_FRAMES[6]:
            estimate.plot().save(pictures / "pets.jpg")
            plan_view(estimate).save(pictures / "pets-above.png")
    # A zone is often empty, so a frame's error is a share of the zone's mean density.
    return [
        row("zone density", f"PETS {name} of {mean:.1f} people, {source}", (ours - true) / mean)
        for (name, source), (ours, true) in zip(
            found, map(np.transpose, found.values()), strict=True
        )
        if (mean := true.mean())
    ]


def pets_frames(video: Path) -> Iterator[tuple[int, Image.Image]]:
    with av.open(str(video)) as container:
        for number, frame in enumerate(container.decode(video=0), start=1):
            if number in PETS_FRAMES:
                yield number, frame.to_image()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tracks", type=Path)
    parser.add_argument("vtest", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--pictures", type=Path)
    given = parser.parse_args()
    loaded = roughcount.load(given.model)
    rows = [
        row("area", "exact points", area_errors(0)),
        row("area", "taps wrong by 2 pixels", area_errors(2)),
        row("area", "heads 5 cm lower than assumed", area_errors(0, head=HEAD - 0.05)),
        row("area", "heads taken to be on the ground", area_errors(0, allowed=0)),
        *crowds(loaded, given.pictures),
        *pets(loaded, given.tracks, given.vtest, given.pictures),
    ]
    if given.model == "bundled":
        with (HERE / "ground.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
