"""Histograms of a PQ picture's light. They take one reading of the picture, where torch would take a dozen."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nitlift.colour.primaries import Primaries, to_xyz
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.kernels import native
from nitlift.kernels.ycbcr_kernels import Planes

BIN_NITS = np.outer(2.0 ** np.arange(-6, 14), 1 + (np.arange(128) + 0.5) / 128).ravel()
"""The middle of each bin, which is within 0.4% of all in it. The first also holds everything darker."""


class LightCounts(NamedTuple):
    largest_channel: NDArray[np.int64]
    luminance: NDArray[np.int64]
    peak_nits: NDArray[np.float32]
    """Of red, green and blue."""


def light_counts(picture: Tensor | YCbCrPicture, primaries: Primaries) -> LightCounts:
    counts, peak_nits = torch.zeros(2, len(BIN_NITS), dtype=torch.int64), torch.zeros(3)
    native.call("light_counts", Planes.of_codes(picture), native.constants(to_xyz(primaries)[1]), counts, peak_nits)
    return LightCounts(counts[0].numpy(), counts[1].numpy(), peak_nits.numpy())
