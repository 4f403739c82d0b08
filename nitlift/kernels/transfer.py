"""PQ and BT.1886, as `nitlift.colour.transfer` defines them."""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.colour import transfer
from nitlift.kernels import native
from nitlift.kernels.cuda.derived import derived


def pq_encode(nits: Tensor) -> Tensor:
    return _each_value("encode_pq", nits) if nits.is_cpu else derived(transfer.pq_encode, 1000)(nits)


def pq_decode(pq_code: Tensor) -> Tensor:
    return _each_value("decode_pq", pq_code) if pq_code.is_cpu else derived(transfer.pq_decode)(pq_code)


def signed_bt1886(codes: Tensor) -> Tensor:
    """Linear light, mirrored about zero. On the CPU."""
    return _each_value("decode_bt1886", codes)


def peak_and_mean_nits(pq_plane: Tensor) -> tuple[float, float]:
    """Of a (height, width) plane on the CPU, without making a picture of its light."""
    peaks, sums = (torch.empty(len(pq_plane), dtype=dtype) for dtype in (torch.float32, torch.float64))
    native.call("light_of_rows", native.dense(pq_plane), peaks, sums, *pq_plane.shape)
    return float(peaks.max()), float(sums.sum()) / pq_plane.numel()


def fastest(encode: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The kernel that stands in for an encoding, if there is one."""
    return pq_encode if encode is transfer.pq_encode else derived(encode, 1000)


def _each_value(kernel: str, values: Tensor) -> Tensor:
    out = native.empty(*values.shape)
    native.call(kernel, native.dense(values), out, out.numel())
    return out
