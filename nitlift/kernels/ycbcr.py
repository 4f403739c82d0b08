"""Y'CbCr planes to and from R'G'B', as `nitlift.colour.ycbcr` defines them."""

import ctypes
from functools import cache

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native


class Planes(ctypes.Structure):
    """Planes of 8- or 16-bit integers, as the kernels take them."""

    _fields_ = (
        ("data", ctypes.c_void_p * 3),
        ("row_stride", ctypes.c_int64 * 3),
        ("sizes", ctypes.c_int64 * 7),
        ("constants", ctypes.c_float * 88),
    )

    def __init__(self, planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat) -> None:
        luma, cb, cr = planes
        if cb.shape != cr.shape or any(p.dtype != luma.dtype or p.stride(1) != 1 for p in planes):
            raise TypeError("planes must be of one type, with contiguous rows")
        super().__init__(
            tuple(plane.data_ptr() for plane in planes),
            tuple(plane.stride(0) for plane in planes),
            (*luma.shape, *cb.shape, luma.element_size(), *layout.subsampling),
            _constants(layout),
        )


@cache
def _constants(layout: YCbCrFormat) -> ctypes.Array[ctypes.c_float]:
    matrices = np.linalg.inv(layout.rgb_to_codes), layout.rgb_to_codes, layout.thresholds
    values = native.constants(layout.siting, layout.zero_codes, 2**layout.bits - 1, *matrices).tolist()
    return (ctypes.c_float * len(values))(*values)


def planes_to_rgb(planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat, step: int = 1) -> Tensor:
    """With a step, only the pixels `[:, ::step, ::step]`."""
    signal = native.empty(3, *(-(-side // step) for side in planes[0].shape))
    native.call("planes_to_rgb", Planes(planes, layout), signal, step)
    return signal


def planes_to_largest(planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat) -> Tensor:
    """The largest of each pixel's R', G' and B'."""
    largest = native.empty(*planes[0].shape)
    native.call("planes_to_largest", Planes(planes, layout), largest)
    return largest


def rgb_to_planes(signal: Tensor, layout: YCbCrFormat) -> tuple[Tensor, Tensor, Tensor]:
    picture = empty_picture(signal.shape[1:], layout)
    native.call("rgb_to_planes", native.dense(signal), Planes(*picture))
    return picture.planes


def empty_picture(size: torch.Size, layout: YCbCrFormat) -> YCbCrPicture:
    """Int16 planes for a kernel to fill."""
    chroma_size = [-(-side // factor) for side, factor in zip(size, layout.subsampling, strict=True)]
    counts = [rows * columns for rows, columns in (size, chroma_size, chroma_size)]
    luma, cb, cr = torch.split(native.empty(-(-sum(counts) // 2)).view(torch.int16)[: sum(counts)], counts)
    return YCbCrPicture((luma.view(size), cb.view(chroma_size), cr.view(chroma_size)), layout)
