"""Running a model's graph on ONNX Runtime. No other module of `counting` imports the runtime."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.preprocessing import Pixels
from roughcount.counting.views import Reading
from roughcount.errors import ModelError, RoughcountError

# The runtime reports usage to its makers unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

INPUT = "pixels"
MAP, FEATURES, CELL_FEATURES, SIZES = OUTPUTS = ("map", "features", "cell_features", "sizes")

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_GPU_BATCH_PIXELS = 6_400_000
_FATAL_ONLY = 4
# After a pass this large the runtime gives its working memory back, since the photo behind it may
# be decoded again, at full size, to zoom in.
_LARGE_PIXELS = 1_200_000
_RELEASING = onnxruntime.RunOptions()
_RELEASING.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


class Graph:
    """Maps a picture (height, width, 3; uint8; RGB) to a count map and a feature vector."""

    def __init__(self, path: Path, device: str = "cpu", threads: int | None = None) -> None:
        self._path = path
        self._session = _open(path, device, _options(threads))
        self.outputs = frozenset(each.name for each in self._session.get_outputs())
        self._read = [MAP, FEATURES, *self.outputs & {SIZES}]
        takes_batches = self._session.get_inputs()[0].shape[0] != 1
        self.batch_pixels = _GPU_BATCH_PIXELS if device == "cuda" and takes_batches else 0
        """How many pixels to run at once. A CPU is fastest on one picture at a time."""

    def __call__(self, pixels: Pixels) -> Reading:
        return self.many([pixels])[0]

    def cell_features(self, pixels: Pixels) -> tuple[Reading, NDArray[np.float32]]:
        """The reading, and what each cell looks like (rows, columns, length)."""
        features, *read = (
            each[0] for each in self._outputs([CELL_FEATURES, *self._read], [pixels])
        )
        return Reading(*read), features

    def many(self, pictures: Sequence[Pixels]) -> list[Reading]:
        """The reading of each picture. Neighbours of one shape may run as one batch."""
        readings: list[Reading] = []
        for (height, width, _), neighbours in groupby(pictures, np.shape):
            alike, batch = list(neighbours), max(1, self.batch_pixels // (height * width))
            for start in range(0, len(alike), batch):
                readings += self._run(alike[start : start + batch])
        return readings

    def _run(self, pictures: Sequence[Pixels]) -> list[Reading]:
        return list(map(Reading, *self._outputs(self._read, pictures)))

    def _outputs(self, names: list[str], pictures: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        options = _RELEASING if pictures[0].size > 3 * _LARGE_PIXELS else None
        try:
            return list(self._session.run(names, {INPUT: np.stack(pictures)}, options))
        except Exception as error:  # The runtime's errors share no narrower base class.
            raise ModelError(f"{self._path} failed to run: {error}") from error


def _options(threads: int | None) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    if threads:
        options.intra_op_num_threads = threads
    # Left alone, the runtime starts a thread for each core, even for cores that it may not use.
    elif sys.platform == "linux" and (usable := len(os.sched_getaffinity(0))) != os.cpu_count():
        options.intra_op_num_threads = usable
    # A plan per input size would grow without end over photos of many sizes.
    options.enable_mem_pattern = False
    # Idle workers that spin take the core that is decoding the next photo.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _open(
    path: Path, device: str, options: onnxruntime.SessionOptions
) -> onnxruntime.InferenceSession:
    if device not in _PROVIDERS:
        raise RoughcountError(f"There is no device {device!r}. Choose from: cpu, cuda.")
    provider = _PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise RoughcountError(
            "This ONNX Runtime cannot use CUDA. To replace it with one that can, run: "
            'pip uninstall onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    if device == "cuda":
        with redirect_stdout(sys.stderr):  # It prints the libraries that it cannot find.
            onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(
            path.read_bytes(), options, providers=[provider], enable_fallback=False
        )
    except Exception as error:
        raise ModelError(f"{path} cannot be loaded on the device {device}: {error}") from error
    # When CUDA's libraries are missing, the runtime only logs it, and goes on with the CPU.
    if provider not in session.get_providers():
        raise RoughcountError(
            "ONNX Runtime could not start CUDA. It needs an NVIDIA GPU with its driver, and "
            'the libraries from: pip install "onnxruntime-gpu[cuda,cudnn]"'
        )
    return session
