"""What can be checked of the GPU path without a GPU."""

import onnxruntime
import pytest
from support.commands import run
from support.ink import save_squares

import roughcount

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
