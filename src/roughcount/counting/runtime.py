"""Running a model's graph on ONNX Runtime. No other module imports the runtime."""

import os
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.preprocessing import Pixels
from roughcount.errors import ModelError

# The runtime reports usage to its makers unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

INPUT = "pixels"
OUTPUTS = ("map", "features")

_FATAL_ONLY = 4
# After a pass this large the runtime gives its working memory back, since the photo behind it may
# be decoded again, at full size, to zoom in.
_LARGE_PIXELS = 1_200_000
_RELEASING = onnxruntime.RunOptions()
_RELEASING.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


class Graph:
    """Maps pixels (1, height, width, 3; uint8; RGB) to a count map and a feature vector."""

    def __init__(self, path: Path) -> None:
        self._path = path
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        # Left alone, the runtime starts a thread for each core, even for cores that it may not use.
        if sys.platform == "linux" and (usable := len(os.sched_getaffinity(0))) != os.cpu_count():
            options.intra_op_num_threads = usable
        # A plan per input size would grow without end over photos of many sizes.
        options.enable_mem_pattern = False
        # Idle workers that spin take the core that is decoding the next photo.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # The runtime's errors share no narrower base class.
            raise ModelError(f"{path} cannot be loaded: {error}") from error

    def __call__(self, pixels: Pixels) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The cells (rows, columns) and features (length,) of one (height, width, 3) picture."""
        options = _RELEASING if pixels.size > 3 * _LARGE_PIXELS else None
        try:
            cells, features = self._session.run(
                OUTPUTS, {INPUT: np.ascontiguousarray(pixels[None])}, options
            )
        except Exception as error:
            raise ModelError(f"{self._path} failed to run: {error}") from error
        return cells[0], features[0]
