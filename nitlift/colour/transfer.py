"""Transfer functions: between signals and light."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from nitlift.colour.primaries import luminance

REFERENCE_WHITE_NITS = 203.0  # ITU-R BT.2408
BT1886_GAMMA = 2.4

PQ_PEAK_NITS = 10000.0
PQ_M1 = 2610 / 16384
PQ_M2 = 2523 / 32
PQ_C1 = 3424 / 4096
PQ_C3 = 2392 / 128

HLG_PEAK_NITS = 1000.0
_HLG_GAMMA = 1.2
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073

Curve = TypeVar("Curve", bound=Callable[..., Tensor])


def _traced_whole(definition: Curve) -> Curve:
    """Lets a kernel's tracer see the curve as one operation, for which its device may have a faster form."""

    @wraps(definition)
    def curve(value: Any, *arguments: float) -> Any:
        is_tensor = isinstance(value, Tensor)
        return definition(value, *arguments) if is_tensor else value.through_curve(definition, *arguments)

    return cast(Curve, curve)


def power(value: Tensor, exponent: float | Tensor) -> Tensor:
    """Of values from 0 up. On the CPU the last bit of torch's `**` depends on the number of threads; this does not."""
    if value.requires_grad or not value.is_cpu or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
        return value**exponent
    return value.log().mul_(exponent).exp_()


@_traced_whole
def pq_encode(nits: Tensor) -> Tensor:
    """SMPTE ST 2084 inverse EOTF: 0..10000 cd/m² to a 0..1 signal.

    The standard's ratio is close to 1 and is raised to the 79th power, which float32 does badly.
    As c2 = c3 + 1 - c1, its distance from 1 can be computed directly, here and in `pq_decode`.

    >>> round(float(pq_encode(torch.tensor(203.0))), 4)
    0.5807
    """
    y = power((nits / PQ_PEAK_NITS).clamp(0, 1), PQ_M1)
    return torch.exp(PQ_M2 * torch.log1p((1 - PQ_C1) * (y - 1) / (1 + PQ_C3 * y)))


@_traced_whole
def pq_decode(pq_code: Tensor) -> Tensor:
    """SMPTE ST 2084 EOTF: a 0..1 signal to 0..10000 cd/m².

    >>> round(float(pq_decode(torch.tensor(0.5))), 2)
    92.25
    """
    below_one = -torch.expm1(pq_code.clamp(0, 1).log() / PQ_M2)
    y = (1 - PQ_C1 - below_one).clamp_min(0) / (1 - PQ_C1 + PQ_C3 * below_one)
    return PQ_PEAK_NITS * power(y, 1 / PQ_M1)


def hlg_encode(nits: Tensor) -> Tensor:
    """ITU-R BT.2100 HLG for a 1000-nit display: BT.2020 light to a signal, clipped to 0..1."""
    display = nits.clamp_min(0) / HLG_PEAK_NITS
    scene = display * power(luminance(display).clamp_min(1e-12), 1 / _HLG_GAMMA - 1)
    upper = _HLG_A * (12 * scene - _HLG_B).clamp_min(1e-6).log() + _HLG_C
    return torch.where(scene <= 1 / 12, (3 * scene).sqrt(), upper).clamp(0, 1)


def hlg_decode(hlg_code: Tensor) -> Tensor:
    """ITU-R BT.2100 HLG EOTF of a 1000-nit display: a 0..1 signal to BT.2020 light in cd/m²."""
    code = hlg_code.clamp(0, 1)
    scene = torch.where(code <= 0.5, code**2 / 3, (((code - _HLG_C) / _HLG_A).exp() + _HLG_B) / 12)
    return HLG_PEAK_NITS * scene * luminance(scene) ** (_HLG_GAMMA - 1)


def bt709_encode(light: Tensor) -> Tensor:
    """ITU-R BT.709 OETF, the camera's curve: scene light, with white at 1, to a signal. Its toe goes on below 0.

    >>> round(float(bt709_encode(torch.tensor(0.18))), 3)
    0.409
    """
    return torch.where(light < 0.018, 4.5 * light, 1.099 * power(light.clamp_min(0.018), 0.45) - 0.099)


def bt709_decode(code: Tensor) -> Tensor:
    return torch.where(code < 0.081, code / 4.5, power((code.clamp_min(0.081) + 0.099) / 1.099, 1 / 0.45))


def srgb_decode(code: Tensor) -> Tensor:
    """IEC 61966-2-1: a signal to light with white at 1."""
    return torch.where(code <= 0.04045, code / 12.92, power((code.clamp_min(0) + 0.055) / 1.055, 2.4))


def srgb_encode(light: Tensor) -> Tensor:
    return torch.where(light <= 0.0031308, light * 12.92, 1.055 * power(light.clamp_min(0), 1 / 2.4) - 0.055)


@_traced_whole
def signed_power(value: Tensor, exponent: float) -> Tensor:
    """A power law mirrored about zero, so that colours outside the gamut survive it."""
    return torch.copysign(power(value.abs(), exponent), value)
