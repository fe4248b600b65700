"""Letting a training process keep the memory that it frees."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_LARGEST_REUSED = 256 * 2**20
_MOST_IDLE = 1024 * 2**20


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and a step spends a fifth on page faults.

    This changes the whole process, so the command calls it and the library does not.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_IDLE)
