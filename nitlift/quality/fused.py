"""The no-reference metrics of an HDR frame, by one pass of kernels/cpu/statistics.cpp."""

import math

import torch
from torch import Tensor

from nitlift.colour import ictcp
from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, between, to_xyz
from nitlift.colour.transfer import BT1886_GAMMA
from nitlift.kernels import native
from nitlift.kernels.segments import quick_pq_encode
from nitlift.quality import metrics
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS

BT709_GAMUT = between(BT2020, BT709), to_xyz(BT709), MASTER_PEAK_NITS, metrics.GAMUT_TOLERANCE
"""The struct of kernels/cpu/gamut.h."""
_CONSTANTS = native.constants(
    *(*BT709_GAMUT, BT2020_LUMA, ictcp.RGB_TO_LMS, ictcp.LMS_TO_ICTCP),
    *(metrics.HIGHLIGHT_NITS, metrics.OVEREXPOSED_CODE**BT1886_GAMMA),
)
_SUMS, _MOMENTS = 7, 4


def hdr_statistics(nits: Tensor) -> tuple[dict[str, float], Tensor]:
    """What `metrics.hdr_statistics_definition` gives, and each pixel's largest channel, for the light levels."""
    if not nits.is_cpu:
        return metrics.hdr_statistics_definition(nits), nits.amax(0)
    _, height, width = nits.shape
    brightest_nits, totals = native.empty(height, width), torch.zeros(_SUMS + 2 * _MOMENTS, dtype=torch.float64)
    pictures = native.dense(nits), brightest_nits
    native.call("picture_statistics", *pictures, totals, height, width, _CONSTANTS, quick_pq_encode.for_kernels)

    highlights, excess, wide, outside, saturation, overexposed, level = (totals[:_SUMS] / (height * width)).tolist()
    counts = (*[height * width] * 3, max(1, (height - 2) * (width - 2)))
    (y, y_deviation), (a, a_deviation), (b, b_deviation), (_, edge_deviation) = (
        _mean_and_deviation(total, squares, count)
        for (total, squares), count in zip(totals[_SUMS:].view(-1, 2).tolist(), counts, strict=True)
    )
    return {
        "FHLP": highlights,
        "EHL": excess / MASTER_PEAK_NITS,
        "FWGP": wide,
        "EWG": outside / metrics.LARGEST_GAMUT_DISTANCE,
        "ALL": y,
        "ASL": saturation,
        "SI": 255 * edge_deviation,
        "CF": metrics.colourfulness_of((a, b), (a_deviation, b_deviation)),
        "stdL": y_deviation,
        "FOEP": overexposed,
        "level": level,
    }, brightest_nits


def _mean_and_deviation(total: float, total_of_squares: float, count: int) -> tuple[float, float]:
    mean = total / count
    return mean, math.sqrt(max(0.0, total_of_squares / count - mean**2))
