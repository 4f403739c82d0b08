"""A frame's highlight stops in a few bytes, which a shot file or a still keeps for the way back to SDR.

More stops on a darker sky can give the same HDR, so the HDR alone does not say how many were added.
"""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.backends.cpu import CpuBackend
from nitlift.colour.ycbcr import YCbCrPicture
from nitlift.models.cues import NEARNESS

CELLS = (9, 16)
_STEPS_A_STOP = 100
_LEAST_LIT_SHARE = 1e-4
_MARGIN_STOPS = 0.008  # half a code at white: to err on this side keeps clipped pixels clipped


def record_of(backend: CpuBackend, codes: Tensor | YCbCrPicture) -> Tensor:
    """For each cell, one more than the mean stops of its near-clipped pixels, in steps; or 0 if it has none."""
    cues = backend.cues(codes)
    stops, lit = _cells(cues, backend.stops_of(cues))
    return ((1 + (stops * _STEPS_A_STOP).round()).clamp(1, 255) * (lit > _LEAST_LIT_SHARE)).byte()


def stops_by_record(backend: CpuBackend, codes: Tensor, record: Tensor) -> Tensor:
    """The back end's stops for a guess at the frame, moved smoothly to the recorded means."""
    if not record.any():
        return torch.zeros(1, 1)
    cues = backend.cues(codes)
    stops = backend.stops_of(cues)
    means, lit = _cells(cues, stops)
    weights = (lit + _LEAST_LIT_SHARE) * (record > 0)
    missing = ((record.float() - 1) / _STEPS_A_STOP - _MARGIN_STOPS - means) * weights
    size = [max(sides) for sides in zip(stops.shape, CELLS, strict=True)]
    missing, weights = functional.interpolate(torch.stack([missing, weights])[None], size, mode="bilinear")[0]
    return torch.clamp_min(stops + missing / (weights + 1e-9), 0)


def _cells(cues: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
    """The mean stops of each cell's near-clipped pixels, and their share of it."""
    lit = cues[NEARNESS].square()
    stops = functional.interpolate(stops[None, None], lit.shape, mode="bilinear")[0, 0]
    total, share = functional.adaptive_avg_pool2d(torch.stack([stops * lit, lit]), CELLS)
    return total / (share + 1e-9), share
