"""When freed memory goes back to the system."""

import ctypes
import platform
from functools import cache

# glibc keeps freed frames in each thread's arena, which adds up to several hundred megabytes at 1080p.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_MMAP_THRESHOLD_BYTES = 32 << 20


def release_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def keep_freed_memory() -> None:
    """Until `release_freed_memory`. Otherwise glibc may return a buffer, and fault it in again, for every frame."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_THRESHOLD_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 4 * _MAX_MMAP_THRESHOLD_BYTES)


@cache
def expect_temporaries(size_bytes: int) -> None:
    """Once glibc has freed a block of this size, it keeps twice as much, and does not fault it in for each frame."""
    bytes(size_bytes)
