"""Pooling the bright branch's guesses over each connected highlight. Lengths are at half the working size."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ramps import smoothstep

TOP_CODE, NEARNESS, CLIPPED = 1, 2, 3
"""Places among the cues."""
HALVING_TAPS = (1, 5, 10, 10, 5, 1)
_SMOOTHING_TAPS = (1, 4, 8, 11, 12, 11, 8, 4, 1)
_FAINT_WEIGHT = 0.02
_RIM_SHARES = (0.0, 0.2)
_EDGE_PIXELS = 10
_JOINED_SHARES = (0.15, 0.65)
_DIFFUSION_LEVELS, _DIFFUSION_ROUNDS = 7, 4
_BAR_CODES, _BAR_PIXELS, _FULL_LINE_SHARES = (0.03, 0.06), 16, (0.4, 0.7)
_OPEN_SHARES = (0.15, 0.3)  # of the surroundings that is clipped: less beside the strokes of a title
_LEAST_TRUST, _TRUSTED_LOG_ODDS = 0.1, (1.0, 3.5)


def settled(guesses: Tensor, cues: Tensor) -> Tensor:
    """The guesses, pooled. Local guesses would blotch a highlight, and flicker as it moves."""
    nearness = halved(cues[:, NEARNESS : NEARNESS + 1])
    # The middle of a large clipped area holds no evidence, and so follows its rim.
    unclipped = enlarged(filtered(halved(halved(halved(1 - nearness))), (1, 2, 1)), 8)
    # Nor is much trust put in the picture's edge, where things come and go.
    inland = _taper(nearness.shape[2], nearness)[:, None] * _taper(nearness.shape[3], nearness)
    weight = (nearness * smoothstep(unclipped, *_RIM_SHARES) + _FAINT_WEIGHT) * inland
    weight = weight * _trust_in_frame(guesses, cues, 1 - unclipped)
    sums = torch.cat([guesses * weight, weight], dim=1).contiguous()
    sums = _diffused(sums, smoothstep(nearness, *_JOINED_SHARES))
    sums = filtered(sums, _SMOOTHING_TAPS)
    return sums[:, :2] / sums[:, 2:]


def filtered(maps: Tensor, taps: tuple[int, ...], stride: int = 1) -> Tensor:
    """A separable filter, with the same taps down and across, scaled to a sum of 1."""
    line, channels = maps.new_tensor(taps) / sum(taps), int(maps.shape[1])
    kernel = (line[:, None] * line).expand(channels, 1, -1, -1).contiguous()
    return functional.conv2d(maps, kernel, stride=stride, padding=(len(taps) - stride) // 2, groups=channels)


def halved(maps: Tensor) -> Tensor:
    return filtered(maps, HALVING_TAPS, 2)


def enlarged(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=float(factor), mode="bilinear")


def _diffused(maps: Tensor, conductance: Tensor) -> Tensor:
    """Averaged over halving distances, each way in turn, wherever all the pixels between conduct."""
    paths = {axis: [torch.minimum(conductance, _moved(conductance, axis, -1)) / 4] for axis in (2, 3)}
    for axis, links in paths.items():
        for level in range(_DIFFUSION_LEVELS - 1):
            links.append(torch.minimum(links[-1], _moved(links[-1], axis, -(2**level))))
    for level in [*reversed(range(_DIFFUSION_LEVELS))] * _DIFFUSION_ROUNDS:
        for axis, links in paths.items():
            flow = (_moved(maps, axis, -(2**level)) - maps) * links[level]
            maps = maps + flow - _moved(flow, axis, 2**level)
    return maps


def _moved(maps: Tensor, axis: int, by: int) -> Tensor:
    """Shifted along the axis, and filled with zeros."""
    padded = functional.pad(maps, [0, 0] * (3 - axis) + [max(by, 0), max(-by, 0)])
    return padded.narrow(axis, max(-by, 0), maps.shape[axis])


def _taper(pixels: int, like: Tensor) -> Tensor:
    places = torch.arange(pixels, device=like.device).float() + 0.5
    return (torch.minimum(places, pixels - places) / _EDGE_PIXELS).clamp_max(1)


def _trust_in_frame(guesses: Tensor, cues: Tensor, clipped_nearby: Tensor) -> Tensor:
    """Two things look like graphics, and must not dim a sky: the edge of a black bar, and a dark shape that crosses."""
    is_lit = smoothstep(cues[:, TOP_CODE : TOP_CODE + 1, ::2, ::2], *_BAR_CODES)
    rows, columns = (_away_from_bars(is_lit.amax(axis), is_lit.mean(axis)) for axis in (3, 2))
    is_crossing = smoothstep(clipped_nearby, *_OPEN_SHARES) * (1 - smoothstep(guesses[:, 1:], *_TRUSTED_LOG_ODDS))
    return rows[..., None] * columns[..., None, :] * (1 - (1 - _LEAST_TRUST) * is_crossing)


def _away_from_bars(is_lit: Tensor, lit_shares: Tensor) -> Tensor:
    """A weight for each row or column. A mostly black line is not beside a bar, but in a title or a night scene."""
    is_beside = torch.maximum(smoothstep(lit_shares, *_FULL_LINE_SHARES), 1 - is_lit)
    black_nearby = functional.avg_pool1d(1 - is_lit, 2 * _BAR_PIXELS + 1, 1, _BAR_PIXELS)
    return (1 - 2 * black_nearby * is_beside).clamp_min(_LEAST_TRUST) ** 2
