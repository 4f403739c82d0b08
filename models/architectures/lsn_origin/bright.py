"""The bright branch: how many stops to add to what clipped. It only adds light, so at worst a lamp stays dim."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.colour.ramps import smoothstep
from nitlift.models.architectures.lsn_origin.pooling import settled
from nitlift.models.cues import CLIPPED, CUES, NEARNESS
from nitlift.models.operations import DEFINED, HALVING_TAPS, Operations

MOST_STOPS = 2.25  # over the generic white: the finish stage rolls this off to just under its default peak
_DOWN_WIDTHS = (8, 16, 24, 32, 32)
_TYPICAL = (1.0, 1.0, 0.25, 0.25)
_GUESS_SCALES = (1.0, 4.0)
_SURE_LOG_ODDS = (-0.25, 3.75)
_CROWDED_SHARES = (0.3, 0.8)
_STRIP_PIXELS = (48, 80)
_FRAME_LOG_ODDS = (0.75, 5.0)  # a fault in a frame costs more than a dim lamp


def _conv3x3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class UNet(nn.Module):
    """From cues to two guesses, at half their size: the stops, and the log odds that this is light and no graphic."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = _conv3x3(2 * CUES, _DOWN_WIDTHS[0])
        self.downs = nn.ModuleList(_conv3x3(*widths) for widths in pairwise(_DOWN_WIDTHS))
        self.blocks = nn.ModuleList(_conv3x3(width, width) for width in _DOWN_WIDTHS[1:])
        self.ups = nn.ModuleList(_conv3x3(*widths) for widths in pairwise(_DOWN_WIDTHS[::-1]))
        self.output = _conv3x3(_DOWN_WIDTHS[0], 2)

    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.output.weight.mul_(0.1)

    def forward(self, cues: Tensor) -> Tensor:
        return self.from_half_size(DEFINED.halved(self.embedded(cues, DEFINED)), DEFINED)

    def embedded(self, cues: Tensor, ops: Operations) -> Tensor:
        # An edge's sharpness is the best evidence, and is slow to learn from the levels alone.
        blurred = ops.filtered(functional.pad(cues, [1] * 4, "replicate"), (1, 2, 1))[..., 1:-1, 1:-1]
        edges = torch.sub(cues, blurred, out=ops.room_like(cues)).mul_(16)
        levels = torch.add(-ops.constant(_TYPICAL, cues).view(-1, 1, 1), cues, alpha=2, out=ops.room_like(cues))
        return ops.convolved(ops.joined([levels, edges], 1), self.embed)

    def from_half_size(self, maps: Tensor, ops: Operations) -> Tensor:
        skips: list[Tensor] = []
        for down, block in zip(self.downs, self.blocks, strict=True):
            maps = ops.convolved(ops.halved(maps) if skips else maps, down)
            maps = ops.convolved(maps, block, adds_input=True)
            skips.append(maps)
        for level, (up, skip) in enumerate(zip(self.ups, skips[::-1], strict=True)):
            maps = ops.convolved(ops.merged(maps, skip) if level else skip, up)
        return ops.convolved(maps, self.output, activates=False) * ops.constant(_GUESS_SCALES, maps).view(-1, 1, 1)


def added_stops(guesses: Tensor, sure_log_odds: tuple[float, float] = _SURE_LOG_ODDS) -> Tensor:
    """Exactly zero where a graphic is likelier than a light."""
    return guesses[:, :1].clamp(0, MOST_STOPS) * smoothstep(guesses[:, 1:], *sure_log_odds)


class BrightBranch(nn.Module):
    """(batch, CUES, height, width), sides multiples of 16, to stops at half that size."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet()

    def forward(self, cues: Tensor, ops: Operations = DEFINED) -> Tensor:
        cues = ops.laid_out(cues)
        # A display cannot drive most of the frame to its peak, and a fade to white must end at white.
        means = cues.mean(2, keepdim=True).mean(3, keepdim=True)
        clipped_share, is_needed = means[:, CLIPPED : CLIPPED + 1], (means[:, NEARNESS : NEARNESS + 1] > 0).float()
        share = is_needed * (1 - smoothstep(clipped_share, *_CROWDED_SHARES))
        # A mere strip has no surroundings to tell a lamp by.
        sides = (torch.ones_like(line).sum() for line in (cues[0, 0, 0], cues[0, 0, :, 0]))
        share = share * smoothstep(torch.minimum(*sides), *_STRIP_PIXELS)
        return added_stops(settled(self.guesses(cues, ops), cues, ops, is_frame=True), _FRAME_LOG_ODDS) * share

    def guesses(self, cues: Tensor, ops: Operations) -> Tensor:
        """The mean of two runs a pixel apart. It cancels the last aliasing, which a long straight edge adds up."""
        maps = self.unet.embedded(cues, ops)
        maps = ops.joined([ops.halved(maps), ops.filtered(maps, (*HALVING_TAPS, 0, 0), 2)], 0)
        # As one batch, which also keeps torch to a method whose last bit does not depend on the threads.
        first, second = self.unet.from_half_size(maps, ops).chunk(2)
        second = functional.pad(second, (0, 1, 0, 1), "replicate")
        mean: Tensor = first / 2 + (second[..., :-1, :-1] + second[..., 1:, 1:]) / 4
        return mean
