"""TMQI: Yeganeh and Wang, "Objective quality assessment of tone-mapped images", IEEE TIP 2013."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.quality.windows import SCALE_WEIGHTS, SSIM_SIGMA, SSIM_TAPS, gaussian_mean, similarity

_FREQUENCIES = (16, 8, 4, 2, 1)  # of each scale, in cycles a degree
_MIN_SIDE = SSIM_TAPS * 2 ** (len(_FREQUENCIES) - 1)


def tmqi(codes: Tensor, nits: Tensor) -> float | None:
    """An SDR picture rated against its HDR, from 0 to 1. None if it is too small for five scales."""
    if min(codes.shape[1:]) < _MIN_SIDE:
        return None
    luma = 255 * luminance(codes.clamp(0, 1), BT709_LUMA).double()
    return combine(_structural_fidelity(luma, luminance(nits).double()), _naturalness(luma))


def combine(fidelity: float, naturalness: float) -> float:
    """
    >>> round(combine(0.9, 0.5), 4)
    0.8975
    """
    return 0.8012 * math.pow(fidelity, 0.3046) + 0.1988 * math.pow(naturalness, 0.7088)


def _structural_fidelity(luma: Tensor, y_nits: Tensor) -> float:
    stretched = (y_nits - y_nits.min()) * ((2**32 - 1) / (float(y_nits.max() - y_nits.min()) or 1))
    pair, fidelity = torch.cat([luma, stretched]), 1.0
    for frequency, weight in zip(_FREQUENCIES, SCALE_WEIGHTS, strict=True):
        means = gaussian_mean(pair, SSIM_TAPS, SSIM_SIGMA)
        squares = gaussian_mean(pair.square(), SSIM_TAPS, SSIM_SIGMA)
        variances = squares - means.square()
        # At 2³², rounding alone would give a flat area a visible deviation.
        deviations = torch.where(variances > 1e-14 * squares, variances, 0).sqrt()
        both = deviations.prod(0)
        covariance = (gaussian_mean(pair.prod(0), SSIM_TAPS, SSIM_SIGMA) - means.prod(0)).clamp(-both, both)
        threshold = 128 / (364 * (0.0192 + 0.114 * frequency) * math.exp(-((0.114 * frequency) ** 1.1)))
        seen = torch.special.ndtr(3 * (deviations - threshold) / threshold)
        local = similarity(seen[0], seen[1], 0.01) * (covariance + 10) / (both + 10)
        fidelity *= max(0.0, float(local.mean())) ** weight
        pair = functional.avg_pool2d(pair, 2)
    return fidelity


def _naturalness(luma: Tensor) -> float:
    blocks = luma[0].unfold(0, SSIM_TAPS, SSIM_TAPS).unfold(1, SSIM_TAPS, SSIM_TAPS)
    contrast = min(1.0, float(blocks.std((2, 3)).mean()) / 64.29)
    a, b = 4.4 - 1, 10.1 - 1  # a beta density, over its value at the mode
    mode = a / (a + b)
    by_contrast = math.pow(contrast / mode, a) * math.pow((1 - contrast) / (1 - mode), b)
    return math.exp(-(((float(luma.mean()) - 115.94) / 27.99) ** 2) / 2) * by_contrast
