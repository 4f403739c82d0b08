"""What JPEG does to a picture (ITU-T T.81, 4:2:0), on tensors. Entropy coding is lossless, so is left out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import transform
from nitlift.colour.ycbcr import BT601_LUMA, ycbcr_matrix

_TO_YCBCR = ycbcr_matrix(BT601_LUMA)
_BLOCK = 8

# The example tables of the standard's annex K.
_LUMA_STEPS = (
    (16, 11, 10, 16, 24, 40, 51, 61),
    (12, 12, 14, 19, 26, 58, 60, 55),
    (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62),
    (18, 22, 37, 56, 68, 109, 103, 77),
    (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101),
    (72, 92, 95, 98, 112, 100, 103, 99),
)
_CHROMA_CORNER = ((17, 18, 24, 47), (18, 21, 26, 66), (24, 26, 56, 99), (47, 66, 99, 99))


def quantisers(quality: int) -> Tensor:
    """The luma and the chroma table for a quality of 1 to 100, scaled as libjpeg does.

    >>> quantisers(80)[:, 0, 0].tolist()
    [6, 7]
    """
    chroma = functional.pad(torch.tensor(_CHROMA_CORNER), (0, 4, 0, 4), value=99)
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return ((torch.stack([torch.tensor(_LUMA_STEPS), chroma]) * percent + 50) // 100).clamp(1, 255)


def to_8_bits(codes: Tensor) -> Tensor:
    return (codes.clamp(0, 1) * 255).round() / 255


def jpeg(codes: Tensor, quality: int) -> Tensor:
    """(..., 3, height, width) codes, rounded to 8 bits, compressed and decoded."""
    height, width = codes.shape[-2:]
    batch = to_8_bits(codes).reshape(-1, 3, height, width)
    padded = functional.pad(batch, (0, -width % (2 * _BLOCK), 0, -height % (2 * _BLOCK)), mode="replicate")
    ycbcr = transform(255 * _TO_YCBCR, padded).round()
    luma_steps, chroma_steps = quantisers(quality).to(codes)
    luma = _quantise_blocks(ycbcr[:, :1] - 128, luma_steps) + 128
    chroma = _quantise_blocks(functional.avg_pool2d(ycbcr[:, 1:], 2), chroma_steps)
    ycbcr = torch.cat([luma, functional.interpolate(chroma, scale_factor=2, mode="bilinear")], dim=1)
    return to_8_bits(transform(np.linalg.inv(255 * _TO_YCBCR), ycbcr))[..., :height, :width].reshape(codes.shape)


def _quantise_blocks(planes: Tensor, steps: Tensor) -> Tensor:
    index = torch.arange(_BLOCK).to(planes)
    dct = functional.normalize(torch.cos(index[:, None] * (2 * index + 1) * torch.pi / (2 * _BLOCK)), dim=1)
    blocks = planes.unfold(2, _BLOCK, _BLOCK).unfold(3, _BLOCK, _BLOCK)
    decoded = dct.T @ ((dct @ blocks @ dct.T / steps).round() * steps) @ dct
    return decoded.transpose(3, 4).reshape(planes.shape).round().clamp(-128, 127)
