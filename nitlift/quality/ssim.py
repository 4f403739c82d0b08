"""SSIM (Wang et al., IEEE TIP 2004) and MS-SSIM (Wang, Simoncelli and Bovik, Asilomar 2003)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.quality.windows import SCALE_WEIGHTS, SSIM_SIGMA, SSIM_TAPS, gaussian_mean, row_bands, similarity

_MIN_SIDE_FOR_ALL_SCALES = (SSIM_TAPS - 1) * 2 ** (len(SCALE_WEIGHTS) - 1) + 1


def ssim_and_ms_ssim(codes: Tensor, reference_codes: Tensor) -> tuple[float | None, float | None]:
    """Of R'G'B' in 0..1, as the mean of the channels. None where the picture is too small."""
    side = min(codes.shape[1:])
    if side < SSIM_TAPS:
        return None, None
    weights = SCALE_WEIGHTS if side >= _MIN_SIDE_FOR_ALL_SCALES else SCALE_WEIGHTS[:1]
    single = multiple = 0.0
    for channels in zip(codes, reference_codes, strict=True):
        pair = torch.stack(channels)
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
    levels = pair.mean((1, 2), keepdim=True)
    ssim = structure = 0.0
    for rows in row_bands(pair, SSIM_TAPS - 1):
        first, second = centred = pair[:, rows] - levels  # or float32 loses the variance of a flat area
        products = torch.stack([(first * first).addcmul_(second, second), first * second])
        a, b, squares, product = gaussian_mean(torch.cat([centred, products]), SSIM_TAPS, SSIM_SIGMA)
        variances = squares.addcmul(a, a, value=-1).addcmul_(b, b, value=-1)
        local = product.addcmul(a, b, value=-1).mul_(2).add_(0.03**2).div_(variances.add_(0.03**2))
        structure += float(local.sum())
        ssim += float(similarity(a + levels[0], b + levels[1], 0.01**2).mul_(local).sum())
    windows = math.prod(side - SSIM_TAPS + 1 for side in pair.shape[1:])
    return ssim / windows, structure / windows
