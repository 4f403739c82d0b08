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
from nitlift.kernels.cuda.derived import Definition, derived
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS, SDR_WHITE_NITS
from nitlift.tonemap.degrade import DEGRADATIONS

HIGHLIGHT_NITS = SDR_WHITE_NITS
LARGEST_GAMUT_DISTANCE = 0.275068
GAMUT_TOLERANCE = 0.01  # without it, 10-bit rounding makes half the colours on the BT.709 boundary count as wide
OVEREXPOSED_CODE = 254.5 / 255
_MAX_PSNR = 100.0  # for identical pictures


def of_nits(definition: Definition) -> Definition:
    """Marks a function of the pixel of HDR pictures. On a GPU it is one kernel."""
    return derived(definition, *[1.2 * MASTER_PEAK_NITS] * definition.__code__.co_argcount)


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
    by_pixel = zip(("FHLP", "EHL", "FWGP", "EWG", "ALL", "ASL"), _volume_and_style(nits), strict=True)
    return {name: float(values.mean()) for name, values in by_pixel}


@of_nits
def _volume_and_style(nits: Tensor) -> tuple[Tensor, ...]:
    y, bt709 = luminance(nits), in_bt709(nits)
    _, ct, cp = to_ictcp(nits).unbind(0)
    highlights = (y > HIGHLIGHT_NITS).float(), (y - HIGHLIGHT_NITS).clamp_min(0) / MASTER_PEAK_NITS
    return *highlights, is_wide_gamut(bt709).float(), gamut_distance(bt709), y, torch.hypot(ct, cp)


@of_nits
def _signals(nits: Tensor) -> tuple[Tensor, ...]:
    y = luminance(nits)[0]
    return y, pq_encode(y), pq_encode(nits), DEGRADATIONS["clip"].to_sdr(nits)


def hdr_statistics_definition(nits: Tensor) -> dict[str, float]:
    """All that one HDR frame tells. FOEP is of its hard clip to SDR, and `level` is the mean PQ code of luminance."""
    y, y_code, pq_code, clipped_codes = _signals(nits)
    return volume_and_style(nits) | {
        "SI": _spatial_information(y_code),
        "CF": _colourfulness(pq_code),
        "stdL": float(y.std(correction=0)),
        "FOEP": _overexposed_share(clipped_codes),
        "level": float(y_code.mean()),
    }


def sdr_statistics(codes: Tensor) -> dict[str, float]:
    """The same of an SDR frame, on Y'CbCr. `level` is for a 100-nit display."""
    codes = codes.clamp(0, 1)
    luma, cb, cr = transform(ycbcr_matrix(BT709_LUMA), codes)
    return {
        "ALL": float(luma.mean()),
        "ASL": float(torch.hypot(cb, cr).mean()),
        "SI": _spatial_information(luma),
        "CF": _colourfulness(codes),
        "stdL": float(luma.std(correction=0)),
        "FOEP": _overexposed_share(codes),
        "level": float(pq_encode(SDR_WHITE_NITS * luma**BT1886_GAMMA).mean()),
    }


def colourfulness_of(means: tuple[float, float], deviations: tuple[float, float]) -> float:
    """Hasler and Süsstrunk (2003), from the moments of R - G and (R + G) / 2 - B of codes in 0..1."""
    return 255 * (math.hypot(*deviations) + 0.3 * math.hypot(*means))


def _colourfulness(codes: Tensor) -> float:
    red, green, blue = codes
    a, b = red - green, (red + green) / 2 - blue
    return colourfulness_of(
        (float(a.mean()), float(b.mean())), (float(a.std(correction=0)), float(b.std(correction=0)))
    )


def _spatial_information(code: Tensor) -> float:
    """ITU-R BT.500: the deviation of the Sobel magnitude, without the border. A picture that is all border has none."""
    if min(code.shape) < 3:
        return 0.0
    columns, rise = code[:-2] + 2 * code[1:-1] + code[2:], code[2:] - code[:-2]
    magnitude = torch.hypot(columns[:, 2:] - columns[:, :-2], rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:])
    return 255 * float(magnitude.std(correction=0))


def _overexposed_share(codes: Tensor) -> float:
    return float((codes.amax(0) >= OVEREXPOSED_CODE).float().mean())
