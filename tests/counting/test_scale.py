"""A taught model keeps its scale."""

import numpy as np
import pytest
from PIL import Image
from support.commands import json_lines, run
from support.ink import SQUARE, write_ink_model
from support.videos import write_video

import roughcount
from roughcount.counting.card import Card
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.scale import TaughtScale

SIDE = 192


def tile(seed, number=None):
    """Scattered squares, which the ink model counts by their area."""
    random = np.random.default_rng(seed)
    cells = np.full((SIDE // SQUARE) ** 2, 255, np.uint8)
    cells[random.permutation(len(cells))[: number or random.integers(8, 30)]] = 0
    return Image.fromarray(cells.reshape(-1, SIDE // SQUARE)).resize((SIDE, SIDE), 0).convert("RGB")


def joined(rows, columns):
    tiles = [[np.array(tile((row, each), 20)) for each in range(columns)] for row in range(rows)]
    return Image.fromarray(np.vstack([np.hstack(row) for row in tiles]))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = write_ink_model(tmp_path_factory.mktemp("models") / "taught")
    card = Card.model_validate_json((folder / "card.json").read_text())
    changes = {
        "preprocessing": Preprocessing(min_pixels=SIDE**2, max_pixels=SIDE**2, multiple=SQUARE),
        "scale": TaughtScale.of([tile(seed) for seed in range(30)], [(SIDE, SIDE)] * 30),
        "subject": "seals",
    }
    (folder / "card.json").write_text(card.model_copy(update=changes).model_dump_json())
    return roughcount.load(folder)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 2), (1, 3), (5, 4)])
def test_joined_tiles_count_as_their_parts_do(taught, rows, columns):
    estimate = taught.count(picture := joined(rows, columns))
    assert estimate.count == pytest.approx(20 * rows * columns, rel=0.02)
    assert estimate.map.size == picture.size
    assert estimate.points[:, 0].max() > 0.8 * picture.width


@pytest.mark.parametrize("factor", [1.5, 2, 4])
def test_a_larger_copy_counts_as_the_original_does(taught, factor):
    copy = tile(99, 20).resize([round(factor * SIDE)] * 2, Image.Resampling.BICUBIC)
    estimate = taught.count(copy)
    assert estimate.count == pytest.approx(20, rel=0.05)
    assert estimate.map.size == copy.size


def test_the_option_overrules_the_texture(taught):
    assert taught.count(joined(2, 2), scale="fit").count == pytest.approx(20, rel=0.1)
    with pytest.raises(roughcount.RoughcountError, match='"keep" or "fit"'):
        taught.count(tile(0), scale="shrink")


def test_a_picture_that_could_be_either_stops_until_the_option_settles_it(taught, tmp_path):
    ramp = Image.linear_gradient("L").resize((2 * SIDE, 2 * SIDE)).convert("RGB")
    ramp.paste(tile(0, 3).crop((0, 0, 96, 96)))
    ramp.save(tmp_path / "a.png")
    tile(1, 9).save(tmp_path / "b.png")
    command = ["count", tmp_path, "--model", taught.folder.path, "--format"]

    unsure, usual = json_lines(run(*command, "jsonl").stdout)
    assert "--scale keep" in unsure["error"]
    assert (usual["count"], usual["subject"]) == (9, "seals")
    header, kept, _ = run(*command, "csv", "--scale", "keep").stdout.splitlines()
    assert header.endswith(",subject")
    assert kept.endswith(",seals")
    fitted = taught.count(ramp, scale="fit").count
    assert float(kept.split(",")[1]) == pytest.approx(4 * fitted, rel=0.02)


def test_a_video_keeps_the_scale_too(taught, tmp_path):
    write_video(tmp_path / "wide.mp4", [joined(1, 2)] * 3)
    (estimate, *_) = taught.stream(tmp_path / "wide.mp4", scale="keep")
    assert estimate.count == pytest.approx(40, rel=0.1)


def test_the_picture_names_the_subject(taught, ink):
    named, plain = (np.array(each.count(tile(0)).layer((600, 600))) for each in (taught, ink))
    assert named[-1, :, 3].astype(bool).sum() > plain[-1, :, 3].astype(bool).sum()
