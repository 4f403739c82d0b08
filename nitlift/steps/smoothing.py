"""Edge-aware smoothing, for debanding and for taking grain out.

Along rows and then along columns, Y'CbCr is averaged over doubling distances wherever the neighbours are alike.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA, transform
from nitlift.colour.ycbcr import ycbcr_matrix

TEXTURE_REACH = 4
_TO_YCBCR = ycbcr_matrix(BT709_LUMA)
_TO_RGB = np.linalg.inv(_TO_YCBCR)


class Smoothing(NamedTuple):
    """Limits are in SDR codes. Smoothing is full up to the first of a pair, and absent from the second."""

    passes: int
    step_limits: tuple[float, float]
    texture_limits: tuple[float, float] = (0.0, 0.0)
    """Limits on texture: how far luma goes back and forth nearby."""
    max_change: float = 1.0

    @property
    def is_restrained(self) -> bool:
        return self.max_change < 1


DEBANDING = Smoothing(5, (1.35 / 255, 2 / 255), (2.5 / 255, 4 / 255), 0.5 / 219)
"""Turns the one-code steps of a gradient back into a slope. The result stays a value that the source could have been
rounded from, at 8 bits. `fine_detail.py` finds where the picture is finer than that.
"""
DEGRAINING = Smoothing(3, (12 / 255, 24 / 255))


def smoothed(codes: Tensor, smoothing: Smoothing) -> Tensor:
    """(3, height, width) SDR codes, clipped to 0..1 and smoothed."""
    return to_codes(_along_rows(_along_rows(to_ycbcr(codes), smoothing).mT, smoothing).mT)


def to_ycbcr(codes: Tensor) -> Tensor:
    return transform(_TO_YCBCR, codes.clamp(0, 1))


def to_codes(ycbcr: Tensor) -> Tensor:
    return transform(_TO_RGB, ycbcr).clamp(0, 1)


def averaged(ycbcr: Tensor, before: Tensor, after: Tensor, smoothing: Smoothing) -> Tensor:
    before, after = before - ycbcr, after - ycbcr
    step = torch.maximum(before.abs(), after.abs()).amax(0)
    return ycbcr + (before + after) * fade_out(step, smoothing.step_limits, 0.25)


def restrained(ycbcr: Tensor, smooth: Tensor, luma: Tensor, smoothing: Smoothing) -> Tensor:
    """`luma` has a plane for each pixel within reach."""
    texture = (luma[1:] - luma[:-1]).abs().sum(0) - (luma[-1] - luma[0]).abs()  # zero on any slope
    change = (smooth - ycbcr).clamp(-smoothing.max_change, smoothing.max_change)
    return ycbcr + change * fade_out(texture, smoothing.texture_limits)


def _along_rows(ycbcr: Tensor, smoothing: Smoothing) -> Tensor:
    smooth = ycbcr
    for distance in (2**index for index in range(smoothing.passes)):
        smooth = averaged(smooth, _shifted(smooth, -distance), _shifted(smooth, distance), smoothing)
    if not smoothing.is_restrained:
        return smooth
    luma = torch.stack([_shifted(ycbcr[0], offset) for offset in range(-TEXTURE_REACH, TEXTURE_REACH + 1)])
    return restrained(ycbcr, smooth, luma, smoothing)


def _shifted(rows: Tensor, offset: int) -> Tensor:
    """Each pixel's neighbour. Rows are mirrored through their end pixels, so that a slope carries on."""
    last = rows.shape[-1] - 1
    index = torch.arange(last + 1, device=rows.device) + offset
    nearest = index.clamp(0, last)
    return 2 * rows[..., nearest] - rows[..., (2 * nearest - index).clamp(0, last)]


def fade_out(value: Tensor, limits: tuple[float, float], top: float = 1.0) -> Tensor:
    slope = top / (limits[1] - limits[0])
    return (slope * limits[1] - slope * value).clamp(0, top)
