"""Y'CbCr planes to and from R'G'B', as `nitlift.colour.ycbcr` defines them."""

import ctypes
from collections.abc import Sequence
from functools import cache
from math import inf

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native

_ANY_LAYOUT = YCbCrFormat(BT709_LUMA, 8, full_range=True)


class Planes(ctypes.Structure):
    """The kernels' `Picture`: Y'CbCr as 8- or 16-bit integers or R'G'B' as floats."""

    _fields_ = (
        ("data", ctypes.c_void_p * 3),
        ("row_stride", ctypes.c_int64 * 3),
        ("sizes", ctypes.c_int64 * 7),
        ("signal_limits", ctypes.c_float * 2),
        ("constants", ctypes.c_float * 88),
    )

    def __init__(
        self, planes: Sequence[Tensor], layout: YCbCrFormat, limits: tuple[float, float] = (-inf, inf)
    ) -> None:
        luma, cb, cr = self._kept_alive = planes
        if cb.shape != cr.shape or any(p.dtype != luma.dtype or not p[0].is_contiguous() for p in planes):
            raise TypeError("planes must be of one type, with contiguous rows")
        super().__init__(
            tuple(plane.data_ptr() for plane in planes),
            tuple(plane.stride(0) for plane in planes),
            (*luma.shape, *cb.shape, luma.element_size(), *layout.subsampling),
            limits,
            _constants(layout),
        )

    @classmethod
    def of_codes(cls, picture: Tensor | YCbCrPicture) -> "Planes":
        """Rec.709 planes are read as SDR codes."""
        if isinstance(picture, Tensor):
            return cls(native.dense(picture).unbind(), _ANY_LAYOUT)
        return cls(*picture, limits=(0, MAX_CODE))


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
    native.call("rgb_to_planes", Planes.of_codes(signal), Planes(*picture))
    return picture.planes


def empty_picture(size: torch.Size, layout: YCbCrFormat) -> YCbCrPicture:
    """Int16 planes for a kernel to fill."""
    chroma_size = [-(-side // factor) for side, factor in zip(size, layout.subsampling, strict=True)]
    counts = [rows * columns for rows, columns in (size, chroma_size, chroma_size)]
    luma, cb, cr = torch.split(native.empty(-(-sum(counts) // 2)).view(torch.int16)[: sum(counts)], counts)
    return YCbCrPicture((luma.view(size), cb.view(chroma_size), cr.view(chroma_size)), layout)
