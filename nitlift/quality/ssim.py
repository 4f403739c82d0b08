"""SSIM (Wang et al., IEEE TIP 2004) and MS-SSIM (Wang, Simoncelli and Bovik, Asilomar 2003)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.quality.windows import SCALE_WEIGHTS, SSIM_SIGMA, SSIM_TAPS, gaussian_mean, similarity

_MIN_SIDE_FOR_ALL_SCALES = (SSIM_TAPS - 1) * 2 ** (len(SCALE_WEIGHTS) - 1) + 1


def ssim_and_ms_ssim(codes: Tensor, reference_codes: Tensor) -> tuple[float | None, float | None]:
    """Of R'G'B' in 0..1, as the mean of the channels. None where the picture is too small."""
    side = min(codes.shape[1:])
    if side < SSIM_TAPS:
        return None, None
    weights = SCALE_WEIGHTS if side >= _MIN_SIDE_FOR_ALL_SCALES else SCALE_WEIGHTS[:1]
    single = multiple = 0.0
    for channels in zip(codes, reference_codes, strict=True):
        pair, scales = torch.stack(channels), []
        for _ in weights:
            scales.append(_one_scale(pair))
            pair = functional.avg_pool2d(pair, 2, ceil_mode=True)
        terms = [*(structure for _, structure in scales[:-1]), scales[-1][0]]
        single += scales[0][0]
        multiple += math.prod(math.pow(max(0, term), weight) for term, weight in zip(terms, weights, strict=True))
    return single / len(codes), multiple / len(codes) if len(weights) > 1 else None


def _one_scale(pair: Tensor) -> tuple[float, float]:
    """SSIM, and its term for contrast and structure."""
    levels = pair.mean((1, 2), keepdim=True)
    centred = pair - levels  # or float32 loses the variance of a flat area
    means = gaussian_mean(centred, SSIM_TAPS, SSIM_SIGMA)
    variances = gaussian_mean(centred.square().sum(0), SSIM_TAPS, SSIM_SIGMA) - means.square().sum(0)
    covariance = gaussian_mean(centred[0] * centred[1], SSIM_TAPS, SSIM_SIGMA) - means[0] * means[1]
    structure, means = (2 * covariance + 0.03**2) / (variances + 0.03**2), means + levels
    return float((similarity(means[0], means[1], 0.01**2) * structure).mean()), float(structure.mean())
