"""MaxCLL and MaxFALL (CTA-861.3)."""

import math
from collections.abc import Iterable

from torch import Tensor

from nitlift.kernels.transfer import pq_decode
from nitlift.media.frame import LightLevels
from nitlift.quality.bars import Area, active_area

_BLACK_NITS = 0.1
_ROUNDING_NITS = 0.01  # float error in decoding must not round a whole number up


def measure_light_levels(pq_frames: Iterable[Tensor]) -> LightLevels:
    """The levels of a programme of PQ R'G'B' frames, all of one size.

    Bars are what stays black throughout, so a night scene does not shrink the area that is averaged over.
    They add no light, so each frame's total can be taken before they are known.
    """
    brightest_nits = largest_total_nits = 0.0
    active: Area | None = None
    frame_pixels = 1
    for pq_code in pq_frames:
        nits = pq_decode(pq_code.amax(0))
        frame_pixels = nits.numel()
        brightest_nits = max(brightest_nits, float(nits.max()))
        largest_total_nits = max(largest_total_nits, float(nits.sum()))
        if area := active_area(nits, _BLACK_NITS):
            active = Area(*map(min, area[:2], (active or area)[:2]), *map(max, area[2:], (active or area)[2:]))
    average_nits = min(brightest_nits, largest_total_nits / (active.pixels if active else frame_pixels))
    # Zero would mean "unknown".
    return LightLevels(*(max(1, math.ceil(nits - _ROUNDING_NITS)) for nits in (brightest_nits, average_nits)))
