"""Pooling the bright branch's guesses over each connected highlight. Lengths are at half the working size."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ramps import smoothstep
from nitlift.models.cues import NEARNESS, TOP_CODE
from nitlift.models.operations import DEFINED, Operations, enlarged

_SMOOTHING_TAPS = (1, 4, 8, 11, 12, 11, 8, 4, 1)
_FAINT_WEIGHT = 0.02
_RIM_SHARES = (0.0, 0.2)
_EDGE_PIXELS = 10
_JOINED_SHARES = (0.15, 0.65)
_FRAME_ROUNDS = 4  # of diffusion: a frame has larger highlights than a training patch
_BAR_CODES, _BAR_PIXELS, _FULL_LINE_SHARES = (0.03, 0.06), 16, (0.4, 0.7)
_OPEN_SHARES = (0.15, 0.3)  # of the surroundings that is clipped: less beside the strokes of a title
_LEAST_TRUST, _TRUSTED_LOG_ODDS = 0.1, (1.0, 3.5)


def settled(guesses: Tensor, cues: Tensor, ops: Operations = DEFINED, *, is_frame: bool = False) -> Tensor:
    """The guesses, pooled. Local guesses would blotch a highlight, and flicker as it moves."""
    nearness = ops.halved(cues[:, NEARNESS : NEARNESS + 1])
    # The middle of a large clipped area holds no evidence, and so follows its rim.
    unclipped = enlarged(ops.filtered(ops.halved(ops.halved(ops.halved(1 - nearness))), (1, 2, 1)), 8)
    # Nor is much trust put in the picture's edge, where things come and go.
    inland = _taper(nearness.shape[2], nearness)[:, None] * _taper(nearness.shape[3], nearness)
    weight = (nearness * smoothstep(unclipped, *_RIM_SHARES) + _FAINT_WEIGHT) * inland
    if is_frame:
        weight = weight * _trust_in_frame(guesses, cues, 1 - unclipped)
    sums = torch.cat([guesses * weight, weight], dim=1).contiguous()
    sums = ops.diffused(sums, smoothstep(nearness, *_JOINED_SHARES), _FRAME_ROUNDS if is_frame else 1)
    sums = ops.filtered(sums, _SMOOTHING_TAPS)
    return sums[:, :2] / sums[:, 2:]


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
