"""MaxCLL and MaxFALL (CTA-861.3)."""

import math
from collections.abc import Iterable

from torch import Tensor

from nitlift.kernels.transfer import pq_decode
from nitlift.media.frame import LightLevels
from nitlift.quality.bars import Area, active_area

_BLACK_NITS = 0.1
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
        self._frame_pixels = brightest_nits.numel()
        peak_nits, mean_nits = float(brightest_nits.max()), float(brightest_nits.sum()) / self._frame_pixels
        self._peak_nits = max(self._peak_nits, peak_nits)
        self._largest_mean_nits = max(self._largest_mean_nits, mean_nits)
        known = self._active
        if (known is None or known.pixels < self._frame_pixels) and (area := active_area(brightest_nits, _BLACK_NITS)):
            self._active = Area(*map(min, area[:2], (known or area)[:2]), *map(max, area[2:], (known or area)[2:]))
        return peak_nits, mean_nits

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
    """The levels of a programme of PQ R'G'B' frames."""
    meter = LightMeter()
    for pq_code in pq_frames:
        meter.add(pq_decode(pq_code.amax(0)))
    return meter.levels
