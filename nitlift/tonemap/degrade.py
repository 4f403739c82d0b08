"""Degradation models: BT.2020 nits from a 1000-nit master, to SDR codes in 0..1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, luminance, transform
from nitlift.colour.transfer import BT1886_GAMMA, pq_encode
from nitlift.tonemap import bt2446
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS, SDR_WHITE_NITS, TINY

MU = 5000.0
_MAX_NITS = 1e9  # about the sun, and still safe to square in float32


@dataclass(frozen=True)
class Degradation:
    name: str
    description: str
    curve: Callable[[Tensor], Tensor]
    needs_ocio: bool = False

    def to_sdr(self, nits: Tensor) -> Tensor:
        return self.curve(nits.clamp(0, _MAX_NITS)).clamp(0, 1)


def to_bt709(light: Tensor) -> Tensor:
    """BT.2020 light with white at 1, clipped to BT.709 (ITU-R BT.2407, section 2)."""
    return transform(between(BT2020, BT709), light).clamp(0, 1)


def encode(light: Tensor) -> Tensor:
    return to_bt709(light) ** (1 / BT1886_GAMMA)


def ocio2(nits: Tensor) -> Tensor:
    from nitlift.colour import ocio  # only here: training from a pack runs without OpenColorIO

    return ocio.between_aces_views(ocio.ACES_HDR_VIEW, ocio.ACES_SDR_VIEW)(pq_encode(nits))


def aces2(nits: Tensor) -> Tensor:
    from nitlift.colour import ocio

    return ocio.between_aces_views(ocio.ACES2_HDR_VIEW, ocio.ACES2_SDR_VIEW, ocio.ACES2_CONFIG)(pq_encode(nits))


def bt2446c_curve(y_nits: Tensor) -> Tensor:
    """HDR luminance to SDR luminance, with white at 1."""
    highlight = bt2446.K2 * ((y_nits / bt2446.HDR_KNEE_NITS).clamp_min(1) - bt2446.K3).log() + bt2446.K4
    return (torch.where(y_nits < bt2446.HDR_KNEE_NITS, bt2446.K1 * y_nits, highlight) / SDR_WHITE_NITS).clamp_max(1)


def bt2446c(nits: Tensor) -> Tensor:
    y = luminance(nits, bt2446.CROSSTALK_LUMA)
    return encode(nits * bt2446c_curve(y) / (y + TINY))


def hard_clip(nits: Tensor) -> Tensor:
    return encode((nits / SDR_WHITE_NITS).clamp_max(1))


def bt2446a_curve(luma: Tensor) -> Tensor:
    """HDR luma to SDR luma, both in 0..1."""
    rho_hdr, rho_sdr = (1 + 32 * (peak / 10000) ** (1 / BT1886_GAMMA) for peak in (MASTER_PEAK_NITS, SDR_WHITE_NITS))
    p = ((rho_hdr - 1) * luma).log1p() / math.log(rho_hdr)
    c = torch.where(p <= 0.7399, 1.077 * p, torch.where(p < 0.9909, -1.151 * p**2 + 2.7811 * p - 0.6302, 0.5 * p + 0.5))
    sdr_luma: Tensor = (c * math.log(rho_sdr)).expm1() / (rho_sdr - 1)
    return sdr_luma


def bt2446a(nits: Tensor) -> Tensor:
    rgb = (nits / MASTER_PEAK_NITS).clamp_max(1) ** (1 / BT1886_GAMMA)
    luma = luminance(rgb)
    sdr_luma = bt2446a_curve(luma)
    # Scaling Cb and Cr is scaling each channel's difference from luma.
    difference = (rgb - luma) * bt2446.DOWN_CHROMA_SCALE * sdr_luma / (luma + TINY)
    cr = difference[..., :1, :, :] / (2 - 2 * BT2020_LUMA[0])
    return encode((sdr_luma - (bt2446.LUMA_PER_CR * cr).clamp_min(0) + difference).clamp(0, 1) ** BT1886_GAMMA)


def reinhard_gain(y_nits: Tensor) -> Tensor:
    """From nits to SDR light, for a pixel of this luminance."""
    y, white = y_nits / SDR_WHITE_NITS, MASTER_PEAK_NITS / SDR_WHITE_NITS
    return (1 + y / white**2) / ((1 + y) * SDR_WHITE_NITS)


def reinhard(nits: Tensor) -> Tensor:
    return encode(nits * reinhard_gain(luminance(nits)))


def hable_gain(largest_nits: Tensor) -> Tensor:
    """From nits to SDR light, for a pixel with this largest channel."""

    def gain(x: Tensor) -> Tensor:
        """Hable's curve over x. Its constant term is cancelled by hand, as float32 cannot near black."""
        return (2.1 * x + 0.25) / (15 * (x * (0.15 * x + 0.5) + 0.06))

    white = largest_nits.new_tensor(MASTER_PEAK_NITS / SDR_WHITE_NITS)
    return gain(largest_nits / SDR_WHITE_NITS) / (MASTER_PEAK_NITS * gain(white))


def hable(nits: Tensor) -> Tensor:
    return encode(nits * hable_gain(nits.amax(-3, keepdim=True)))


def linear(nits: Tensor) -> Tensor:
    return encode(nits / MASTER_PEAK_NITS)


def mu_law(nits: Tensor, mu: float = MU) -> Tensor:
    return (mu * to_bt709(nits / MASTER_PEAK_NITS)).log1p() / math.log1p(mu)


DEGRADATIONS = {
    method.name: method
    for method in (
        Degradation("ocio2", "Inverse ACES 1000-nit view, then the SDR view (OCIO2)", ocio2, needs_ocio=True),
        Degradation("bt2446c", "ITU-R BT.2446 method C, then a gamut clip (2446c+GM)", bt2446c),
        Degradation("clip", "A hard clip at 100 nits, then a gamut clip (HC+GM)", hard_clip),
        Degradation("bt2446a", "ITU-R BT.2446 method A", bt2446a),
        Degradation("reinhard", "Reinhard's global curve, with white at 1000 nits", reinhard),
        Degradation("hable", "Hable's filmic curve on the largest channel", hable),
        Degradation("linear", "1000 nits scaled to SDR white", linear),
        Degradation("mu-law", "The μ-law, with μ = 5000", mu_law),
        Degradation("aces2", "Inverse ACES 2.0 1000-nit view, then its SDR view", aces2, needs_ocio=True),
    )
}


def lut_degradation(path: Path) -> Degradation:
    """From BT.2020 PQ codes to SDR codes, in any format OpenColorIO reads."""
    from nitlift.colour import ocio

    lut = ocio.lut_file(path)
    return Degradation(str(path), f"The LUT {path}", lambda nits: lut(pq_encode(nits)), needs_ocio=True)
