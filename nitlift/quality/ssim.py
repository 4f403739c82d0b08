"""SSIM (Wang et al., IEEE TIP 2004) and MS-SSIM (Wang, Simoncelli and Bovik, Asilomar 2003)."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.kernels.per_pixel import Pixels, per_pixel
from nitlift.quality.windows import SCALE_WEIGHTS, SSIM_SIGMA, SSIM_TAPS, gaussian_weights, row_bands

_MIN_SIDE_FOR_ALL_SCALES = (SSIM_TAPS - 1) * 2 ** (len(SCALE_WEIGHTS) - 1) + 1
_C1, _C2 = 0.01**2, 0.03**2
_WEIGHTS: list[float] = gaussian_weights(SSIM_TAPS, SSIM_SIGMA).tolist()
_BAND_PIXELS = 1 << 20


def ssim_and_ms_ssim(codes: Tensor, reference_codes: Tensor) -> tuple[float | None, float | None]:
    """Of R'G'B' in 0..1, as the mean of the channels. None where the picture is too small."""
    side = min(codes.shape[1:])
    if side < SSIM_TAPS:
        return None, None
    weights = SCALE_WEIGHTS if side >= _MIN_SIDE_FOR_ALL_SCALES else SCALE_WEIGHTS[:1]
    single, multiple, scratch = 0.0, 0.0, codes.new_empty(2, *codes.shape[1:])
    for channels in zip(codes, reference_codes, strict=True):
        pair = torch.stack(channels, out=scratch)
        scales = [_one_scale(pair)]
        for _ in weights[1:]:
            pair = _halved(pair)
            scales.append(_one_scale(pair))
        terms = [*(structure for _, structure in scales[:-1]), scales[-1][0]]
        single += scales[0][0]
        multiple += math.prod(math.pow(max(0, term), weight) for term, weight in zip(terms, weights, strict=True))
    return single / len(codes), multiple / len(codes) if len(weights) > 1 else None


def _halved(planes: Tensor) -> Tensor:
    """The mean of each 2x2 pixels, with an odd side's last line repeated."""
    height, width = planes.shape[1:]
    even = functional.pad(planes, (0, width % 2, 0, height % 2), "replicate") if height % 2 or width % 2 else planes
    rows = even[:, ::2] + even[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def _one_scale(pair: Tensor) -> tuple[float, float]:
    """SSIM, and its term for contrast and structure."""
    levels, totals = pair.mean((1, 2)).tolist(), np.zeros(2)
    for rows in row_bands(pair, SSIM_TAPS - 1, _BAND_PIXELS):
        columns = _blurred_down(*_taps(pair[:, rows], 1), *levels)
        totals += columns.shape[1] * np.array(_local_similarity.moments(*_taps(columns, 2), *levels).means)
    ssim, structure = (totals / (pair.shape[1] - SSIM_TAPS + 1)).tolist()
    return ssim, structure


def _taps(planes: Tensor, axis: int) -> list[Tensor]:
    return [planes.narrow(axis, first, planes.shape[axis] - SSIM_TAPS + 1) for first in range(SSIM_TAPS)]


def _weighted(taps: Iterable[Tensor]) -> Tensor:
    first, *others = (tap * weight for tap, weight in zip(taps, _WEIGHTS, strict=True))
    return sum(others, first)


@per_pixel(*[Pixels((2,))] * SSIM_TAPS, 0.5, 0.5)
def _blurred_down(*arguments: Tensor) -> Tensor:
    """The two pictures, the sum of their squares and their product, from the pairs in a column and the two means."""
    *pairs, level, other_level = arguments
    centred = ((pair[0] - level, pair[1] - other_level) for pair in pairs)  # or float32 loses a flat area's variance
    return _weighted(torch.stack([a, b, a * a + b * b, a * b]) for a, b in centred)


@per_pixel(*[Pixels((4,))] * SSIM_TAPS, 0.5, 0.5)
def _local_similarity(*arguments: Tensor) -> tuple[Tensor, Tensor]:
    """From a row of those, and the two means."""
    *columns, level, other_level = arguments
    a, b, squares, product = _weighted(columns).unbind(0)
    # Only the noise that a GPU's kernel is checked on gives a variance so far under zero.
    variances = (squares - a * a - b * b + _C2).clamp_min(_C2 / 2)
    structure = (2 * (product - a * b) + _C2) / variances
    a, b = a + level, b + other_level
    return structure * (2 * a * b + _C1) / (a * a + b * b + _C1), structure
