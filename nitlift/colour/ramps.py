"""Weights that go from 0 to 1 between two levels."""

from torch import Tensor


def ramp(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((value - zero_at) / (one_at - zero_at)).clamp(0, 1)


def smoothstep(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    rise = ramp(value, zero_at, one_at)
    return rise * rise * (3 - 2 * rise)
