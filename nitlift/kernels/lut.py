"""3D LUTs, as `nitlift.colour.lut` defines them."""

from torch import Tensor
from torch.nn import functional

from nitlift.colour import lut
from nitlift.kernels import native


def apply_lut(table: Tensor, codes: Tensor) -> Tensor:
    if not codes.is_cpu:
        return lut.apply_lut(table, codes)
    nits = native.empty(*codes.shape)
    padded = native.dense(functional.pad(table, (0, 1)))
    native.call("apply_lut", native.dense(codes), padded, len(table), nits, nits.numel() // 3)
    return nits
