"""Loads the compiled kernels for this CPU, and calls them."""

import ctypes
import math
import mmap
import sys
import weakref
from collections import deque
from contextlib import suppress
from functools import cache, lru_cache
from importlib import resources
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nitlift.errors import Error

_INSTRUCTION_SETS = {"AVX512": "avx512", "AVX2": "avx2"}
_HUGE_PAGE_BYTES = 2 << 20
_MAX_SPARE_BYTES = 32 << 20  # UHD planes, or an HD picture

Argument = Tensor | int | ctypes.Structure | ctypes.Array[ctypes.c_int64] | None


def instruction_set() -> str:
    """The build in use. It follows torch's choice, which ATEN_CPU_CAPABILITY can lower."""
    return _INSTRUCTION_SETS.get(torch.backends.cpu.get_cpu_capability(), "portable")


@cache
def _library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(resources.files("nitlift.kernels") / f"libkernels_{name}.so"))
    except OSError as error:
        raise Error(f"the compiled kernels do not load; reinstall nitlift with pip ({error})") from error


def call(name: str, *arguments: Argument) -> None:
    """Run a kernel on as many threads as torch uses. Integers go as int64, all else by address."""
    kernel = getattr(_library(instruction_set()), name)
    kernel(*(ctypes.c_int64(_word(argument)) for argument in arguments), ctypes.c_int(torch.get_num_threads()))


def _word(argument: Argument) -> int:
    if isinstance(argument, Tensor):
        if not (argument.is_cpu and argument.is_contiguous()):
            raise TypeError("kernels take contiguous CPU tensors")
        return argument.data_ptr()
    return (argument or 0) if isinstance(argument, int | None) else ctypes.addressof(argument)


def struct(*members: Argument) -> ctypes.Array[ctypes.c_int64]:
    """A C struct of int64s and pointers. It keeps alive what it points to."""
    array = (ctypes.c_int64 * len(members))(*map(_word, members))
    vars(array)["members"] = members
    return array


def dense(tensor: Tensor) -> Tensor:
    """The tensor as kernels read it: float32 and contiguous."""
    return tensor.detach().float().contiguous()


def empty(*shape: int) -> Tensor:
    """Float32 memory for a kernel to fill.

    Large pictures are mapped apart from the heap, which they would fragment by hundreds of megabytes; and in huge
    pages, since faulting in small ones takes longer than most kernels.
    """
    size_bytes = 4 * math.prod(shape)
    if size_bytes < _HUGE_PAGE_BYTES or sys.platform != "linux":
        return torch.empty(shape, dtype=torch.float32)
    spares = _spares(size_bytes) if size_bytes <= _MAX_SPARE_BYTES else deque(maxlen=0)
    try:
        memory = spares.pop()
    except IndexError:
        memory = mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE)
        with suppress(OSError):  # Linux may have been built without them
            memory.madvise(mmap.MADV_HUGEPAGE)
    lent = memoryview(memory)  # the tensor and its views keep this alive
    weakref.finalize(lent, spares.append, memory)
    return torch.frombuffer(lent, dtype=torch.float32).view(shape)


@lru_cache(maxsize=10)
def _spares(size_bytes: int) -> deque[mmap.mmap]:
    """What one frame has done with, the next can use without the system clearing it again."""
    return deque(maxlen=6)


def constants(*values: Any) -> Tensor:
    """Numbers, tuples and matrices laid end to end, as a C struct of floats."""
    return torch.from_numpy(np.concatenate(values, axis=None, dtype=np.float32))
