"""The bright branch of `lsn-origin`: a U-Net that guesses the stops that clipping took."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep
from nitlift.models.architectures.retired.origin_pooling import (
    CLIPPED,
    HALVING_TAPS,
    NEARNESS,
    enlarged,
    filtered,
    halved,
    settled,
)
from nitlift.models.overview import resampled, size_of

MOST_STOPS = 2.25
_WIDTHS = (8, 16, 24, 32, 32)


def cues_of(codes: Tensor) -> Tensor:
    """Luma, the largest channel, and two ramps up to clipping, at about 480x272."""
    size, codes = size_of(codes), codes.clamp(0, 1)
    scale = (272 * 480 / (size[0].float() * size[1].float())).sqrt().clamp_max(4)
    working = (size * scale / 16 + 0.5).floor().clamp(1, 256).long() * 16  # only a strip, which is not lit, is longer
    top_code = codes.amax(0, keepdim=True)
    cues = luminance(codes, BT709_LUMA), top_code, smoothstep(top_code, 0.85, 0.99), smoothstep(top_code, 0.95, 1.0)
    return resampled(torch.cat(cues), working, 1.8)


def _conv3x3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _activated(layer: nn.Module, maps: Tensor) -> Tensor:
    return functional.leaky_relu(layer(maps), 0.1)


class UNet(nn.Module):
    """From cues to two guesses, at half their size: the stops, and the log odds that this is light and no graphic."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = _conv3x3(8, _WIDTHS[0])
        self.downs = nn.ModuleList(_conv3x3(*widths) for widths in pairwise(_WIDTHS))
        self.blocks = nn.ModuleList(_conv3x3(width, width) for width in _WIDTHS[1:])
        self.ups = nn.ModuleList(_conv3x3(*widths) for widths in pairwise(_WIDTHS[::-1]))
        self.output = _conv3x3(_WIDTHS[0], 2)

    def forward(self, cues: Tensor) -> Tensor:
        """The mean of two runs a pixel apart, which cancels aliasing."""
        blurred = filtered(functional.pad(cues, [1] * 4, "replicate"), (1, 2, 1))[..., 1:-1, 1:-1]
        levels = 2 * cues - cues.new_tensor((1.0, 1.0, 0.25, 0.25)).view(-1, 1, 1)
        maps = _activated(self.embed, torch.cat([levels, 16 * (cues - blurred)], 1))
        maps, skips = torch.cat([halved(maps), filtered(maps, (*HALVING_TAPS, 0, 0), 2)]), list[Tensor]()
        for down, block in zip(self.downs, self.blocks, strict=True):
            maps = _activated(down, halved(maps) if skips else maps)
            skips.append(maps := maps + _activated(block, maps))
        for level, (up, skip) in enumerate(zip(self.ups, skips[::-1], strict=True)):
            maps = _activated(up, enlarged(maps, 2) + skip if level else skip)
        first, second = (self.output(maps) * maps.new_tensor((1.0, 4.0)).view(-1, 1, 1)).chunk(2)
        second = functional.pad(second, (0, 1, 0, 1), "replicate")
        mean: Tensor = first / 2 + (second[..., :-1, :-1] + second[..., 1:, 1:]) / 4
        return mean


class BrightBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet()

    def forward(self, cues: Tensor) -> Tensor:
        """The stops to add. They fade out where most of the frame clips, and on a mere strip of picture."""
        cues = cues.contiguous(memory_format=torch.channels_last)
        means = cues.mean(2, keepdim=True).mean(3, keepdim=True)
        clipped_share, is_needed = means[:, CLIPPED : CLIPPED + 1], (means[:, NEARNESS : NEARNESS + 1] > 0).float()
        sides = (torch.ones_like(line).sum() for line in (cues[0, 0, 0], cues[0, 0, :, 0]))
        share = is_needed * (1 - smoothstep(clipped_share, 0.3, 0.8)) * smoothstep(torch.minimum(*sides), 48, 80)
        stops, log_odds = settled(self.unet(cues), cues).chunk(2, dim=1)
        return stops.clamp(0, MOST_STOPS) * smoothstep(log_odds, 0.75, 5.0) * share
