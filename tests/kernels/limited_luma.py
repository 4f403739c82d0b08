"""What `limit_luma` computes, in plain torch."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ycbcr import YCbCrPicture, planes_to_rgb
from nitlift.kernels.block_light import BLOCK_PIXELS
from nitlift.media.clips.encoding.headroom import _SPECK_RISE_PQ, _luma_span, _room, _speck_room


def limited_luma_definition(picture: YCbCrPicture, peak_pq: float, ringing_pq: float) -> Tensor:
    """Luma, lowered wherever a decoded channel would pass the peak less the room that ringing needs there."""
    (luma, *chroma), layout = picture
    decoded = planes_to_rgb(*picture)
    ranges = _ranges(decoded, BLOCK_PIXELS), _ranges(torch.stack(chroma).float(), BLOCK_PIXELS // 2)
    by_block = _room(*ranges, layout, ringing_pq)
    room = functional.interpolate(by_block[None, None], scale_factor=BLOCK_PIXELS, mode="bilinear")[0, 0]
    over_peak, rise = decoded.amax(0) - peak_pq, (luma - _without_specks(luma)) / _luma_span(layout)
    as_speck = torch.minimum(over_peak + _speck_room(layout, ringing_pq), rise - _SPECK_RISE_PQ)
    excess = torch.maximum(over_peak + room[: luma.shape[0], : luma.shape[1]], as_speck).clamp_min(0)
    return (luma - (excess * _luma_span(layout)).ceil()).clamp_min(layout.zero_codes[0]).to(torch.int16)


def _without_specks(luma: Tensor) -> Tensor:
    """The morphological opening by a square of three."""
    lowest = -functional.max_pool2d(-luma[None].float(), 3, stride=1, padding=1)
    return functional.max_pool2d(lowest, 3, stride=1, padding=1)[0]


def _ranges(planes: Tensor, block: int) -> Tensor:
    """The widest range of any plane within each block."""
    high, negated_low = (functional.max_pool2d(values, block, ceil_mode=True) for values in (planes, -planes))
    return (high + negated_low).amax(0)
