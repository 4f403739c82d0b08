"""Metrics of BT.2020 pictures in nits, (3, height, width). The names are those of Guo et al., CVPR 2023."""

import torch
from torch import Tensor

from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT709, BT2020, between, luminance, to_xyz, transform
from nitlift.colour.transfer import pq_encode

_HIGHLIGHT_NITS = 100
_MASTER_NITS = 1000
_LARGEST_GAMUT_DISTANCE = 0.275068
_GAMUT_TOLERANCE = 0.01  # without it, 10-bit rounding makes half the colours on the BT.709 boundary count as wide
_MAX_PSNR = 100.0  # for identical pictures


def psnr(nits: Tensor, reference_nits: Tensor) -> float:
    """In dB, on PQ codes."""
    return min(_MAX_PSNR, float(-10 * (pq_encode(nits) - pq_encode(reference_nits)).square().mean().log10()))


def volume_and_style(nits: Tensor) -> dict[str, float]:
    """The fraction and extent of highlights and of wide gamut, and the average luminance and saturation."""
    y = luminance(nits)
    bt709 = transform(between(BT2020, BT709), (nits / _MASTER_NITS).clamp(0, 1))
    is_wide = (bt709.amin(0) < -_GAMUT_TOLERANCE * bt709.amax(0)) | (bt709.amax(0) > 1 + _GAMUT_TOLERANCE)
    outside = transform(to_xyz(BT709), bt709 - bt709.clamp(0, 1)).square().sum(0).sqrt()
    _, ct, cp = to_ictcp(nits)
    by_pixel = {
        "FHLP": (y > _HIGHLIGHT_NITS).float(),
        "EHL": (y - _HIGHLIGHT_NITS).clamp_min(0) / _MASTER_NITS,
        "FWGP": is_wide.float(),
        "EWG": outside / _LARGEST_GAMUT_DISTANCE,
        "ALL": y,
        "ASL": torch.hypot(ct, cp),
    }
    return {name: float(values.mean()) for name, values in by_pixel.items()}
