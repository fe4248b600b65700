"""A frozen encoder that reads each picture once."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch

from roughcount.learning.cache import FeatureCache, lasting_folder

Encode = Callable[[torch.Tensor], torch.Tensor]
"""From pictures (n, height, width, 3; uint8) to one tensor for each."""


def remembering(
    encode: Encode, name: str, weights: Iterable[torch.Tensor], scratch: Path | None = None
) -> Encode:
    """`encode` in half precision, kept in the lasting folder or, without one, in `scratch`.

    `name` and `weights` must settle all that it does.
    """
    folder = lasting_folder() or scratch
    if not folder:
        return lambda pictures: encode(pictures).half()
    cache, encoder = FeatureCache(folder), hashlib.sha256(name.encode())
    for tensor in weights:
        encoder.update(_content(tensor))

    def key_of(picture: torch.Tensor) -> str:
        key = encoder.copy()
        key.update(_content(picture))
        return key.hexdigest()[:32]

    def remembered(pictures: torch.Tensor) -> torch.Tensor:
        keys = [key_of(each) for each in pictures]
        if new := [index for index, key in enumerate(keys) if key not in cache]:
            for index, output in zip(new, encode(pictures[new]).half(), strict=True):
                cache[keys[index]] = {"output": output.cpu().numpy()}
        # torch.stack refuses float16 under bfloat16 autocast.
        outputs = np.stack([cache[key]["output"] for key in keys])
        return torch.from_numpy(outputs).to(pictures.device)

    return remembered


def _content(tensor: torch.Tensor) -> bytes:
    return repr(tensor.shape).encode() + tensor.detach().cpu().numpy().tobytes()
