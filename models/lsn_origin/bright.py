"""The bright branch: how many stops to add to what clipped. It can only add, so a doubt costs a dim lamp."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nitlift.models.lsn_origin.cues import CLIPPED, CUES, NEARNESS
from nitlift.models.lsn_origin.curve import smoothstep

MOST_STOPS = 2.25  # over the generic white: the finish stage rolls this off to just under its default peak
_DOWN_WIDTHS = (8, 16, 24, 32, 32)
_TYPICAL = (1.0, 1.0, 0.25, 0.25)
_GUESS_SCALES = (1.0, 4.0)
_SURE_LOG_ODDS = (-0.25, 3.75)
_HALVING_TAPS = (1, 5, 10, 10, 5, 1)
_SMOOTHING_TAPS = (1, 4, 8, 11, 12, 11, 8, 4, 1)
_FAINT_WEIGHT = 0.02
_RIM_SHARES = (0.0, 0.2)
_EDGE_PIXELS = 10
_JOINED_SHARES = (0.15, 0.65)
_DIFFUSION_LEVELS = 7
_CROWDED_SHARES = (0.3, 0.8)
_STRIP_PIXELS = (48, 80)
# A frame has larger highlights than a training patch, and a fault in it costs more than a dim lamp.
_FRAME_ROUNDS, _FRAME_LOG_ODDS = 2, (0.75, 5.0)


def _filtered(maps: Tensor, taps: tuple[int, ...], stride: int = 1) -> Tensor:
    line = torch.tensor(taps, dtype=maps.dtype, device=maps.device) / sum(taps)
    channels, margin = int(maps.shape[1]), (len(taps) - stride) // 2
    kernel = (line[:, None] * line).expand(channels, 1, -1, -1).contiguous()
    return functional.conv2d(maps, kernel, stride=stride, padding=margin, groups=channels)


def halved(maps: Tensor) -> Tensor:
    """With a low-pass filter: a plain stride would make a lamp flicker as it moves."""
    return _filtered(maps, _HALVING_TAPS, 2)


def _conv3x3(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _activated(maps: Tensor) -> Tensor:
    return functional.leaky_relu(maps, 0.1, inplace=True)


def _enlarged(maps: Tensor, factor: int = 2) -> Tensor:
    return functional.interpolate(maps, scale_factor=float(factor), mode="bilinear")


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
        return self.from_half_size(halved(self.embedded(cues)))

    def embedded(self, cues: Tensor) -> Tensor:
        # How hard an edge is tells most, and is slow to learn from the levels alone.
        edges = 16 * (cues - _filtered(functional.pad(cues, [1] * 4, "replicate"), (1, 2, 1))[..., 1:-1, 1:-1])
        levels = 2 * cues - cues.new_tensor(_TYPICAL).view(-1, 1, 1)
        return _activated(self.embed(torch.cat([levels, edges], dim=1)))

    def from_half_size(self, maps: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for down, block in zip(self.downs, self.blocks, strict=True):
            maps = _activated(down(halved(maps) if skips else maps))
            maps = maps + _activated(block(maps))
            skips.append(maps)
        for level, (up, skip) in enumerate(zip(self.ups, skips[::-1], strict=True)):
            maps = _activated(up(_enlarged(maps) + skip if level else skip))
        guesses: Tensor = self.output(maps) * maps.new_tensor(_GUESS_SCALES).view(-1, 1, 1)
        return guesses


def settled(guesses: Tensor, cues: Tensor, rounds: int = 1) -> Tensor:
    """The guesses, pooled over each connected highlight. Local ones would blotch it, and flicker as it moves."""
    nearness = halved(cues[:, NEARNESS : NEARNESS + 1])
    # The middle of a large clipped area holds no evidence, and so follows its rim.
    unclipped = _enlarged(_filtered(halved(halved(halved(1 - nearness))), (1, 2, 1)), 8)
    # Nor is much trust put in the picture's edge, where things come and go.
    inland = _taper(nearness.shape[2], nearness)[:, None] * _taper(nearness.shape[3], nearness)
    weight = (nearness * smoothstep(unclipped, *_RIM_SHARES) + _FAINT_WEIGHT) * inland
    sums = _diffused(
        torch.cat([guesses * weight, weight], dim=1).contiguous(), smoothstep(nearness, *_JOINED_SHARES), rounds
    )
    sums = _filtered(sums, _SMOOTHING_TAPS)
    return sums[:, :2] / sums[:, 2:]


def _taper(pixels: int, like: Tensor) -> Tensor:
    places = torch.arange(pixels, device=like.device).float() + 0.5
    return (torch.minimum(places, pixels - places) / _EDGE_PIXELS).clamp_max(1)


def _diffused(maps: Tensor, conductance: Tensor, rounds: int) -> Tensor:
    """Averaged over halving distances, each way in turn, wherever all the pixels between conduct."""
    paths = {axis: [torch.minimum(conductance, _moved(conductance, axis, -1)) / 4] for axis in (2, 3)}
    for axis, links in paths.items():
        for level in range(_DIFFUSION_LEVELS - 1):
            links.append(torch.minimum(links[-1], _moved(links[-1], axis, -(2**level))))
    for level in [*reversed(range(_DIFFUSION_LEVELS))] * rounds:
        for axis, links in paths.items():
            flow = (_moved(maps, axis, -(2**level)) - maps) * links[level]
            maps = maps + flow - _moved(flow, axis, 2**level)
    return maps


def _moved(maps: Tensor, axis: int, by: int) -> Tensor:
    """With zeros moving in."""
    padded = functional.pad(maps, [0, 0] * (3 - axis) + [max(by, 0), max(-by, 0)])
    return padded.narrow(axis, max(-by, 0), maps.shape[axis])


def added_stops(guesses: Tensor, sure_log_odds: tuple[float, float] = _SURE_LOG_ODDS) -> Tensor:
    """Exactly none where a graphic is the likelier."""
    return guesses[:, :1].clamp(0, MOST_STOPS) * smoothstep(guesses[:, 1:], *sure_log_odds)


class BrightBranch(nn.Module):
    """(batch, CUES, height, width), sides multiples of 16, to stops at half that size."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet()

    def forward(self, cues: Tensor) -> Tensor:
        cues = cues.contiguous(memory_format=torch.channels_last)
        # A display cannot drive most of the frame to its peak, and a fade to white must end at white.
        means = cues.mean(2, keepdim=True).mean(3, keepdim=True)
        clipped_share, is_needed = means[:, CLIPPED : CLIPPED + 1], (means[:, NEARNESS : NEARNESS + 1] > 0).float()
        share = is_needed * (1 - smoothstep(clipped_share, *_CROWDED_SHARES))
        # A mere strip has no surroundings to tell a lamp by.
        sides = (torch.ones_like(line).sum() for line in (cues[0, 0, 0], cues[0, 0, :, 0]))
        share = share * smoothstep(torch.minimum(*sides), *_STRIP_PIXELS)
        return added_stops(settled(self._guesses(cues), cues, _FRAME_ROUNDS), _FRAME_LOG_ODDS) * share

    def _guesses(self, cues: Tensor) -> Tensor:
        """The mean of two runs a pixel apart. It cancels the last aliasing, which a long straight edge adds up."""
        maps = self.unet.embedded(cues)
        moved = _filtered(maps, (*_HALVING_TAPS, 0, 0), 2)
        # As one batch, which also keeps torch to a method whose last bit does not depend on the threads.
        first, second = self.unet.from_half_size(torch.cat([halved(maps), moved])).chunk(2)
        second = functional.pad(second, (0, 1, 0, 1), "replicate")
        mean: Tensor = first / 2 + (second[..., :-1, :-1] + second[..., 1:, 1:]) / 4
        return mean
