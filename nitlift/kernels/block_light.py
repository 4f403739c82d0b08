"""What one pass over a PQ picture's planes tells of its light, by blocks and by rows."""

from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.ycbcr_kernels import Planes

BLOCK_PIXELS = 8  # how far ringing spreads


class BlockLight(NamedTuple):
    picture: YCbCrPicture
    largest_pq: Tensor
    """Of any decoded channel in each block."""
    ranges_pq: Tensor
    """The widest of any channel in each block."""
    rows_pq: Tensor
    """The largest in each row of pixels."""
    mean_nits: float
    """Of each pixel's largest channel."""


def block_light(picture: YCbCrPicture) -> BlockLight:
    size = picture.planes[0].shape
    largest, ranges = torch.empty(2, *(-(-side // BLOCK_PIXELS) for side in size))
    of_rows = torch.zeros(size[0], 2, dtype=torch.float64)
    native.call("block_extremes", Planes(*picture), largest, ranges, of_rows)
    return BlockLight(picture, largest, ranges, of_rows[:, 0], float(of_rows[:, 1].sum()) / size.numel())
