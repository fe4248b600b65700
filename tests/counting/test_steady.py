"""Reuse on a fixed camera."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support.crowds import ground

from roughcount.counting.changes import Signature
from roughcount.counting.model import Model
from roughcount.counting.steady import SteadyCounter
from roughcount.counting.tile_memory import TileMemory
from roughcount.inputs.drawn_scene import draw_scene

ROOM = ground((280, 280))


def at_night(picture, seed, noise=8):
    grain = np.random.default_rng(seed).normal(0, noise, (*picture.size[::-1], 1))
    return Image.fromarray((np.array(picture) * 0.25 + grain).clip(0, 255).astype(np.uint8))


def shaded(picture, box, levels):
    pixels = np.array(picture, int)
    pixels[box[1] : box[3], box[0] : box[2]] += levels
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_no_change_but_a_distant_head_or_a_dim_figure_in_it_is(seed):
    before, after = Signature(at_night(ROOM, seed)), at_night(ROOM, seed + 100)
    x, y = np.random.default_rng(seed).integers(0, 180, 2)
    assert Signature(after).matches(before)
    assert not Signature(shaded(after, (x, y, x + 7, y + 20), 40)).matches(before)
    assert not Signature(shaded(after, (x, y, x + 40, y + 100), -8)).matches(before)


def remembering():
    memory = TileMemory()
    encode = memory.around(lambda tiles: [tile.mean() for tile in tiles])

    def frame(*tiles):
        features = encode([np.array(tile) for tile in tiles])
        memory.end_frame()
        return features

    return memory, frame


def test_only_the_tile_that_changed_is_encoded_and_bare_ground_is_known_again():
    (memory, frame), other = remembering(), ground((280, 280), seed=1)
    empty = frame(ROOM, other)
    visited = frame(shaded(ROOM, (50, 50, 70, 110), -80), other)
    assert visited[0] < empty[0] and visited[1] == empty[1]
    assert (frame(ROOM, other), memory.encoded) == (empty, 3)


def test_an_hour_of_dusk_does_not_drift_or_fill_the_memory():
    memory, frame = remembering()
    for step in range(0, 3600, 20):
        tile = shaded(ROOM, (0, 0, 280, 280), -step // 40)
        assert frame(tile)[0] == pytest.approx(np.mean(tile), abs=4.5)
    assert 5 < memory.encoded < 30
    for seed in range(40):
        frame(ground((280, 280), seed + 1))
    encoded = memory.encoded
    frame(ground((280, 280), 1))
    assert memory.encoded == encoded + 1


def test_an_unchanged_frame_does_not_reach_the_model(ink):
    passes = []

    class Counting(Model):
        def predict(self, *given):
            passes.append(given)
            return super().predict(*given)

    counter = SteadyCounter(Counting(**vars(ink.model)))
    counts = [counter.count(at_night(ROOM, seed, noise=3)).count for seed in range(4)]
    assert (len(passes), len(set(counts))) == (1, 1)
    assert (
        counter.count(shaded(at_night(ROOM, 9, noise=3), (0, 0, 32, 32), 200)).count < counts[0] - 2
    )


def test_bundled_encodes_the_tile_of_a_change_and_the_overview_and_counts_as_afresh():
    model = Model.open("bundled").with_preprocessing(min_pixels=10**5, glance=None, zooms=False)
    scene = draw_scene(12, 0).image.resize((840, 280))
    counter, changed = SteadyCounter(model), scene.copy()
    counter.count(scene)
    ImageDraw.Draw(changed).rectangle((20, 60, 260, 280), "grey")
    before, estimate = counter.tiles.encoded, counter.count(changed)
    assert counter.tiles.encoded - before == 2
    assert estimate.count == pytest.approx(model.count(changed).count, rel=1e-4)


def test_a_camera_on_its_side_is_turned_once_and_counted_as_a_photo_is():
    model, passes = Model.open("fast").with_preprocessing(min_pixels=10**5), []
    scene = draw_scene(40, 0).image.resize((512, 384)).rotate(90, expand=True)
    later = shaded(scene, (0, 0, 30, 30), -90)

    class Graph:
        def many(self, pictures):
            passes.extend(pictures)
            return model.graph.many(pictures)

        def __call__(self, pixels):
            return self.many([pixels])[0]

    counter = SteadyCounter(replace(model, graph=Graph()))
    counter.count(scene)
    passes.clear()
    estimate = counter.count(later)
    assert [each.shape[:2] for each in passes] == [(384, 512)]
    assert estimate.map.cells == pytest.approx(model.count(later).map.cells, abs=1e-4)
