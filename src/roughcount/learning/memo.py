"""A frozen encoder's outputs, kept between runs in the folder that ROUGHCOUNT_CACHE names."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch

from roughcount.files import atomic_file

Encode = Callable[[torch.Tensor], torch.Tensor]
"""From pictures (n, height, width, 3; uint8) to one tensor for each."""


def remembering(encode: Encode, name: str, weights: Iterable[torch.Tensor]) -> Encode:
    """`encode` in half precision. `name` and `weights` must settle all that it does."""
    folder = os.environ.get("ROUGHCOUNT_CACHE")
    if not folder:
        return lambda pictures: encode(pictures).half()
    encoder = hashlib.sha256(name.encode())
    for tensor in weights:
        encoder.update(_content(tensor))

    def file_of(picture: torch.Tensor) -> Path:
        key = encoder.copy()
        key.update(_content(picture))
        return Path(folder) / f"{key.hexdigest()[:32]}.npy"

    def remembered(pictures: torch.Tensor) -> torch.Tensor:
        files = [file_of(each) for each in pictures]
        if new := [index for index, file in enumerate(files) if not file.exists()]:
            for index, output in zip(new, encode(pictures[new]).half().cpu(), strict=True):
                with atomic_file(files[index]) as scratch:
                    np.save(scratch, output.numpy())
        return torch.from_numpy(np.stack([np.load(file) for file in files])).to(pictures.device)

    return remembered


def _content(tensor: torch.Tensor) -> bytes:
    return repr(tensor.shape).encode() + tensor.detach().cpu().numpy().tobytes()
