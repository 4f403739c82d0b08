"""MaxCLL and MaxFALL (CTA-861.3)."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.colour.transfer import pq_encode
from nitlift.kernels.block_light import BLOCK_PIXELS, BlockLight
from nitlift.kernels.transfer_kernels import peak_and_mean_nits, pq_decode
from nitlift.kernels.ycbcr_kernels import planes_to_largest
from nitlift.media.bars import Area, active_area
from nitlift.media.frame import LightLevels

_BLACK_NITS = 0.1
_BLACK_PQ = float(pq_encode(torch.tensor(_BLACK_NITS)))
_ROUNDING_NITS = 0.01  # float error in decoding must not round a whole number up


class FrameLight(NamedTuple):
    """Of a frame, or of a chunk. JSON can hold it."""

    peak_nits: float
    means_nits: Sequence[float]
    """With the bars still in: the mean by which the brightest frame is chosen, and the one that is stated for it."""
    active: Sequence[int] | None
    frame_pixels: int


class LightMeter:
    """Takes the frames of a programme, all of one size.

    Bars are what stays black throughout, so a night scene does not shrink the area that is averaged over.
    They add no light, so each frame's total can be taken before they are known.
    """

    def __init__(self) -> None:
        self._peak_nits, self._means_nits = 0.0, [0.0, 0.0]
        self._active: Area | None = None
        self._frame_pixels = 1

    def add(self, brightest_nits: Tensor) -> tuple[float, float]:
        """Given each pixel's largest channel, the frame's peak, and its mean with the bars still in."""
        peak_nits, mean_nits = float(brightest_nits.max()), float(brightest_nits.sum()) / brightest_nits.numel()
        self._add(peak_nits, mean_nits, brightest_nits, _BLACK_NITS)
        return peak_nits, mean_nits

    def light_of_planes(self, light: BlockLight) -> FrameLight:
        """To be absorbed. It changes nothing, so any thread may ask."""
        (height, width), known = light.picture.planes[0].shape, self._active
        rows, columns = ((lines > _BLACK_PQ).nonzero() for lines in (light.rows_pq, light.largest_pq.amax(0)))
        is_known = not len(rows) or (
            known
            and known.top <= rows[0] <= rows[-1] < known.bottom
            and known.left <= BLOCK_PIXELS * columns[0]
            and min(BLOCK_PIXELS * (int(columns[-1]) + 1), width) <= known.right
        )
        active = None if is_known else active_area(planes_to_largest(*light.picture), _BLACK_PQ)
        peak_nits = float(pq_decode(light.largest_pq.amax()))
        return FrameLight(peak_nits, (light.mean_nits, light.mean_nits), active, height * width)

    def add_pq(self, brightest_pq: Tensor) -> None:
        self._add(*peak_and_mean_nits(brightest_pq), brightest_pq, _BLACK_PQ)

    def state(self) -> FrameLight:
        return FrameLight(self._peak_nits, self._means_nits, self._active, self._frame_pixels)

    def absorb(self, light: FrameLight) -> None:
        """Bars are those of the whole programme, so MaxFALL is not the largest of the chunks'."""
        peak_nits, means_nits, active, self._frame_pixels = light
        self._peak_nits = max(self._peak_nits, peak_nits)
        self._means_nits = max(self._means_nits, [*means_nits])
        if active:
            known = self._active or active
            self._active = Area(*map(min, active[:2], known[:2]), *map(max, active[2:], known[2:]))

    def restate_mean(self, mean_nits: float) -> None:
        """That of the brightest frame, once it has been decoded."""
        self._means_nits[1] = mean_nits

    def _add(self, peak_nits: float, mean_nits: float, brightest: Tensor, black: float) -> None:
        has_bars = self._active is None or self._active.pixels < brightest.numel()
        active = active_area(brightest, black) if has_bars else None
        self.absorb(FrameLight(peak_nits, (mean_nits, mean_nits), active, brightest.numel()))

    @property
    def active_share(self) -> float:
        """The part of the frame that is not bars."""
        return self._active.pixels / self._frame_pixels if self._active else 1.0

    @property
    def levels(self) -> LightLevels:
        return whole_levels(self._peak_nits, min(self._peak_nits, self._means_nits[1] / self.active_share))


def whole_levels(peak_nits: float, average_nits: float) -> LightLevels:
    """Rounded up, and to 1 at least: zero would mean "unknown"."""
    return LightLevels(*(max(1, math.ceil(nits - _ROUNDING_NITS)) for nits in (peak_nits, average_nits)))


def measure_light_levels(pq_frames: Iterable[Tensor]) -> LightLevels:
    """The levels of a programme, from the largest PQ code of each pixel of each frame."""
    meter = LightMeter()
    for brightest_pq in pq_frames:
        meter.add_pq(brightest_pq)
    return meter.levels
