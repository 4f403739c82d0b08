"""Keeping a decoded PQ picture under the mastering peak.

A picture that respects the peak passes it again when its chroma is subsampled, and when the codec rings at an edge.
"""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ycbcr import YCbCrFormat, YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.block_light import BlockLight, block_light
from nitlift.kernels.ycbcr_kernels import Planes

_FULL_RINGING_PQ = 0.1  # the contrast within a block at which a codec rings its worst
_SPECK_RISE_PQ = 0.05  # how far anything under three pixels wide may stand out at the ceiling of its block


def limit_luma(picture: YCbCrPicture, peak_pq: float, ringing_pq: float) -> BlockLight:
    """Lowers luma in place, wherever a decoded channel would pass the peak less the room that ringing needs there.

    It returns the light that is left.
    """
    light, layout = block_light(picture), picture.layout
    if light.rows_pq.max() <= peak_pq - max(ringing_pq, _speck_room(layout, ringing_pq)):
        return light
    planes, largest, ranges = Planes(*picture), light.largest_pq, light.ranges_pq
    chroma_ranges = torch.empty_like(ranges)
    if _doubles_room(layout):
        native.call("block_chroma_ranges", planes, chroma_ranges)
    ceilings = peak_pq - _room(ranges, chroma_ranges, layout, ringing_pq)
    speck_ceilings = peak_pq - _speck_room(layout, ringing_pq) * (_widest_nearby(ranges) > _SPECK_RISE_PQ)
    old_luma = picture.planes[0].clone(memory_format=torch.contiguous_format)
    limits = native.constants(_luma_span(layout), _SPECK_RISE_PQ)
    native.call("lower_luma", planes, old_luma, largest, ceilings, speck_ceilings, limits)
    return block_light(picture)


def _room(ranges: Tensor, chroma_ranges: Tensor, layout: YCbCrFormat, ringing_pq: float) -> Tensor:
    """For each block, from the ranges of the decoded signal and of the chroma codes in it and next to it."""
    share = (_widest_nearby(ranges) / _FULL_RINGING_PQ).clamp_max(1)
    if _doubles_room(layout):
        share += (_widest_nearby(chroma_ranges) / (_luma_span(layout) * _FULL_RINGING_PQ) - 0.5).clamp(0, 1)
    return ringing_pq * share


def _speck_room(layout: YCbCrFormat, ringing_pq: float) -> float:
    """The 4:2:0 codecs predict from other frames. A speck that moves by half a pixel is predicted too bright, and is
    too small to be worth correcting.
    """
    return 2.25 * ringing_pq * _doubles_room(layout)


def _doubles_room(layout: YCbCrFormat) -> bool:
    """An error in 4:2:0 chroma comes back nearly doubled in red or blue."""
    return layout.subsampling == (2, 2)


def _luma_span(layout: YCbCrFormat) -> float:
    return float(layout.rgb_to_codes[0].sum())


def _widest_nearby(ranges: Tensor) -> Tensor:
    return functional.max_pool2d(ranges[None], 3, stride=1, padding=1)[0]
