"""The prior `round-trip`, which is ours: real SDR is lifted to HDR by a random curve, and is then the target.

The network is not told the curve. It has to judge from the HDR alone where a real picture would have had its white.
"""

import math
from collections.abc import Callable
from random import Random

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import ramp
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.tonemap.bt2446 import MASTER_PEAK_NITS
from nitlift.tonemap.upconvert import direct_mapping

_MOST_STOPS = math.log2(MASTER_PEAK_NITS / REFERENCE_WHITE_NITS)
_CLIPPING_CODE = 0.98  # reduction and JPEG leave clipped areas a little under white


def random_lift(random: Random) -> Callable[[Tensor], Tensor]:
    """From SDR codes to nits, as a camera's gain map goes: direct mapping in the shadows, and more gain towards white.

    A third of the curves raise the shadows too, as a camera does in daylight. What clipped may have been
    anything up to a master's peak.
    """
    white_stops = random.triangular(0.5, 2.1, 1.9)
    clipped_stops = random.uniform(0, 1)
    black_stops = random.uniform(0, white_stops / 2) if random.random() < 1 / 3 else 0
    start_code, bend, by_largest = random.uniform(0.15, 0.55), random.uniform(1, 2), random.random()

    def lift(codes: Tensor) -> Tensor:
        level = torch.lerp(luminance(codes, BT709_LUMA), codes.amax(-3, keepdim=True), by_largest)
        stops = black_stops + (white_stops - black_stops) * ramp(level, start_code, 1) ** bend
        stops = stops + clipped_stops * ramp(level, _CLIPPING_CODE, 1)
        return direct_mapping(codes) * stops.clamp_max(_MOST_STOPS).exp2()

    return lift


def clipped_loss(sdr: Tensor, real: Tensor) -> Tensor:
    """L1, but where the real picture clips the target is white or more, since the network's output is clipped too."""
    return torch.where(real >= _CLIPPING_CODE, 1 - sdr.clamp_max(1), sdr - real).abs().mean()
