"""MaxCLL and MaxFALL (CTA-861.3)."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from nitlift.colour.transfer import pq_encode
from nitlift.kernels.transfer_kernels import peak_and_mean_nits
from nitlift.media.bars import Area, active_area
from nitlift.media.frame import LightLevels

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

    def state(self) -> object:
        """What `absorb` takes, as JSON can hold it."""
        return [self._peak_nits, self._largest_mean_nits, self._active, self._frame_pixels]

    def absorb(self, peak_nits: float, mean_nits: float, active: Sequence[int] | None, frame_pixels: int) -> None:
        """Of a frame or of a chunk. Bars are those of the whole programme, so MaxFALL is not the chunks' largest."""
        self._frame_pixels = frame_pixels
        self._peak_nits = max(self._peak_nits, peak_nits)
        self._largest_mean_nits = max(self._largest_mean_nits, mean_nits)
        if active:
            known = self._active or active
            self._active = Area(*map(min, active[:2], known[:2]), *map(max, active[2:], known[2:]))

    def _add(self, peak_nits: float, mean_nits: float, brightest: Tensor, black: float) -> None:
        has_bars = self._active is None or self._active.pixels < brightest.numel()
        self.absorb(peak_nits, mean_nits, active_area(brightest, black) if has_bars else None, brightest.numel())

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
