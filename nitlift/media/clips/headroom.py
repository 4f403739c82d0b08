"""Keeping a decoded PQ picture under the mastering peak.

A picture that respects the peak passes it again when its chroma is subsampled, and when the codec rings at an edge.
"""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ycbcr import YCbCrFormat
from nitlift.kernels.ycbcr import planes_to_rgb

_BLOCK_PIXELS = 8  # how far ringing spreads
_FULL_RINGING_PQ = 0.1  # the contrast within a block at which a codec rings its worst


def limited_luma(
    planes: tuple[Tensor, Tensor, Tensor], layout: YCbCrFormat, peak_pq: float, ringing_pq: float
) -> Tensor:
    """Luma, lowered wherever a decoded channel would pass the peak less the room that ringing needs there."""
    luma, decoded = planes[0], planes_to_rgb(planes, layout)
    if decoded.max() <= peak_pq - 2 * ringing_pq:
        return luma
    largest, luma_span = decoded.amax(0), float(layout.rgb_to_codes[0].sum())
    by_block = ringing_pq * (_contrast(decoded, _BLOCK_PIXELS) / _FULL_RINGING_PQ).clamp_max(1)
    if layout.subsampling == (2, 2):  # an error in chroma comes back nearly doubled in red or blue
        chroma = _contrast(torch.stack(planes[1:]) / luma_span, _BLOCK_PIXELS // 2)
        by_block += ringing_pq * (chroma / _FULL_RINGING_PQ - 0.5).clamp(0, 1)
    room = functional.interpolate(by_block[None], scale_factor=_BLOCK_PIXELS, mode="bilinear")[0, 0]
    excess = largest.add_(room[: luma.shape[0], : luma.shape[1]]).sub_(peak_pq).clamp_min_(0)
    return (luma - (excess * luma_span).ceil()).clamp_min(layout.zero_codes[0]).to(torch.int16)


def _contrast(planes: Tensor, block: int) -> Tensor:
    """The widest range of any plane within each block, or a block next to it. It negates the planes."""
    high = functional.max_pool2d(planes, block, ceil_mode=True)
    negated_low = functional.max_pool2d(planes.neg_(), block, ceil_mode=True)
    return functional.max_pool2d((high + negated_low).amax(0, keepdim=True), 3, stride=1, padding=1)
