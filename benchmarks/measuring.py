"""Running a command while measuring its time and memory. Needs Linux."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

COMMAND = [sys.executable, "-m", "roughcount"]


def hardware() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} x {found[1] if found else 'CPU'}"


def peak_megabytes(process: subprocess.Popen) -> float:
    """Wait for the process to succeed. Its peak starts at its parent's, so keep that small."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss / 1024


def run_measured(command: Sequence[str | Path], quiet: bool = False) -> tuple[float, float]:
    """Wall-clock seconds and peak resident megabytes."""
    started = time.monotonic()
    megabytes = peak_megabytes(
        subprocess.Popen(command, stdout=subprocess.DEVNULL if quiet else None)
    )
    return time.monotonic() - started, megabytes
