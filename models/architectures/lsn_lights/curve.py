"""The generic curve: one gain over direct mapping, the same for every picture."""

import math

import torch
from torch import Tensor, nn

from nitlift.colour import lut
from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep
from nitlift.colour.transfer import REFERENCE_WHITE_NITS
from nitlift.models.lut_models import BAKED_SIZE
from nitlift.tonemap.upconvert import direct_mapping

WHITE_NITS = 296.0  # under 1.5 times reference white, so that a title needs no decision
_RAMP_STARTS = (0.4, 0.46, 0.52, 0.58, 0.64, 0.7, 0.76, 0.82)
_RAMP_CODES = 0.36


class GainCurve(nn.Module):
    """Ramps share out the gain of white. Each follows its own mix of a pixel's largest channel, luma and smallest.

    Whatever the weights, it keeps chromaticity, rises with every channel, and leaves codes under 0.4 alone.
    """

    def __init__(self) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.zeros(len(_RAMP_STARTS)))
        self.mixes = nn.Parameter(torch.zeros(len(_RAMP_STARTS), 3))
        self.white_nits: Tensor
        self.register_buffer("white_nits", torch.tensor(WHITE_NITS))

    def forward(self, codes: Tensor) -> Tensor:
        """SDR codes in 0..1 to BT.2020 nits."""
        levels = codes.amax(-3, keepdim=True), luminance(codes, BT709_LUMA), codes.amin(-3, keepdim=True)
        rise = torch.zeros_like(levels[0])
        for start, share, mix in zip(_RAMP_STARTS, self.shares.softmax(0), self.mixes.softmax(1), strict=True):
            level = mix[0] * levels[0] + mix[1] * levels[1] + mix[2] * levels[2]
            ramp, at_white = (smoothstep(x, start, start + _RAMP_CODES) for x in (level, level.new_ones(())))
            rise = rise + share * ramp / at_white
        return direct_mapping(codes) * (rise * math.log(float(self.white_nits) / REFERENCE_WHITE_NITS)).exp()

    def table(self) -> Tensor:
        return lut.table_of(self(lut.grid_codes(BAKED_SIZE).to(self.shares.device)))
