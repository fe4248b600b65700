"""Running a model's graph on ONNX Runtime. No other module of `counting` imports the runtime."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roughcount.errors import ModelError, RoughcountError

# The runtime reports usage to its makers unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_FATAL_ONLY = 4
_RELEASING = onnxruntime.RunOptions()
_RELEASING.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


class Session:
    """A graph, or a part of one, loaded on a device. Errors name the `path` that it came from."""

    def __init__(self, content: bytes, path: Path, device: str, threads: int | None) -> None:
        self._path = path
        self._session = _open(content, path, device, _options(threads))
        self.inputs = tuple(each.name for each in self._session.get_inputs())
        self.outputs = frozenset(each.name for each in self._session.get_outputs())
        self.takes_batches = self._session.get_inputs()[0].shape[:1] != [1]

    def run(
        self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]], release: bool = False
    ) -> list[NDArray[np.float32]]:
        """With `release`, the runtime then gives its working memory back."""
        try:
            return list(self._session.run(outputs, inputs, _RELEASING if release else None))
        except Exception as error:  # The runtime's errors share no narrower base class.
            raise ModelError(f"{self._path} failed to run: {error}") from error


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _options(threads: int | None) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    if threads:
        options.intra_op_num_threads = threads
    # Left alone, the runtime starts a thread for each core, even for cores that it may not use.
    elif cores() != os.cpu_count():
        options.intra_op_num_threads = cores()
    # A plan per input size would grow without end over photos of many sizes.
    options.enable_mem_pattern = False
    # Idle workers that spin take the cores from the other photos and tiles that are under way.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _open(
    content: bytes, path: Path, device: str, options: onnxruntime.SessionOptions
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
            content, options, providers=[provider], enable_fallback=False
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
