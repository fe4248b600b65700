"""What a frozen encoder has computed, on disk so that memory does not grow with the photos."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from roughcount.errors import TrainingError
from roughcount.files import atomic_file

_SPARE_ROOM = 100


class FeatureCache:
    """Named arrays for each key. They appear whole or not at all, so a run can be resumed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, key: str) -> bool:
        return self._file(key).exists()

    def __getitem__(self, key: str) -> dict[str, NDArray[Any]]:
        return load_file(self._file(key))

    def __setitem__(self, key: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        content = save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
        self._folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self._folder).free < _SPARE_ROOM * len(content):
            raise TrainingError(
                f"The disk is too full to encode more photos into {self._folder}. Free some "
                "space and repeat the command."
            )
        with atomic_file(self._file(key)) as scratch:
            scratch.write_bytes(content)

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"


def lasting_folder() -> Path | None:
    """Where the user wants encodings kept from one run to the next."""
    folder = os.environ.get("ROUGHCOUNT_CACHE")
    return Path(folder) if folder else None
