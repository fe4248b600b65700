"""ConvMLP's weights in the files of its authors (github.com/SHI-Labs/Convolutional-MLPs)."""

import io
from pathlib import Path

import torch

from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.learning.methods.sr2.convmlp import SIZES, ConvMLP

_BLOCK_PARTS = {
    "first.0": "norm1",
    "first.1": "channel_mlp1.fc1",
    "first.3": "channel_mlp1.fc2",
    "norm": "connect_norm",
    "depthwise": "connect",
    "second.0": "norm2",
    "second.1": "channel_mlp2.fc1",
    "second.3": "channel_mlp2.fc2",
}


def published_name(name: str) -> str:
    """Their convolutions lie in flat lists, and their stages end with the next one's first step."""
    match [int(each) if each.isdigit() else each for each in name.split(".")]:
        case ["tokenizer", int(unit), int(layer), leaf]:
            return f"tokenizer.block.{3 * unit + layer}.{leaf}"
        case ["convolution_stage", block, int(unit), int(layer), leaf]:
            return f"conv_stages.conv_blocks.{block}.{3 * unit + layer}.{leaf}"
        case ["stages", 0, 0, leaf]:
            return f"conv_stages.downsample.{leaf}"
        case ["stages", int(stage), 0, leaf]:
            return f"stages.{stage - 1}.downsample_mlp.downsample.{leaf}"
        case ["stages", stage, int(block), *part, leaf]:
            theirs = _BLOCK_PARTS[".".join(map(str, part))]
            return f"stages.{stage}.blocks.{block - 1}.{theirs}.{leaf}"
    raise ValueError(f"{name} is not a weight of ConvMLP")


def write_checkpoint(encoder: ConvMLP, path: Path) -> None:
    tensors = {published_name(name): each.cpu() for name, each in _weights(encoder).items()}
    # Through Python's own writing, a full disk is an `OSError` that says so.
    torch.save(tensors, saved := io.BytesIO())
    with atomic_file(path) as scratch:
        scratch.write_bytes(saved.getbuffer())


def load_checkpoint(encoder: ConvMLP, backbone: str, path: Path) -> None:
    """The file must hold all of `backbone`, though an ablated `encoder` may use only a part."""
    with path.open("rb") as file:
        try:
            tensors = dict(torch.load(file, "cpu", weights_only=True))
        except Exception as error:  # A file of another kind can fail in any way.
            raise TrainingError(f"{path} is not a PyTorch file of weights.") from error
    with torch.device("meta"):
        expected = _weights(ConvMLP(SIZES[backbone]))
    for name, wanted in expected.items():
        found = tensors.get(published_name(name))
        if not isinstance(found, torch.Tensor) or found.shape != wanted.shape:
            raise TrainingError(
                f"{path} is not a checkpoint of {backbone}: it has no {published_name(name)} of "
                f"shape {list(wanted.shape)}. Name its size with --backbone: {', '.join(SIZES)}."
            )
    encoder.load_state_dict({name: tensors[published_name(name)] for name in expected}, False)


def _weights(encoder: ConvMLP) -> dict[str, torch.Tensor]:
    return {k: v for k, v in encoder.state_dict().items() if not k.startswith("normalise.")}
