"""What a frozen network has computed, on disk so that memory does not grow with the photos."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch

from roughcount.errors import TrainingError
from roughcount.files import atomic_file

Encode = Callable[[torch.Tensor], torch.Tensor]
"""From pictures (n, height, width, 3; uint8) to one tensor for each."""

_SPARE_ROOM = 100


class FeatureCache:
    """Tensors by name. Each appears whole or not at all, so an interrupted run can go on."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def __getitem__(self, key: str) -> torch.Tensor:
        return torch.from_numpy(np.load(self._file(key)))

    def __setitem__(self, key: str, features: torch.Tensor) -> None:
        if shutil.disk_usage(self._folder).free < _SPARE_ROOM * features.nbytes:
            raise TrainingError(
                f"The disk is too full to encode more photos into {self._folder}. Free some "
                "space and repeat the command."
            )
        with atomic_file(self._file(key)) as scratch:
            np.save(scratch, features.cpu().numpy())

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.npy"


def remembering(encode: Encode, name: str, weights: Iterable[torch.Tensor]) -> Encode:
    """`encode` in half precision, kept between runs in the folder that ROUGHCOUNT_CACHE names.

    `name` and `weights` must settle all that it does.
    """
    folder = os.environ.get("ROUGHCOUNT_CACHE")
    if not folder:
        return lambda pictures: encode(pictures).half()
    cache, encoder = FeatureCache(Path(folder)), hashlib.sha256(name.encode())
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
                cache[keys[index]] = output
        # torch.stack refuses float16 under bfloat16 autocast.
        return torch.from_numpy(np.stack([cache[key].numpy() for key in keys])).to(pictures.device)

    return remembered


def _content(tensor: torch.Tensor) -> bytes:
    return repr(tensor.shape).encode() + tensor.detach().cpu().numpy().tobytes()
