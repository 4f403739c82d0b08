"""The no-reference metrics, and PSNR. The names are those of Guo et al., CVPR 2023.

HDR pictures are (3, height, width) BT.2020 nits, and SDR pictures are SDR codes. Deviations are of the population.
"""

import math

import torch
from torch import Tensor

from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT709, BT709_LUMA, BT2020, between, luminance, to_xyz, transform
from nitlift.colour.transfer import BT1886_GAMMA, pq_encode
from nitlift.colour.ycbcr import ycbcr_matrix
from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS, SDR_WHITE_NITS
from nitlift.tonemap.degrade import to_bt709

HIGHLIGHT_NITS = SDR_WHITE_NITS
LARGEST_GAMUT_DISTANCE = 0.275068
GAMUT_TOLERANCE = 0.01  # without it, 10-bit rounding makes half the colours on the BT.709 boundary count as wide
OVEREXPOSED_CODE = 254.5 / 255
NITS = Pixels((3,), top=1.2 * MASTER_PEAK_NITS)
_MAX_PSNR = 100.0  # for identical pictures
_VOLUME_AND_STYLE = ("FHLP", "EHL", "FWGP", "EWG", "ALL", "ASL")
_HDR_TERMS = ("brightest", "level", "FOEP", "a", "b", *_VOLUME_AND_STYLE)


def psnr(nits: Tensor, reference_nits: Tensor) -> float:
    """In dB, on PQ codes."""
    return decibels(mean_square(pq_encode(nits) - pq_encode(reference_nits)))


def decibels(mean_square_error: float, peak: float = 1.0) -> float:
    return min(_MAX_PSNR, 10 * math.log10(peak**2 / mean_square_error)) if mean_square_error else _MAX_PSNR


def mean_square(values: Tensor) -> float:
    return float(values.square().mean())


def in_bt709(nits: Tensor) -> Tensor:
    """Linear BT.709 with 1000 nits at 1. Wide colours fall outside 0..1."""
    return transform(between(BT2020, BT709), (nits / MASTER_PEAK_NITS).clamp_(0, 1))


def is_wide_gamut(bt709: Tensor) -> Tensor:
    top = bt709.amax(0)
    return (bt709.amin(0) < -GAMUT_TOLERANCE * top) | (top > 1 + GAMUT_TOLERANCE)


def gamut_distance(bt709: Tensor) -> Tensor:
    """How far each pixel is outside BT.709, in XYZ: 1 is the furthest that a BT.2020 colour gets."""
    return transform(to_xyz(BT709), bt709 - bt709.clamp(0, 1)).square_().sum(0).sqrt_() / LARGEST_GAMUT_DISTANCE


def volume_and_style(nits: Tensor) -> dict[str, float]:
    """The fraction and extent of highlights and of wide gamut, and the average luminance and saturation."""
    return {name: float(plane.mean()) for name, plane in zip(_VOLUME_AND_STYLE, _volume_and_style(nits), strict=True)}


def _volume_and_style(nits: Tensor) -> tuple[Tensor, ...]:
    y, bt709 = luminance(nits)[0], in_bt709(nits)
    _, ct, cp = to_ictcp(nits).unbind(0)
    highlights = (y > HIGHLIGHT_NITS).float(), (y - HIGHLIGHT_NITS).clamp_min(0) / MASTER_PEAK_NITS
    return *highlights, is_wide_gamut(bt709).float(), gamut_distance(bt709), y, torch.hypot(ct, cp)


@per_pixel(NITS)
def _hdr_terms(nits: Tensor) -> tuple[Tensor, ...]:
    """Those of _HDR_TERMS."""
    clipped = to_bt709((nits / SDR_WHITE_NITS).clamp(0, 1))
    is_overexposed = clipped.amax(0) >= OVEREXPOSED_CODE**BT1886_GAMMA
    level, opponents = pq_encode(luminance(nits)[0]), _opponents(pq_encode(nits))
    return nits.amax(0), level, is_overexposed.float(), *opponents, *_volume_and_style(nits)


def hdr_statistics(nits: Tensor) -> tuple[dict[str, float], Tensor]:
    """All that one HDR frame tells; and each pixel's largest channel, for the light levels.

    FOEP is of its hard clip to SDR, and `level` is the mean PQ code of luminance.
    """
    *moments, (brightest_nits, y_code) = _hdr_terms.moments(nits, kept=2)
    means, deviations = (dict(zip(_HDR_TERMS, values, strict=True)) for values in moments)
    return {name: means[name] for name in (*_VOLUME_AND_STYLE, "FOEP", "level")} | {
        "SI": _spatial_information(y_code),
        "CF": colourfulness_of((means["a"], means["b"]), (deviations["a"], deviations["b"])),
        "stdL": deviations["ALL"],
    }, brightest_nits


def sdr_statistics(codes: Tensor) -> dict[str, float]:
    """The same of an SDR frame, on Y'CbCr. `level` is for a 100-nit display."""
    codes = codes.clamp(0, 1)
    luma, cb, cr = transform(ycbcr_matrix(BT709_LUMA), codes)
    a, b = _opponents(codes)
    return {
        "ALL": float(luma.mean()),
        "ASL": float(torch.hypot(cb, cr).mean()),
        "SI": _spatial_information(luma),
        "CF": colourfulness_of(
            (float(a.mean()), float(b.mean())), (float(a.std(correction=0)), float(b.std(correction=0)))
        ),
        "stdL": float(luma.std(correction=0)),
        "FOEP": float((codes.amax(0) >= OVEREXPOSED_CODE).float().mean()),
        "level": float(pq_encode(SDR_WHITE_NITS * luma**BT1886_GAMMA).mean()),
    }


def colourfulness_of(means: tuple[float, float], deviations: tuple[float, float]) -> float:
    """Hasler and Süsstrunk (2003), from the moments of the `_opponents` of codes in 0..1."""
    return 255 * (math.hypot(*deviations) + 0.3 * math.hypot(*means))


def _opponents(codes: Tensor) -> tuple[Tensor, Tensor]:
    red, green, blue = codes.unbind(0)
    return red - green, (red + green) / 2 - blue


def _spatial_information(code: Tensor) -> float:
    """ITU-R BT.500: the deviation of the Sobel magnitude, without the border. A picture that is all border has none."""
    if min(code.shape) < 3:
        return 0.0
    sides = slice(None, -2), slice(1, -1), slice(2, None)
    return 255 * _sobel.moments(*(code[rows, columns] for rows in sides for columns in sides)).deviations[0]


@per_pixel(*[Pixels()] * 9)
def _sobel(*nearby: Tensor) -> tuple[Tensor]:
    """Of the 3x3 pixels around each, row by row."""
    a, b, c, d, _, f, g, h, i = nearby
    return (torch.hypot(c - a + 2 * (f - d) + (i - g), g - a + 2 * (h - b) + (i - c)),)
