"""Debanding: turns the one-code steps of a gradient back into a slope.

Along rows and then along columns, Y'CbCr is averaged over doubling distances wherever the neighbours are within
about a code. The result moves by half a code at most, so stays a value that the source could have been rounded
from. It goes by the picture and not by the file's depth, since 8-bit masters often arrive in deeper files.
"""

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA, transform
from nitlift.colour.ycbcr import ycbcr_matrix
from nitlift.kernels import native
from nitlift.kernels.cuda import deband as gpu_kernel
from nitlift.kernels.cuda import runtime
from nitlift.kernels.cuda.checks import probe, require_agreement
from nitlift.kernels.cuda.derived import device_function

_TO_YCBCR = ycbcr_matrix(BT709_LUMA)
_TO_RGB = np.linalg.inv(_TO_YCBCR)
_DISTANCES = (1, 2, 4, 8, 16)
_TEXTURE_REACH = 4
_STEP_LIMITS = (1.35 / 255, 2 / 255)  # a step is banding up to the first, and an edge from the second
_TEXTURE_LIMITS = (2.5 / 255, 4.5 / 255)  # likewise for how far luma goes back and forth nearby
_MAX_CHANGE = 0.5 / 219
DEBAND_CONSTANTS = native.constants(_TO_YCBCR, _TO_RGB, _STEP_LIMITS, _TEXTURE_LIMITS, _MAX_CHANGE)
"""For the CPU kernels."""


def deband(codes: Tensor) -> Tensor:
    """(3, height, width) SDR codes, clipped to 0..1 and debanded."""
    if not codes.is_cpu:
        return _on_gpu(codes) if codes.is_cuda and runtime.started.is_set() else deband_definition(codes)
    out = native.empty(*codes.shape)
    native.call("deband", native.dense(codes), out, *codes.shape[1:], DEBAND_CONSTANTS)
    return out


def _on_gpu(codes: Tensor) -> Tensor:
    planes = {_to_ycbcr: [3], _averaged: [3, 3, 3], _restrained: [3, 3, 2 * _TEXTURE_REACH + 1], _to_codes: [3]}
    steps = "".join(device_function(step, *counts) for step, counts in planes.items())
    return gpu_kernel.deband(codes, steps, _DISTANCES[-1], _TEXTURE_REACH)


def check_gpu_kernel() -> None:
    """On faint grain with a few specks, over more than one block of threads each way."""
    for size in ((11, 230), (230, 11)):
        codes = 0.5 + probe(3, *size) / 150 + (probe(*size, seed=1) > 0.99)
        require_agreement("debanding", deband(codes), deband_definition(codes), 1e-5)


def deband_definition(codes: Tensor) -> Tensor:
    return _to_codes(_along_rows(_along_rows(_to_ycbcr(codes)).mT).mT)


def _to_ycbcr(codes: Tensor) -> Tensor:
    return transform(_TO_YCBCR, codes.clamp(0, 1))


def _to_codes(ycbcr: Tensor) -> Tensor:
    return transform(_TO_RGB, ycbcr).clamp(0, 1)


def _along_rows(ycbcr: Tensor) -> Tensor:
    smooth = ycbcr
    for distance in _DISTANCES:
        smooth = _averaged(smooth, _shifted(smooth, -distance), _shifted(smooth, distance))
    luma = torch.stack([_shifted(ycbcr[0], offset) for offset in range(-_TEXTURE_REACH, _TEXTURE_REACH + 1)])
    return _restrained(ycbcr, smooth, luma)


def _averaged(ycbcr: Tensor, before: Tensor, after: Tensor) -> Tensor:
    before, after = before - ycbcr, after - ycbcr
    step = torch.maximum(before.abs(), after.abs()).amax(0)
    return ycbcr + (before + after) / 4 * _fade_out(step, _STEP_LIMITS)


def _restrained(ycbcr: Tensor, smooth: Tensor, luma: Tensor) -> Tensor:
    """`luma` has a plane for each pixel within reach."""
    texture = (luma[1:] - luma[:-1]).abs().sum(0) - (luma[-1] - luma[0]).abs()  # zero on any slope
    return ycbcr + (smooth - ycbcr).clamp(-_MAX_CHANGE, _MAX_CHANGE) * _fade_out(texture, _TEXTURE_LIMITS)


def _shifted(rows: Tensor, offset: int) -> Tensor:
    """Each pixel's neighbour. Rows are mirrored through their end pixels, so that a slope carries on."""
    last = rows.shape[-1] - 1
    index = torch.arange(last + 1, device=rows.device) + offset
    nearest = index.clamp(0, last)
    return 2 * rows[..., nearest] - rows[..., (2 * nearest - index).clamp(0, last)]


def _fade_out(value: Tensor, limits: tuple[float, float]) -> Tensor:
    return ((limits[1] - value) / (limits[1] - limits[0])).clamp(0, 1)
