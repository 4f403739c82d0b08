"""Frames to the GPU and back, through pinned memory. Each direction has a stream, so copies overlap with kernels."""

from functools import cache

import torch
from torch import Tensor

from nitlift.kernels.cuda.checks import unless_out_of_memory


@cache
def _stream(direction: str) -> torch.cuda.Stream:
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]


def _pinned_like(picture: Tensor) -> Tensor:
    return torch.empty(picture.shape, dtype=picture.dtype, pin_memory=True)  # torch keeps these for reuse


def upload(picture: Tensor, device: str) -> Tensor:
    """The picture on that device, without waiting for the copy; or where it was, if the GPU has no room for it."""
    if device == "cpu" or not picture.is_cpu:
        return picture
    computing, copying = torch.cuda.current_stream(), _stream("up")
    with unless_out_of_memory(), torch.cuda.stream(copying):
        picture = _pinned_like(picture).copy_(picture).to(device, non_blocking=True)
        picture.record_stream(computing)
        computing.wait_stream(copying)
    return picture


def moved(picture: Tensor, device: str) -> Tensor:
    """The picture on that device, or else the error of running out of memory."""
    return download(picture) if device == "cpu" else upload(picture, device).to(device)


def download(picture: Tensor) -> Tensor:
    """The picture on the CPU. Only the calling thread waits, so a writer's can while the next frame is computed."""
    if picture.is_cpu:
        return picture
    copying = _stream("down")
    copying.wait_stream(torch.cuda.current_stream())
    with unless_out_of_memory(), torch.cuda.stream(copying):
        on_cpu = _pinned_like(picture).copy_(picture, non_blocking=True)
        copying.synchronize()
        return on_cpu
    return picture.cpu()  # without pinned memory, which runs out long before the rest
