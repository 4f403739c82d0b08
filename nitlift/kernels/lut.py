"""3D LUTs, as `nitlift.colour.lut` defines them."""

import ctypes

from torch import Tensor
from torch.nn import functional

from nitlift.kernels import native
from nitlift.kernels.cuda import lut as cuda_lut


class Lut(ctypes.Structure):
    """A table as the CPU kernels take it."""

    _fields_ = (("table", ctypes.c_void_p), ("size", ctypes.c_int64))

    def __init__(self, table: Tensor) -> None:
        self._padded = native.dense(functional.pad(table, (0, 1)))
        super().__init__(self._padded.data_ptr(), len(table))


def interpolate(table: Tensor, signal: Tensor, out: Tensor | None = None) -> Tensor:
    """On the CPU. `out` may be `signal`."""
    out = native.empty(*signal.shape) if out is None else out
    native.call("interpolate_lut", native.dense(signal), Lut(table), out, out.numel() // 3)
    return out


def apply_lut(table: Tensor, codes: Tensor) -> Tensor:
    if not codes.is_cpu:
        return cuda_lut.apply_lut(table, codes)
    nits = native.empty(*codes.shape)
    native.call("apply_lut", native.dense(codes), Lut(table), nits, nits.numel() // 3)
    return nits
