"""Keeping a PQ master under the peak: a frame that decodes above it is encoded again, lower where it did.

Only codecs that code each frame alone are treated so. The others are for distribution, and ring more than can be
taken out of a picture unseen.
"""

import torch
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange
from torch import Tensor
from torch.nn import functional

from nitlift.colour.primaries import BT2020_LUMA
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels.ycbcr_kernels import planes_to_largest
from nitlift.media.clips.pixels import split_alpha

_BLOCK_PIXELS = 16
# For each retry: the margin in PQ code, and the least hardness that a block is taken to have. The last retry must all
# but surely succeed.
RETRIES = ((0.008, 0.0), (0.03, 0.5))
_HARD_EDGE_PQ = 0.1
_TOP_PQ = 0.2  # pixels this far under the brightest one nearby keep their level


def largest_channel(picture: VideoFrame) -> Tensor:
    return planes_to_largest(*pq_planes(picture))


def lower_overshoot(
    picture: VideoFrame, decoded_pq: Tensor, limit_pq: float, margin_pq: float, least_hardness: float
) -> None:
    """The coding error is drawn anew, so a hard edge that is nearer the peak than the worst excess is at fault too."""
    highest, lowest = _by_block(decoded_pq), -_by_block(-decoded_pq)
    hardness = ((highest - lowest) / _HARD_EDGE_PQ).clamp(least_hardness, 1)
    excess = highest - limit_pq + hardness * (highest.max() - limit_pq + margin_pq)
    _lower(pq_planes(picture), (excess + margin_pq) * (excess > 0))


def pq_planes(picture: VideoFrame) -> YCbCrPicture:
    """Of a PQ picture in the layout that nitlift writes. They share its memory."""
    planes, _ = split_alpha(picture, ColorRange.MPEG, (0.0, 0.0), lambda: BT2020_LUMA)
    assert isinstance(planes, YCbCrPicture)
    return planes


def _lower(picture: YCbCrPicture, depths_pq: Tensor) -> None:
    """In place. Only the highlights of a block go down, and the change fades out around it."""
    luma, largest = picture.planes[0], planes_to_largest(*picture)
    depth, top = (_by_pixel(_spread(blocks), luma.shape) for blocks in (depths_pq, _by_block(largest)))
    share = (1 - (top - largest) / depth.clamp_min(_TOP_PQ)).clamp(0, 1)
    codes = (depth * share * float(picture.layout.rgb_to_codes[0].sum())).round()
    luma.copy_((luma - codes).clamp_min(picture.layout.zero_codes[0]))


def _by_block(values: Tensor) -> Tensor:
    return functional.max_pool2d(values[None], _BLOCK_PIXELS, ceil_mode=True)[0]


def _spread(blocks: Tensor) -> Tensor:
    return functional.max_pool2d(blocks[None], 3, stride=1, padding=1)[0]


def _by_pixel(blocks: Tensor, size: torch.Size) -> Tensor:
    enlarged = functional.interpolate(blocks[None, None], scale_factor=_BLOCK_PIXELS, mode="bilinear")
    return enlarged[0, 0, : size[0], : size[1]]
