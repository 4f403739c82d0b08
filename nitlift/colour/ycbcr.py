"""Y'CbCr: matrices, integer ranges and chroma subsampling (ITU-R BT.601, BT.709, BT.2020, H.273)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import Matrix, transform

BT601_LUMA = (0.299, 0.587, 0.114)


def ycbcr_matrix(luma_weights: tuple[float, float, float]) -> Matrix:
    """R'G'B' to Y' in 0..1 and Cb, Cr in ±0.5."""
    luma = np.array(luma_weights)
    red, _, blue = np.eye(3)
    return np.stack([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])])


@dataclass(frozen=True)
class YCbCrFormat:
    """How R'G'B' is stored as three integer planes."""

    luma_weights: tuple[float, float, float]
    bits: int
    full_range: bool
    subsampling: tuple[int, int] = (1, 1)  # luma samples to a chroma sample: down, across
    siting: tuple[float, float] = (0.0, 0.0)  # the first chroma sample, in luma samples: down, across
    dithered: bool = False

    @property
    def zero_codes(self) -> tuple[int, int, int]:
        middle = 1 << (self.bits - 1)
        return 0 if self.full_range else middle // 8, middle, middle

    @property
    def rgb_to_codes(self) -> Matrix:
        """R'G'B' to codes counted from `zero_codes`."""
        spans = [2**self.bits - 1] * 3 if self.full_range else np.array([219, 224, 224]) << (self.bits - 8)
        return np.asarray(np.diag(spans) @ ycbcr_matrix(self.luma_weights))

    @property
    def thresholds(self) -> Matrix:
        """What is added to each sample of an 8x8 block before it is rounded down.

        Dither is Bayer's ordered pattern: it keeps the mean, leaves whole codes alone, and stands still.
        """
        order = np.zeros((1, 1))
        for _ in range(3):
            order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
        return (order + 0.5) / order.size if self.dithered else np.full_like(order, 0.5)


class YCbCrPicture(NamedTuple):
    planes: tuple[Tensor, Tensor, Tensor]
    layout: YCbCrFormat


def planes_to_rgb(planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat) -> Tensor:
    """Integer planes to unclipped R'G'B', with chroma interpolated linearly."""
    luma, *chroma = (plane.float() - zero for plane, zero in zip(planes, layout.zero_codes, strict=True))
    both = torch.stack(chroma)
    for axis, size, factor, site in zip((1, 2), luma.shape, layout.subsampling, layout.siting, strict=True):
        position = ((torch.arange(size) - site) / factor).clamp(0, both.shape[axis] - 1)
        weight = position.frac()[:, None] if axis == 1 else position.frac()
        before, after = (both.index_select(axis, at.long()) for at in (position.floor(), position.ceil()))
        both = torch.lerp(before, after, weight)
    return transform(np.linalg.inv(layout.rgb_to_codes), torch.cat([luma[None], both]))


def rgb_to_planes(signal: Tensor, layout: YCbCrFormat) -> tuple[Tensor, Tensor, Tensor]:
    """R'G'B', clipped to 0..1, to int16 planes. Halved chroma is sited top left, as BT.2100 has it."""
    codes = transform(layout.rgb_to_codes, signal.clamp(0, 1))
    both = codes[1:]
    for axis, factor in zip((1, 2), layout.subsampling, strict=True):
        if factor == 2:
            last = both.shape[axis] - 1
            taps = [both.index_select(axis, (torch.arange(0, last + 1, 2) + i).clamp(0, last)) for i in (-1, 0, 1)]
            both = (taps[0] + 2 * taps[1] + taps[2]) / 4
    rows, columns = (torch.arange(side) % 8 for side in signal.shape[1:])
    thresholds = torch.tensor(layout.thresholds).float()[rows][:, columns]
    luma, cb, cr = (
        (plane + zero + thresholds[: len(plane), : plane.shape[1]]).clamp(0, 2**layout.bits - 1).to(torch.int16)
        for plane, zero in zip((codes[0], *both), layout.zero_codes, strict=True)
    )
    return luma, cb, cr
