"""What can be checked of the GPU path without a GPU."""

import numpy as np
import onnx
import onnxruntime
import pytest
from support.commands import run
from support.ink import save_squares

import roughcount
from roughcount.counting.dequantising import to_float
from roughcount.counting.graph import open_graph
from roughcount.inputs.drawn_scene import draw_scene

HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()


@pytest.mark.skipif(HAS_CUDA, reason="CUDA may work here")
def test_asking_for_a_missing_gpu_is_an_error(ink_model, tmp_path):
    photo = save_squares(tmp_path / "a.png", 3)
    result = run("count", photo, "--model", ink_model, "--device", "cuda")
    assert (result.returncode, result.stdout) == (2, "")
    assert "onnxruntime-gpu" in result.stderr


@pytest.mark.skipif(HAS_CUDA, reason="CUDA may work here")
def test_a_runtime_that_falls_back_to_the_cpu_is_an_error(ink_model, monkeypatch):
    """Told of a provider that it cannot start, the real runtime goes on with the CPU."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.warns(UserWarning), pytest.raises(roughcount.RoughcountError, match="not start"):
        roughcount.load(ink_model, device="cuda")


def test_batches_give_each_photo_its_own_count(ink_model, tmp_path, monkeypatch):
    for number in range(1, 30):
        save_squares(tmp_path / f"{number}.png", number, (320, 192) if number % 7 else (96, 160))
    (tmp_path / "4.png").write_text("damaged")
    counter, sizes = roughcount.load(ink_model), []
    counter.model.graph.batch_pixels = 3 * 320 * 192
    real = counter.model.graph._run
    monkeypatch.setattr(
        counter.model.graph, "_run", lambda batch: sizes.append(len(batch)) or real(batch)
    )

    counts = [each.to_dict().get("count") for each in counter.stream(tmp_path)]
    assert counts == [None if number == 4 else number for number in range(1, 30)]
    assert max(sizes) == 3


def test_a_gpu_is_given_a_float_graph_that_counts_as_the_eight_bit_one_does(bundled, tmp_path):
    graph = onnx.load(bundled.folder.path / "model.onnx")
    to_float(graph)
    assert not {node.op_type for node in graph.graph.node} & {
        "MatMulInteger",
        "DynamicQuantizeLinear",
    }
    onnx.save(graph, tmp_path / "float.onnx")
    pixels = np.array(draw_scene(40).image.resize((560, 280)))
    exact, quick = (
        x(pixels).map for x in (open_graph(tmp_path / "float.onnx"), bundled.model.graph)
    )
    assert quick.sum() > 20
    assert np.abs(exact.cells - quick.cells).sum() < 0.1 * quick.sum()
    assert exact.sum() == pytest.approx(quick.sum(), rel=0.02)
