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
    if decoded.max() <= peak_pq - ringing_pq:
        return luma
    largest, high = decoded.amax(0), functional.max_pool2d(decoded, _BLOCK_PIXELS, ceil_mode=True)
    negated_low = functional.max_pool2d(decoded.neg_(), _BLOCK_PIXELS, ceil_mode=True)
    contrast = functional.max_pool2d((high + negated_low).amax(0, keepdim=True), 3, stride=1, padding=1)
    by_block = ringing_pq * (contrast / _FULL_RINGING_PQ).clamp_max(1)
    room = functional.interpolate(by_block[None], scale_factor=_BLOCK_PIXELS, mode="bilinear")[0, 0]
    excess = largest.add_(room[: luma.shape[0], : luma.shape[1]]).sub_(peak_pq).clamp_min_(0)
    luma_span = float(layout.rgb_to_codes[0].sum())
    return (luma - (excess * luma_span).ceil()).clamp_min(layout.zero_codes[0]).to(torch.int16)
