"""SR-SIM: Zhang and Li, "A fast and high performance IQA index based on spectral residual", ICIP 2012."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import luminance
from nitlift.colour.ycbcr import BT601_LUMA
from nitlift.quality.windows import gaussian_mean, similarity

_WORKING_SIDE = 256
_TINY = 1e-9


def sr_sim(codes: Tensor, reference_codes: Tensor) -> float:
    factor = max(1, round(min(codes.shape[1:]) / _WORKING_SIDE))
    small = [functional.avg_pool2d(luminance(each, BT601_LUMA), factor) for each in (codes, reference_codes)]
    luma = 255 * torch.stack(small).cpu().double()
    saliency, gradient = _saliency(luma), _scharr_magnitude(luma)
    local = similarity(saliency[0], saliency[1], 0.4) * similarity(gradient[0], gradient[1], 225).sqrt()
    weights = saliency.amax(0) + _TINY  # nothing in a flat picture is salient
    return float((local * weights).sum() / weights.sum())


def _saliency(luma: Tensor) -> Tensor:
    height, width = luma.shape[2:]
    spectrum = torch.fft.fft2(_quartered(luma))
    log_amplitude = (spectrum.abs() + _TINY).log()
    residual = log_amplitude - functional.avg_pool2d(functional.pad(log_amplitude, (1,) * 4, "replicate"), 3, stride=1)
    energy = torch.fft.ifft2(torch.polar(residual.exp(), spectrum.angle())).abs().square()
    blurred = gaussian_mean(functional.pad(energy, (4, 5, 4, 5)), 10, 3.8)
    low, high = blurred.amin((2, 3), keepdim=True), blurred.amax((2, 3), keepdim=True)
    return _resized((blurred - low) / (high - low + _TINY), height, width)


def _quartered(luma: Tensor) -> Tensor:
    """With a mirrored border, as in the authors' MATLAB: the spectrum of a smooth picture depends on it."""
    padded = np.pad(luma.numpy(), [(0, 0), (0, 0), *((8, 8 + -side % 4) for side in luma.shape[2:])], "symmetric")
    return _resized(torch.from_numpy(padded), padded.shape[2] // 4, padded.shape[3] // 4)[..., 2:-2, 2:-2]


def _resized(planes: Tensor, height: int, width: int) -> Tensor:
    return functional.interpolate(planes, (height, width), mode="bicubic", antialias=True)


def _scharr_magnitude(luma: Tensor) -> Tensor:
    across = torch.outer(luma.new_tensor([3, 10, 3]), luma.new_tensor([1, 0, -1])) / 16
    return functional.conv2d(luma, torch.stack([across, across.T])[:, None], padding=1).square().sum(1, True).sqrt()
