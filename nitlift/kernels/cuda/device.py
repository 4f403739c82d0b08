"""Choosing between the CPU and the GPU."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

from nitlift.colour.transfer import pq_decode
from nitlift.errors import Error, InputError, is_out_of_memory
from nitlift.kernels.cuda import runtime
from nitlift.kernels.cuda.checks import KernelFault, note, reason_of, unless_out_of_memory
from nitlift.kernels.cuda.derived import PixelKernel, derived
from nitlift.kernels.cuda.transfers import download, moved, upload

T = TypeVar("T")


def select_device(name: str) -> str:
    """For work that needs torch alone, as training does."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"cannot use the device cuda: PyTorch {torch.__version__} {cause}")
    torch.backends.cudnn.allow_tf32 = False  # its 10-bit mantissa would leave seams beside frames from a CPU
    return "cuda"


def kernel_device(name: str, check: Callable[[], object] = lambda: None) -> str:
    """For work that runs kernels. `check` tries them: if it raises anything, `auto` is the CPU and `cuda` an error."""
    if select_device(name) == "cpu":
        return "cpu"
    try:
        if fault := _start():
            raise KernelFault(fault)
        check()
    except Exception as error:  # of torch, CuPy, NVRTC or the driver
        if name == "cuda":
            kind = Error if is_out_of_memory(error) else InputError
            raise kind(f"cannot use the device cuda: {reason_of(error)}") from error
        note(f"using the CPU, not the GPU: {reason_of(error)}")
        return "cpu"
    return "cuda"


@cache
def _start() -> str:
    """Why no kernel can run in this process; nothing if one has, and a picture has been there and back."""
    try:
        picture = torch.linspace(0, 1, 3 << 16).view(3, 256, 256)
        if not torch.equal(download(upload(picture, "cuda") * 2), picture * 2):
            return "a picture came back from the GPU changed"
        PixelKernel(pq_decode, (torch.Size([3]),)).check(())
    except Exception as error:
        if is_out_of_memory(error):
            raise  # which may pass
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            package = f"cupy-cuda{str(torch.version.cuda).partition('.')[0]}x[ctk]"  # ctk has CUDA's headers
            return f'CuPy is not installed: pip install "{package}"'
        return reason_of(error)
    runtime.started.set()
    return ""


def or_on_cpu(device: str, step: Callable[[str], T]) -> T:
    """`step` is told the device; and then the CPU, if the GPU runs out of memory."""
    if device == "cuda":
        with unless_out_of_memory():
            return step(device)
        note("the GPU ran out of memory, so the CPU computes the frames that do not fit")
    return step("cpu")


def run_on(device: str, operation: Callable[..., T], *pictures: Tensor) -> T:
    return or_on_cpu(device, lambda to: operation(*(moved(picture, to) for picture in pictures)))


def computed_on(device: str, operation: Callable[[Tensor], Tensor], picture: Tensor, top: float = 1.0) -> Tensor:
    """A function of the pixel, for values up to about `top`. The result stays on the GPU, if that had room."""
    return run_on(device, derived(operation, top), picture)
