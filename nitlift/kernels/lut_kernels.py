"""3D LUTs, as `nitlift.colour.lut` defines them."""

from functools import lru_cache

from torch import Tensor
from torch.nn import functional

from nitlift.kernels import native
from nitlift.kernels.cuda import cuda_lut
from nitlift.kernels.transfer_kernels import signed_bt1886


@lru_cache(maxsize=2)  # most frames have the table of the one before
def lut_struct(table: Tensor) -> native.Argument:
    """A table as the CPU kernels take it. The table must not change afterwards."""
    return native.struct(native.dense(functional.pad(table, (0, 1))), len(table))


def interpolate(lut: native.Argument, signal: Tensor, out: Tensor | None = None) -> Tensor:
    """On the CPU, by a `lut_struct`. `out` may be `signal`."""
    out = native.empty(*signal.shape) if out is None else out
    native.call("interpolate_lut", native.dense(signal), lut, out, out.numel() // 3)
    return out


def apply_lut(table: Tensor, codes: Tensor) -> Tensor:
    if not codes.is_cpu:
        return cuda_lut.apply_lut(table, codes)
    return signed_bt1886(interpolate(lut_struct(table), codes).clamp_min_(0))
