"""SDR codes, the form every model reads, and the spaces that SDR is read and written in.

SDR codes are full-range BT.709 R'G'B' for a BT.1886 display with zero black. White is 1. Codes above 1 are
super-whites; negative codes are colours outside BT.709.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import Tensor

from nitlift.colour import primaries
from nitlift.colour.primaries import BT709, BT2020, Primaries, between, transform
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS, power, signed_power, srgb_decode

MAX_CODE = 2.0  # 5.3 times white: no SDR source goes further


def sdr_to_light(codes: Tensor) -> Tensor:
    """SDR codes to linear BT.2020 light, with white at 1."""
    return transform(between(BT709, BT2020), signed_power(codes, BT1886_GAMMA))


def monitor_preview(nits: Tensor) -> Tensor:
    """BT.2020 nits to SDR codes, by Reinhard's curve on the largest channel with half of white at 203 nits.

    It clips no level and keeps hue, and it shows shadows as they were in the SDR.
    """
    light = transform(between(BT2020, BT709), nits).clamp_min(0)
    return (light / (light.amax(0) + REFERENCE_WHITE_NITS)) ** (1 / BT1886_GAMMA)


@dataclass(frozen=True)
class SdrSpace:
    """What a source's values mean. `to_linear` gives light in `primaries`, with white at 1."""

    to_linear: Callable[[Tensor], Tensor]
    primaries: Primaries = BT709

    def to_codes(self, signal: Tensor) -> Tensor:
        if self == REC709:
            return signal.clamp(0, MAX_CODE)
        light = transform(between(self.primaries, BT709), self.to_linear(signal))
        return signed_power(light, 1 / BT1886_GAMMA).clamp(-MAX_CODE, MAX_CODE)


def _power(gamma: float, signal: Tensor) -> Tensor:
    return power(signal.clamp_min(0), gamma)


def gamma_curve(gamma: float) -> Callable[[Tensor], Tensor]:
    """The EOTF of a display with a pure power law and zero black."""
    return partial(_power, gamma)


def linear(signal: Tensor) -> Tensor:
    return signal


bt1886 = gamma_curve(BT1886_GAMMA)
REC709 = SdrSpace(bt1886)

SDR_SPACES = {
    "rec709": REC709,
    "srgb": SdrSpace(srgb_decode),
    "gamma22": SdrSpace(gamma_curve(2.2)),
    "linear": SdrSpace(linear),
    "rec601-525": SdrSpace(bt1886, primaries.BT601_525),
    "rec601-625": SdrSpace(bt1886, primaries.BT601_625),
    "rec2020": SdrSpace(bt1886, BT2020),
    "display-p3": SdrSpace(srgb_decode, primaries.P3_D65),
    "adobe-rgb": SdrSpace(gamma_curve(563 / 256), primaries.ADOBE_RGB),
    "acescg": SdrSpace(linear, primaries.ACES_AP1),
    "aces2065-1": SdrSpace(linear, primaries.ACES_AP0),
}


@dataclass(frozen=True)
class SdrEncoding:
    """A way to store SDR codes, named as in `SDR_SPACES`. `transfer` and `primaries` are what tags should say."""

    name: str
    transfer: Literal["bt1886", "linear"]
    encode: Callable[[Tensor], Tensor]
    primaries: Primaries = BT709


SDR_CODES = SdrEncoding("rec709", "bt1886", lambda codes: codes)
SDR_LIGHT = SdrEncoding("linear", "linear", bt1886)
