"""A pretrained start for ConvMLP: its authors' files, and distillation."""

import pytest
import torch
from support.discs import disc_table
from support.learners import start_learner
from typer.testing import CliRunner

import roughcount
from roughcount.cli.main import app
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning import encoders
from roughcount.learning.methods.sr2 import convmlp, distillation
from roughcount.learning.methods.sr2.checkpoints import load_checkpoint, write_checkpoint

TINY = convmlp.Size(16, 1, (1, 1, 1), (16, 32, 32), 2)
# Read from the module definitions in the authors' source, for ConvMLP-S.
PUBLISHED = {
    "tokenizer.block.0.weight": (32, 3, 3, 3),
    "tokenizer.block.6.weight": (64, 32, 3, 3),
    "tokenizer.block.7.running_var": (64,),
    "conv_stages.conv_blocks.1.3.weight": (128, 128, 3, 3),
    "conv_stages.conv_blocks.1.7.bias": (64,),
    "conv_stages.downsample.weight": (128, 64, 3, 3),
    "stages.0.blocks.1.norm1.weight": (128,),
    "stages.0.downsample_mlp.downsample.weight": (256, 128, 3, 3),
    "stages.1.blocks.3.channel_mlp1.fc1.weight": (512, 256),
    "stages.1.blocks.3.connect.weight": (256, 1, 3, 3),
    "stages.1.downsample_mlp.downsample.bias": (512,),
    "stages.2.blocks.0.connect_norm.bias": (512,),
    "stages.2.blocks.1.channel_mlp2.fc2.weight": (512, 1024),
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    encoder = convmlp.ConvMLP(convmlp.SIZES["convmlp_s"])
    write_checkpoint(encoder, path := tmp_path_factory.mktemp("convmlp") / "s.pth")
    return encoder, path


def test_a_checkpoint_has_the_authors_names_and_shapes(small):
    tensors = torch.load(small[1])
    assert {name: tensors[name].shape for name in PUBLISHED} == PUBLISHED


@pytest.mark.parametrize("ablation", [{}, {"convolution_stage": False}, {"mlp_stages": 4}])
def test_a_file_with_a_classifier_loads_into_any_ablation(small, tmp_path, ablation):
    torch.save(torch.load(small[1]) | {"head.weight": torch.ones(1000, 512)}, tmp_path / "a.pth")
    encoder = convmlp.ConvMLP(convmlp.SIZES["convmlp_s"], **ablation)
    load_checkpoint(encoder, "convmlp_s", tmp_path / "a.pth")
    loaded, saved = encoder.state_dict(), small[0].state_dict()
    assert all(torch.equal(loaded[name], saved[name]) for name in loaded.keys() & saved.keys())


def test_a_wrong_file_is_named(small, tmp_path):
    with pytest.raises(roughcount.TrainingError, match="not a checkpoint of convmlp_m"):
        load_checkpoint(small[0], "convmlp_m", small[1])
    (tmp_path / "page.pth").write_text("<html>Not found</html>")
    with pytest.raises(roughcount.TrainingError, match="not a PyTorch file"):
        load_checkpoint(small[0], "convmlp_s", tmp_path / "page.pth")


def test_distil_writes_a_start_that_sr2_uses(tmp_path, monkeypatch):
    create = encoders._create
    monkeypatch.setattr(encoders, "_create", lambda name, pretrained, **k: create(name, False, **k))
    monkeypatch.setitem(convmlp.SIZES, "tiny", TINY)
    view = Preprocessing(min_pixels=1, max_pixels=10**4, multiple=96, tiled=True)
    monkeypatch.setattr(distillation, "_VIEW", view)
    table, file = disc_table(tmp_path / "photos", 16, tile=12), tmp_path / "tiny.pth"
    command = ["distil", str(table.parent), "--output", str(file), "--epochs", "30"]
    command += ["--backbone", "tiny", "--teacher", "test_convnext"]

    result = CliRunner().invoke(app, command, catch_exceptions=False)
    # A student that has learned nothing explains less than none of it.
    assert int(result.stdout.split("explains ")[1].split("%")[0]) > 3
    assert "exists" in str(CliRunner().invoke(app, command).exception)

    settings = {"backbone": "tiny", "checkpoint": str(file), "tile": 96}
    encoder = start_learner("sr2", table, tmp_path, settings).train().network.encoder
    first, norm, _ = encoder.tokenizer[0]
    assert torch.equal(first.weight, torch.load(file)["tokenizer.block.0.weight"])
    assert not first.weight.requires_grad and not norm.training
