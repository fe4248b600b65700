from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from roughcount.counting.graph import open_graph
from roughcount.counting.runtime import Session
from roughcount.inputs.drawn_scene import draw_scene


@pytest.fixture
def watched(bundled):
    """`bundled`, and the number of tiles in each call of its encoder."""
    calls = []

    def noting(encode):
        return lambda tiles: calls.append(len(tiles)) or encode(tiles)

    graph = bundled.model.graph.with_encoder(noting)
    return replace(bundled.model, graph=graph), calls


def test_only_the_tiles_with_small_heads_get_a_second_look(watched):
    model, calls = watched
    photo = Image.new("RGB", (1120, 840), (170, 165, 150))
    photo.paste(draw_scene(25, seed=3).image.resize((280, 210), Image.Resampling.LANCZOS), (0, 35))
    estimate = replace(model, branch=None).count(photo)
    assert calls == [7, 1]
    assert model.count(photo).count == pytest.approx(25, abs=5)
    assert estimate.count == pytest.approx(25, abs=5)
    assert estimate.map.region_counts([(0, 0, 280, 280)]) == pytest.approx([estimate.count], abs=1)


def test_the_encoder_and_the_head_together_are_the_whole_graph(bundled):
    path = bundled.folder.path / "model.onnx"
    pixels = np.array(draw_scene(40).image.resize((560, 280)))
    [whole] = Session(path.read_bytes(), path, "cpu", None).run(["map"], {"pixels": pixels[None]})
    in_parts = open_graph(path)(pixels).map
    assert in_parts.sum() == pytest.approx(whole.sum(), rel=0.03)
    assert np.abs(in_parts.cells - whole[0]).sum() < 0.12 * whole.sum()
