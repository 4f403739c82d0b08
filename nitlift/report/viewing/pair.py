"""An HDR frame and its source, on one grid of pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nitlift.colour.primaries import luminance
from nitlift.kernels.transfer_kernels import pq_encode
from nitlift.quality.flicker import ITP_PER_PQ_CODE

Plane = NDArray[Any]

_WHITE_CODE = 0.94  # a codec leaves clipped white a few codes short
_SMOOTH_CODES = 0.08


@dataclass(frozen=True)
class ViewedPair:
    """Pictures are (3, height, width). A level is the PQ code of luminance in units of ΔE_ITP: 10% of light is 7."""

    nits: Tensor
    codes: Tensor
    direct_nits: Tensor
    """The source by direct mapping."""

    @cached_property
    def y_nits(self) -> Plane:
        return luminance(self.nits)[0].numpy()

    @cached_property
    def direct_y_nits(self) -> Plane:
        return luminance(self.direct_nits)[0].numpy()

    @cached_property
    def level(self) -> Plane:
        return _level(self.nits)

    @cached_property
    def source_level(self) -> Plane:
        return _level(self.direct_nits)

    @cached_property
    def top_code(self) -> Plane:
        """The source's largest channel."""
        return np.asarray(self.codes.numpy().max(0))

    @cached_property
    def is_white(self) -> Plane:
        return np.asarray(self.codes.numpy().min(0) > _WHITE_CODE)

    @cached_property
    def is_smooth(self) -> Plane:
        """Away from edges in the source, where a codec blurs colour and level."""
        codes, steps = self.codes.numpy(), np.zeros(self.codes.shape[1:], np.float32)
        steps[1:] = np.abs(np.diff(codes, axis=1)).max(0)
        steps[:, 1:] = np.maximum(steps[:, 1:], np.abs(np.diff(codes, axis=2)).max(0))
        return running(np.minimum, running(np.minimum, steps < _SMOOTH_CODES, 2, 0), 2, 1)


def _level(nits: Tensor) -> Plane:
    return pq_encode(luminance(nits)[0]).mul_(ITP_PER_PQ_CODE).numpy()


def running(combine: np.ufunc, plane: Plane, length: int, axis: int) -> Plane:
    """The maximum or minimum over windows that start at each pixel, cut short at the far edge.

    >>> running(np.maximum, np.array([[0, 0, 0, 5, 0, 1]]), 3, 1).tolist()
    [[0, 5, 5, 5, 1, 1]]
    """
    result, covered = plane.swapaxes(0, axis), 1
    while covered < length:
        shift, previous, result = min(covered, length - covered), result, np.empty_like(result)
        combine(previous[:-shift], previous[shift:], out=result[:-shift])
        result[-shift:] = previous[-shift:]
        covered += shift
    return result.swapaxes(0, axis)


def around(combine: np.ufunc, plane: Plane, radius: int) -> Plane:
    """The maximum or minimum over the square about each pixel."""
    padded, side = np.pad(plane, ((radius, 0), (radius, 0)), "edge"), 2 * radius + 1
    return running(combine, running(combine, padded, side, 0), side, 1)[: plane.shape[0], : plane.shape[1]]
