"""Closed-form up-converters: SDR codes in 0..1 to BT.2020 nits."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from nitlift.colour.primaries import luminance
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import BT1886_GAMMA, REFERENCE_WHITE_NITS, power, pq_decode
from nitlift.tonemap import bt2446
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS, TINY


@dataclass(frozen=True)
class UpConverter:
    name: str
    description: str
    to_nits: Callable[[Tensor], Tensor]


def direct_mapping(codes: Tensor) -> Tensor:
    return REFERENCE_WHITE_NITS * sdr_to_light(codes)


def inverse_bt2446a_curve(luma: Tensor) -> Tensor:
    """SDR luma to HDR luma, both in 0..1."""
    y = 255 * luma
    exponent = torch.where(
        y <= 70, 1.8712e-5 * y**2 - 2.7334e-3 * y + 1.3141, 2.8305e-6 * y**2 - 7.4622e-4 * y + 1.2528
    )
    return power(y, exponent) / MASTER_PEAK_NITS


def inverse_bt2446a(codes: Tensor) -> Tensor:
    rgb = power(sdr_to_light(codes).clamp_min(0), 1 / BT1886_GAMMA)
    luma = luminance(rgb)
    # Scaling Cb and Cr is scaling each channel's difference from luma.
    expanded = inverse_bt2446a_curve(luma) * (1 + bt2446.UP_CHROMA_SCALE * (rgb - luma) / (luma + TINY))
    return MASTER_PEAK_NITS * power(expanded.clamp(0, 1), BT1886_GAMMA)


def bt2446b_gain(y: Tensor) -> Tensor:
    """From SDR light to nits, for a pixel of this luminance."""
    knee = 0.78**BT1886_GAMMA
    added_nits: Tensor = (291 - REFERENCE_WHITE_NITS) * (y - knee).clamp_min(0) / (1 - knee)
    return REFERENCE_WHITE_NITS + added_nits / (y + TINY)


def bt2446b_style(codes: Tensor) -> Tensor:
    """Meets the anchors quoted for method B (a knee at code 0.78, white at 291 nits); not its formulas."""
    light = sdr_to_light(codes)
    return light * bt2446b_gain(luminance(light))


def inverse_bt2446c_gain(y: Tensor) -> Tensor:
    """From SDR light to nits, for a pixel of this crosstalk luminance."""
    sdr_nits = bt2446.SDR_WHITE_NITS * y
    highlight_nits = bt2446.HDR_KNEE_NITS * (((sdr_nits - bt2446.K4) / bt2446.K2).exp() + bt2446.K3)
    return torch.where(sdr_nits < bt2446.SDR_KNEE_NITS, bt2446.SDR_WHITE_NITS / bt2446.K1, highlight_nits / (y + TINY))


def inverse_bt2446c(codes: Tensor) -> Tensor:
    light = sdr_to_light(codes)
    return (light * inverse_bt2446c_gain(luminance(light, bt2446.CROSSTALK_LUMA))).clamp(0, MASTER_PEAK_NITS)


def inverse_aces(codes: Tensor) -> Tensor:
    from nitlift.colour import ocio  # only here: training from a pack runs without OpenColorIO

    return pq_decode(ocio.between_aces_views(ocio.ACES_SDR_VIEW, ocio.ACES_HDR_VIEW)(codes))


UP_CONVERTERS = {
    curve.name: curve
    for curve in (
        UpConverter("bt2408", "ITU-R BT.2408 direct mapping; white at 203 nits", direct_mapping),
        UpConverter("bt2446a", "ITU-R BT.2446 method A; white at 1000 nits", inverse_bt2446a),
        UpConverter("bt2446b", "In the style of BT.2446 method B; white at 291 nits", bt2446b_style),
        UpConverter("bt2446c", "ITU-R BT.2446 method C, inverted; white at 332 nits", inverse_bt2446c),
        UpConverter("aces", "Inverse ACES SDR view, then the 1000-nit view; white at 625 nits", inverse_aces),
    )
}
