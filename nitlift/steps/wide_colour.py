"""The wide colour trim: it stretches the outer part of BT.709 towards the edge of the display's gamut.

A colour moves along its line of constant intensity and hue in ICtCp. Distances there are in units of its chroma.
"""

import math

import torch
from torch import Tensor

from nitlift.colour.ictcp import from_ictcp, to_ictcp
from nitlift.colour.primaries import BT709, BT2020, Matrix, between, transform
from nitlift.colour.ramps import smoothstep

_TO_BT709 = between(BT2020, BT709)
_GAP_SHARE = 0.8  # the rest is left for colours that were outside BT.709 already, so that they stay in order
_START = 0.6  # of the chroma at the edge of BT.709: paler colours stay, and with them reddish skin and lips
_SHADOW_INTENSITIES = (0.06, 0.15)  # about 0.1 and 1 nit: near black, strong colour is mostly noise
_LONGEST_MOVE = 0.5
_PROBE = 0.1
# Of the largest channel. Near blue the line runs along the surface of the gamut, where a distance is ill-conditioned.
_LEAST_SLOPE, _LEAST_BLUE_SLOPE = 0.05, 0.5
# The middle of each band of hues, from Ct towards Cp; and how far from it the band starts to fade, and ends.
_SKIN_DEGREES, _BLUE_DEGREES = (138, 14, 28), (-35, 15, 60)
_BISECTIONS = 16
_TINY = 1e-9


def widened(colour: Tensor, amount: Tensor, to_gamut: Matrix, peak_nits: float) -> Tensor:
    """ICtCp with more chroma. At an `amount` of 1, the edge of BT.709 moves most of the way to the display's."""
    return _with_chroma_scaled(colour, 1 + amount * _full_move(colour, to_gamut, peak_nits))


def narrowed(nits: Tensor, amount: Tensor, to_gamut: Matrix, peak_nits: float) -> Tensor:
    """Undoes `widened`, in nits. Colours keep their order, so a bisection along each one's line finds its source."""
    colour = to_ictcp(nits)
    is_moved = (amount * _full_move(colour, to_gamut, peak_nits))[0] > 0
    colour, amount = colour[:, None, is_moved], amount[:, None, is_moved]
    share, step = torch.ones_like(amount), 1 - 1 / (1 + _LONGEST_MOVE)
    for _ in range(_BISECTIONS):
        trial = share - (step := step / 2)
        reached = trial * (1 + amount * _full_move(_with_chroma_scaled(colour, trial), to_gamut, peak_nits))
        share = torch.where(reached >= 1, trial, share)
    return nits.masked_scatter(is_moved, from_ictcp(_with_chroma_scaled(colour, share)))


def _with_chroma_scaled(colour: Tensor, gain: Tensor | float) -> Tensor:
    return torch.cat([colour[..., :1, :, :], colour[..., 1:, :, :] * gain], dim=-3)


def _full_move(colour: Tensor, to_gamut: Matrix, peak_nits: float) -> Tensor:
    chroma, nits = colour[..., 1:, :, :], from_ictcp(colour)
    slope = (from_ictcp(_with_chroma_scaled(colour, 1 + _PROBE)) - nits) / _PROBE
    least_share = _LEAST_SLOPE + (_LEAST_BLUE_SLOPE - _LEAST_SLOPE) * _in_hue_band(chroma, *_BLUE_DEGREES)
    least_slope = least_share * nits.amax(-3, keepdim=True).abs() + _TINY

    def distance(room_nits: Tensor, closing_slope: Tensor) -> Tensor:
        """How far the line goes before the first channel has no room left."""
        return (room_nits.clamp_min(0) / closing_slope.maximum(least_slope)).amin(-3, keepdim=True)

    rgb, rgb_slope = transform(to_gamut, nits), transform(to_gamut, slope)
    to_display = distance(rgb, -rgb_slope).minimum(distance(peak_nits - rgb, rgb_slope))
    to_bt709 = distance(transform(_TO_BT709, nits), -transform(_TO_BT709, slope))

    weight = smoothstep(1 / (1 + to_bt709), _START, 1) * (1 - _in_hue_band(chroma, *_SKIN_DEGREES))
    weight = weight * smoothstep(colour[..., :1, :, :], *_SHADOW_INTENSITIES)
    return _GAP_SHARE * weight * (to_display - to_bt709).clamp(0, _LONGEST_MOVE)


def _in_hue_band(chroma: Tensor, *degrees: float) -> Tensor:
    middle, inner, outer = map(math.radians, degrees)
    t, p = chroma.chunk(2, dim=-3)
    cosine = (t * math.cos(middle) + p * math.sin(middle)) / (t**2 + p**2 + _TINY).sqrt()
    return smoothstep(cosine, math.cos(outer), math.cos(inner))
