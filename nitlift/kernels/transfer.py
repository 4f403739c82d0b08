"""PQ, as `nitlift.colour.transfer` defines it."""

from collections.abc import Callable

from torch import Tensor

from nitlift.colour import transfer
from nitlift.kernels import native


def pq_encode(nits: Tensor) -> Tensor:
    return _each_value("encode_pq", nits) if nits.is_cpu else transfer.pq_encode(nits)


def pq_decode(pq_code: Tensor) -> Tensor:
    return _each_value("decode_pq", pq_code) if pq_code.is_cpu else transfer.pq_decode(pq_code)


def fastest(encode: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The kernel that stands in for an encoding, if there is one."""
    return pq_encode if encode is transfer.pq_encode else encode


def _each_value(kernel: str, values: Tensor) -> Tensor:
    out = native.empty(*values.shape)
    native.call(kernel, native.dense(values), out, out.numel())
    return out
