"""The little that is kept of each frame in order to find cuts and to ease the lift."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.transfer import BT1886_GAMMA, power
from nitlift.kernels.transfer_kernels import signed_bt1886
from nitlift.media.bars import without_bars

BINS_TO_WHITE = 255
BINS = round(MAX_CODE * BINS_TO_WHITE) + 1
SAMPLES = 1 << 16
_THUMBNAIL_SIZE = (18, 32)


@dataclass(frozen=True)
class Survey:
    thumbnail: Tensor
    """SDR codes of the whole frame, (3, 18, 32)."""
    histogram: Tensor
    """The share of the picture, without its bars, that is as bright as each 8-bit grey and super-white."""


def sampling_step(pixels: int) -> int:
    """A survey reads only `codes[:, ::step, ::step]`, and all of that if it is given no more."""
    return max(1, math.isqrt(pixels // SAMPLES))


def survey(codes: Tensor) -> Survey:
    sample = surveyed_sample(codes).cpu()
    return Survey(thumbnail_of(sample), histogram_of(without_bars(sample)))


def surveyed_sample(picture: Tensor) -> Tensor:
    step = sampling_step(picture[0].numel())
    return picture[:, ::step, ::step].contiguous()


def thumbnail_of(sample: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(sample.clamp(0, 1), _THUMBNAIL_SIZE)


def histogram_of(codes: Tensor) -> Tensor:
    grey_code = power(luminance(signed_bt1886(codes), BT709_LUMA).clamp_min(0), 1 / BT1886_GAMMA)
    counts = torch.bincount((grey_code * BINS_TO_WHITE).round().clamp_max(BINS - 1).long().flatten(), minlength=BINS)
    return counts / counts.sum()
