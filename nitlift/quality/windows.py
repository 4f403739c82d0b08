"""What the structural metrics share."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

SSIM_TAPS, SSIM_SIGMA = 11, 1.5
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # MS-SSIM's, from the finest

_BLOCK = 32


def row_bands(picture: Tensor, overlap: int = 0, pixels: int = 1 << 16) -> list[slice]:
    """Rows to work on at a time, so that temporaries stay in a CPU's cache. Each runs `overlap` rows into the next."""
    height, width = picture.shape[-2:]
    rows = _BLOCK * max(1, round(pixels / (_BLOCK * width))) if picture.is_cpu else height
    return [slice(top, top + rows + overlap) for top in range(0, height - overlap, rows)]


def gaussian_mean(planes: Tensor, taps: int, sigma: float) -> Tensor:
    """A Gaussian blur of the last two dimensions, only where the whole window fits.

    As products of blocks with a banded matrix, it is several times as fast as a convolution.
    """
    band, span = _gaussian_band(taps, sigma).to(planes), _BLOCK + taps - 1
    height, width = (side - taps + 1 for side in planes.shape[-2:])
    if height % _BLOCK or width % _BLOCK:
        planes = functional.pad(planes, (0, -width % _BLOCK, 0, -height % _BLOCK))
    down = torch.cat([band @ rows.mT for rows in planes.unfold(-2, span, _BLOCK).unbind(-3)], dim=-2)
    blocks = down.flatten(0, -2).unfold(1, span, _BLOCK).transpose(0, 1)
    across = torch.bmm(blocks, band.T.expand(len(blocks), -1, -1))
    return across.transpose(0, 1).reshape(*down.shape[:-1], -1)[..., :height, :width]


def gaussian_weights(taps: int, sigma: float) -> Tensor:
    return (-(torch.arange(taps, dtype=torch.float64) - (taps - 1) / 2).square() / (2 * sigma**2)).softmax(0)


@cache
def _gaussian_band(taps: int, sigma: float) -> Tensor:
    weights = gaussian_weights(taps, sigma)
    return torch.stack([functional.pad(weights, (n, _BLOCK - 1 - n)) for n in range(_BLOCK)])


def similarity(a: Tensor, b: Tensor, constant: float) -> Tensor:
    return (a * b).mul_(2).add_(constant).div_((a * a).addcmul_(b, b).add_(constant))
