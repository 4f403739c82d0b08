"""MaxCLL and MaxFALL (CTA-861.3)."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from nitlift.colour.transfer import pq_encode
from nitlift.kernels.transfer_kernels import peak_and_mean_nits
from nitlift.media.frame import LightLevels
from nitlift.quality.bars import Area, active_area

_BLACK_NITS = 0.1
_BLACK_PQ = float(pq_encode(torch.tensor(_BLACK_NITS)))
_ROUNDING_NITS = 0.01  # float error in decoding must not round a whole number up


class LightMeter:
    """Takes the frames of a programme, all of one size.

    Bars are what stays black throughout, so a night scene does not shrink the area that is averaged over.
    They add no light, so each frame's total can be taken before they are known.
    """

    def __init__(self) -> None:
        self._peak_nits = self._largest_mean_nits = 0.0
        self._active: Area | None = None
        self._frame_pixels = 1

    def add(self, brightest_nits: Tensor) -> tuple[float, float]:
        """Given each pixel's largest channel, the frame's peak, and its mean with the bars still in."""
        peak_nits, mean_nits = float(brightest_nits.max()), float(brightest_nits.sum()) / brightest_nits.numel()
        self._add(peak_nits, mean_nits, brightest_nits, _BLACK_NITS)
        return peak_nits, mean_nits

    def add_pq(self, brightest_pq: Tensor) -> None:
        self._add(*peak_and_mean_nits(brightest_pq), brightest_pq, _BLACK_PQ)

    def _add(self, peak_nits: float, mean_nits: float, brightest: Tensor, black: float) -> None:
        self._frame_pixels = brightest.numel()
        self._peak_nits = max(self._peak_nits, peak_nits)
        self._largest_mean_nits = max(self._largest_mean_nits, mean_nits)
        known = self._active
        if (known is None or known.pixels < self._frame_pixels) and (area := active_area(brightest, black)):
            self._active = Area(*map(min, area[:2], (known or area)[:2]), *map(max, area[2:], (known or area)[2:]))

    @property
    def active_share(self) -> float:
        """The part of the frame that is not bars."""
        return self._active.pixels / self._frame_pixels if self._active else 1.0

    @property
    def levels(self) -> LightLevels:
        return whole_levels(self._peak_nits, min(self._peak_nits, self._largest_mean_nits / self.active_share))


def whole_levels(peak_nits: float, average_nits: float) -> LightLevels:
    """Rounded up, and to 1 at least: zero would mean "unknown"."""
    return LightLevels(*(max(1, math.ceil(nits - _ROUNDING_NITS)) for nits in (peak_nits, average_nits)))


def measure_light_levels(pq_frames: Iterable[Tensor]) -> LightLevels:
    """The levels of a programme, from the largest PQ code of each pixel of each frame."""
    meter = LightMeter()
    for brightest_pq in pq_frames:
        meter.add_pq(brightest_pq)
    return meter.levels
