"""PQ, as `nitlift.colour.transfer` defines it."""

from collections.abc import Callable

from torch import Tensor

from nitlift.colour import transfer
from nitlift.kernels import native
from nitlift.kernels.cuda.derived import derived


def pq_encode(nits: Tensor) -> Tensor:
    return _each_value("encode_pq", nits) if nits.is_cpu else derived(transfer.pq_encode, 1000)(nits)


def pq_decode(pq_code: Tensor) -> Tensor:
    return _each_value("decode_pq", pq_code) if pq_code.is_cpu else derived(transfer.pq_decode)(pq_code)


def fastest(encode: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The kernel that stands in for an encoding, if there is one."""
    return pq_encode if encode is transfer.pq_encode else derived(encode, 1000)


def _each_value(kernel: str, values: Tensor) -> Tensor:
    out = native.empty(*values.shape)
    native.call(kernel, native.dense(values), out, out.numel())
    return out
