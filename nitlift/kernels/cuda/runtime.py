"""Compiles CUDA kernels, and launches them on torch's tensors."""

from functools import cache
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from torch import Tensor

started = Event()
"""Set once this process has seen a kernel work. The trainer never tries, and so needs no CuPy."""

KernelArgument = Tensor | int | float


@cache
def source_of(*files: str, **constants: int) -> str:
    """Files of this folder, one after another, below the constants that they are written in terms of."""
    declarations = (f"constexpr int {name} = {value:d};" for name, value in constants.items())
    return "\n".join([*declarations, *(Path(__file__).with_name(name).read_text("utf-8") for name in files)])


@cache
def _compiled(source: str, name: str) -> Any:
    import cupy

    return cupy.RawKernel(source, name)  # CuPy keeps the machine code on disk


def launch(source: str, name: str, blocks: tuple[int, ...], threads: int, *arguments: KernelArgument) -> None:
    """Queue a kernel behind torch's work. Tensors go as `float*`, and numbers as `int` and `float`."""
    import cupy

    with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
        _compiled(source, name)(blocks, (threads,), tuple(map(_to_c, arguments)))


def _to_c(argument: KernelArgument) -> np.generic:
    if not isinstance(argument, Tensor):
        return np.int32(argument) if isinstance(argument, int) else np.float32(argument)
    if not (argument.is_cuda and argument.dtype == torch.float32 and argument.numel() < 2**31):
        raise TypeError("kernels take float32 tensors on the GPU, with fewer elements than an int can count")
    return np.uint64(argument.data_ptr())


def blocks_for(count: int, in_a_block: int) -> int:
    return -(-count // in_a_block)
