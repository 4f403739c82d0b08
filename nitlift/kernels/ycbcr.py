"""Y'CbCr planes to and from R'G'B', as `nitlift.colour.ycbcr` defines them."""

import ctypes

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import Matrix
from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.kernels import native


class _Planes(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p * 3),
        ("row_stride", ctypes.c_int64 * 3),
        ("sizes", ctypes.c_int64 * 7),
        ("constants", ctypes.c_float * 15),
    )


def _describe(planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat, matrix: Matrix) -> _Planes:
    luma, cb, cr = planes
    if cb.shape != cr.shape or any(p.dtype != luma.dtype or p.stride(1) != 1 for p in planes):
        raise TypeError("planes must be of one type, with contiguous rows")
    return _Planes(
        tuple(plane.data_ptr() for plane in planes),
        tuple(plane.stride(0) for plane in planes),
        (*luma.shape, *cb.shape, luma.element_size(), *layout.subsampling),
        (*layout.siting, *layout.zero_codes, 2**layout.bits - 1, *matrix.flat),
    )


def planes_to_rgb(planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat) -> Tensor:
    """The planes are of 8- or 16-bit integers."""
    signal = native.empty(3, *planes[0].shape)
    native.call("planes_to_rgb", _describe(planes, layout, np.linalg.inv(layout.rgb_to_codes)), signal)
    return signal


def rgb_to_planes(signal: Tensor, layout: YCbCrFormat) -> tuple[Tensor, Tensor, Tensor]:
    size = signal.shape[1:]
    chroma_size = [-(-side // factor) for side, factor in zip(size, layout.subsampling, strict=True)]
    luma, cb, cr = (torch.empty(shape, dtype=torch.int16) for shape in (size, chroma_size, chroma_size))
    native.call("rgb_to_planes", native.dense(signal), _describe((luma, cb, cr), layout, layout.rgb_to_codes))
    return luma, cb, cr
