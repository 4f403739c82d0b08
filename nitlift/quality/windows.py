"""What the structural metrics share."""

import torch
from torch import Tensor

SSIM_TAPS, SSIM_SIGMA = 11, 1.5
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # MS-SSIM's, from the finest


def gaussian_mean(planes: Tensor, taps: int, sigma: float) -> Tensor:
    """A Gaussian blur of the last two dimensions, only where the whole window fits."""
    weights = (-(torch.arange(taps, dtype=torch.float64) - (taps - 1) / 2).square() / (2 * sigma**2)).softmax(0)
    for axis in (-1, -2):
        size = planes.shape[axis] - taps + 1
        total = torch.zeros_like(planes.narrow(axis, 0, size))
        for offset, weight in enumerate(weights.tolist()):
            total.add_(planes.narrow(axis, offset, size), alpha=weight)
        planes = total
    return planes


def similarity(a: Tensor, b: Tensor, constant: float) -> Tensor:
    return (2 * a * b + constant) / (a.square() + b.square() + constant)
