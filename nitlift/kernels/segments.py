"""Curves as short straight segments: for instruments, where a few parts in a million buy several times the speed."""

import ctypes
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from nitlift.colour.transfer import PQ_PEAK_NITS, pq_decode, pq_encode
from nitlift.kernels import native

_MANTISSA_BITS = 23


class _Segments(ctypes.Structure):
    _fields_ = (("lines", ctypes.c_void_p), ("dropped_bits", ctypes.c_int32), ("top", ctypes.c_float))


class Segmented:
    """`definition`, of values limited to 0..`top`, in 2 ** `bits` segments an octave."""

    def __init__(self, definition: Callable[[Tensor], Tensor], top: float, bits: int) -> None:
        self._definition, self._top, self._dropped_bits = definition, top, _MANTISSA_BITS - bits

    def __call__(self, values: Tensor) -> Tensor:
        if not values.is_cpu:
            return self._definition(values.clamp(0, self._top))
        out = native.empty(*values.shape)
        native.call("follow_segments", native.dense(values), out, out.numel(), self.for_kernels)
        return out

    @cached_property
    def for_kernels(self) -> ctypes.Structure:
        count = (int(torch.tensor(float(self._top)).view(torch.int32)) >> self._dropped_bits) + 1
        x = (torch.arange(count + 1, dtype=torch.int32) << self._dropped_bits).view(torch.float32).double()
        x = x.clamp_max(self._top)
        y = self._definition(x)
        slopes = (y.diff() / x.diff()).nan_to_num(0).clamp_max(1e30)
        lines = torch.stack([y[:-1] - slopes * x[:-1], slopes], dim=1).float()
        segments = _Segments(lines.data_ptr(), self._dropped_bits, self._top)
        segments.owner = lines
        return segments


quick_pq_encode = Segmented(pq_encode, PQ_PEAK_NITS, bits=7)
quick_pq_decode = Segmented(pq_decode, 1.0, bits=10)
