"""Handing freed memory back to the system."""

import ctypes
import platform

# glibc keeps freed frames in each thread's arena, which adds up to several hundred megabytes at 1080p.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
