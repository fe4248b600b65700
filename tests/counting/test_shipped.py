"""The models that ship, on the faults that users of other counters report."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from support.commands import json_lines, run

import roughcount
from roughcount.inputs.conversion import convert
from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.label_table import read_labels
from roughcount.pipeline.evaluation import evaluate_photos


@pytest.fixture(scope="module", params=roughcount.available_models())
def shipped(request):
    return roughcount.load(request.param)


@pytest.fixture(scope="module")
def scene():
    return draw_scene(120).image


@pytest.mark.parametrize("colour", ["black", "white", (20, 90, 200)])
def test_a_blank_picture_is_a_gap_as_a_blank_frame_is(bundled, colour):
    estimate = bundled.count(Image.new("RGB", (1280, 720), colour))
    assert estimate.blackout and not estimate.counted and estimate.to_dict()["count"] is None


@pytest.mark.parametrize("shape", [(1, 2), (3, 900), (900, 3), (50, 70), (300, 301)])
def test_no_picture_gives_a_negative_count(shipped, shape):
    blotches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8))
    estimate = shipped.count(blotches.resize(shape[::-1], Image.Resampling.NEAREST))
    assert 0 <= estimate.low <= estimate.count <= estimate.high
    assert estimate.map.cells.min() >= 0


def test_a_path_an_image_and_an_array_agree_and_the_map_sums_to_the_count(bundled, scene, tmp_path):
    scene.save(tmp_path / "scene.png")
    estimates = [bundled.count(each) for each in (tmp_path / "scene.png", scene, np.array(scene))]
    assert len({each.count for each in estimates}) == 1
    assert np.asarray(estimates[0].map).sum() == pytest.approx(estimates[0].count)


def test_the_example_is_counted_about_right(tmp_path):
    assert "120 people" in run("example", cwd=tmp_path).stdout
    result = run("count", "example.jpg", "--heatmaps", "heat", "--format", "jsonl", cwd=tmp_path)
    [record] = json_lines(result.stdout)
    assert record["count"] == pytest.approx(120, rel=0.12)
    assert record["low"] < 120 < record["high"]
    assert (tmp_path / record["heatmap"]).is_file()


def test_photos_of_different_sizes_count_as_they_do_alone(bundled, scene, tmp_path):
    for index, size in enumerate([(320, 240), (200, 400), (333, 217)]):
        scene.resize(size).save(tmp_path / f"{index}.jpg")
    records = json_lines(run("count", tmp_path, "--format", "jsonl").stdout)
    assert [each["count"] for each in records] == pytest.approx(
        [bundled.count(tmp_path / f"{index}.jpg").count for index in range(3)], abs=0.01
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_48_megapixel_photo_needs_no_pytorch_no_network_and_under_a_gigabyte(scene, tmp_path):
    scene.resize((8000, 6000), Image.Resampling.NEAREST).save(tmp_path / "phone.jpg")
    script = """
import os, sys
def forbid(event, _):
    assert not event.startswith("socket."), event
sys.addaudithook(forbid)
import roughcount
assert roughcount.load().count("phone.jpg").count > 60
assert "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    (home := tmp_path / "home").mkdir()
    environment = {"HOME": str(home), "PATH": os.defpath}
    peak_kilobytes = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment
    )
    assert int(peak_kilobytes) < 1_000_000
    assert not list(home.iterdir())


@pytest.mark.parametrize("turns", [1, 3])
def test_a_photo_on_its_side_is_counted_and_marked_where_it_lies(bundled, scene, turns):
    upright, turned = (bundled.count(np.rot90(np.array(scene), each)) for each in (0, turns))
    assert turned.count == pytest.approx(upright.count, rel=0.12)
    quarters = [each.map.resampled(2, 2).cells for each in (upright, turned)]
    assert quarters[1] == pytest.approx(np.rot90(quarters[0], turns), abs=8)


@pytest.mark.parametrize("turns", range(4))
def test_the_range_of_fast_holds_whichever_way_up_a_photo_is(scene, turns):
    """It does not always find the way up, and then counts low."""
    estimate = roughcount.load("fast").count(np.rot90(np.array(scene), turns))
    assert estimate.low < 120 < estimate.high


def test_marks_lie_on_heads(shipped):
    drawn = draw_scene(25, seed=3)
    points = shipped.count(drawn.image).points
    assert np.mean(np.linalg.norm(points[:, None] - drawn.heads, axis=2).min(axis=0) < 12) > 0.8


def test_a_few_tiny_people_in_a_large_photo_are_found(shipped):
    drawn = draw_scene(12, seed=4)
    field = np.random.default_rng(0).normal((170, 165, 150), 3, (2700, 3600, 3))
    photo = Image.fromarray(field.astype(np.uint8))
    photo.paste(drawn.image.reduce(2), (2300, 400))
    assert shipped.count(photo).count == pytest.approx(12, abs=4)


@pytest.mark.parametrize("name", ["snow.jpg", "pelicans.jpg"])
def test_snow_and_birds_are_no_crowd(bundled, real_data, name):
    assert bundled.count(real_data / "hard_inputs" / name).count < 5


def test_a_dark_glittering_surface_is_no_crowd(bundled):
    """Drawn in another way than the glitter that it learned from."""
    random, picture = np.random.default_rng(0), Image.new("RGB", (1024, 768), (18, 16, 24))
    pen = ImageDraw.Draw(picture)
    for x, y, radius, light in random.uniform((0, 0, 0.5, 0), (1024, 768, 3, 1), (30_000, 4)):
        colour = 255 * light**3 * random.uniform(0.5, 1, 3)
        pen.circle((x, y), radius, tuple(colour.astype(int)))
    assert bundled.count(picture.filter(ImageFilter.GaussianBlur(1))).count < 3


def test_the_folder_is_small_and_says_what_it_saw(shipped):
    files = list(shipped.folder.path.iterdir())
    # The wheel holds both models, and may have 45 MB.
    both = shipped.folder.path.parent.glob("*/*")
    assert sum(each.stat().st_size for each in both) < 42_000_000
    assert not any(b"site-packages" in each.read_bytes() for each in files)
    assert "ShanghaiTech" in shipped.card.history[-1].notes
    assert shipped.card.saw_points
    assert {"cell_features", "sizes"} < shipped.model.graph.outputs


@pytest.mark.parametrize(
    ("name", "part", "mae"),
    [
        ("bundled", "part_A", 71.2),
        ("bundled", "part_B", 5.4),
        ("fast", "part_A", 62.4),
        ("fast", "part_B", 7.3),
    ],
)
def test_real_crowds_are_counted_as_well_as_was_measured(real_data, tmp_path, name, part, mae):
    """On every twentieth test photo. Processors round eight bits a little differently."""
    convert(real_data / "shanghaitech" / part, tmp_path)
    result = evaluate_photos(read_labels([tmp_path / "test.csv"])[::20], roughcount.load(name))
    assert result.trained_on == 0
    assert result.scores.mae == pytest.approx(mae, rel=0.1)
