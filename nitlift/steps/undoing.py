"""Quick steps towards the SDR codes of given nits, as if the render were a curve of luminance and a gain of chroma."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709, BT709_LUMA, BT2020, between, luminance, transform
from nitlift.colour.sdr import MAX_CODE
from nitlift.colour.transfer import BT1886_GAMMA, signed_power
from nitlift.models.lights import added_light
from nitlift.steps.highlights import degrained_share

GREY_CODES = (0.01, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.68, 0.76, 0.83, 0.89, 0.94, 0.97, 1.0)
"""Where the model's curve is sampled."""
TO_BT709 = between(BT2020, BT709)
MOST_LIGHT = MAX_CODE**BT1886_GAMMA

_GREY_STOPS = [BT1886_GAMMA * math.log2(code) for code in GREY_CODES]
_NUDGE_STOPS, _SECANT_STEPS = 0.1, 3
_LEAST_CHROMA, _CHROMA_GAINS = 1e-3, (0.3, 4.0)
_TINY = 1e-9


def first_guess(nits: Tensor, maps: Tensor, held: Tensor, *numbers: float) -> Tensor:
    """Codes that would give these nits in a flat field; and by how many stops their light rises for one of the nits.

    `maps` are the two planes of stops, and the graphics. The numbers are the trims `lights`, `peak`, `strength` and
    `white`; and in log2 nits, the model's luminance at each grey, some rising luminances, and those finished.
    """
    lights, peak_nits, strength, white_nits, *levels = numbers
    of_greys, levels = levels[: len(GREY_CODES)], levels[len(GREY_CODES) :]
    modelled, finished = levels[: len(levels) // 2], levels[len(levels) // 2 :]
    stops, graphics = maps[:2], maps[2:]
    level = (luminance(nits) + _TINY).log2()
    colour = signed_power(transform(TO_BT709, nits).clamp_min(0) * (-level).exp2(), 1 / BT1886_GAMMA)

    def grey_stops(model_level: Tensor) -> Tensor:
        return _along(model_level, of_greys, _GREY_STOPS)

    def added(grey: Tensor) -> Tensor:
        codes = (colour * (grey / BT1886_GAMMA).exp2()).clamp_max(1)
        return strength * added_light(codes, stops, torch.ones_like(maps), graphics, lights, peak_nits)[:1]

    model_level, higher = (_along(level + nudge, finished, modelled) for nudge in (0, _NUDGE_STOPS))
    unlit = grey_stops(model_level)
    # Regula falsi for the stops that were added. They are fewer than if all the light were the pixel's own.
    low, low_excess = torch.zeros_like(level), added(unlit)
    high = low_excess
    high_excess = added(grey_stops(model_level - high)) - high
    for _ in range(_SECANT_STEPS):
        found = low + (high - low) * low_excess / (low_excess - high_excess + _TINY)
        grey = grey_stops(model_level - found)
        excess = added(grey) - found
        low, low_excess = torch.where(excess > 0, found, low), torch.where(excess > 0, excess, low_excess)
        high, high_excess = torch.where(excess > 0, high, found), torch.where(excess > 0, high_excess, excess)
    is_lit = stops.sum(-3, keepdim=True) > 0
    grey, found = torch.where(is_lit, grey, unlit), torch.where(is_lit, found, 0)
    rise = grey_stops(higher - found) - grey
    more_added = torch.where(is_lit, added(grey + rise) - added(grey), 0)
    response = rise / _NUDGE_STOPS / (1 + more_added / (higher - model_level + _TINY))
    grey = grey + held * (level - (torch.zeros_like(level) + white_nits).log2() - grey)
    codes = (colour * (grey / BT1886_GAMMA).exp2()).clamp_max(MAX_CODE)
    return torch.cat([codes, (response + held * (1 - response)).clamp(0.1, 3)], dim=-3)


def refined(codes: Tensor, response: Tensor, nits: Tensor, rendered: Tensor, is_grain: float) -> Tensor:
    """Better codes, given what these were rendered as; and how far they moved.

    Grain passes at its surroundings' gain, however steep the curve. So an error that `is_grain` has a response of 1.
    """
    light, wanted, got = signed_power(codes, BT1886_GAMMA), transform(TO_BT709, nits), transform(TO_BT709, rendered)
    (own_level, own), (wanted_level, wanted), (got_level, got) = map(_level_and_chroma, (light, wanted, got))
    gain = ((own * got).sum(-3, keepdim=True) + _LEAST_CHROMA) / (own.square().sum(-3, keepdim=True) + _LEAST_CHROMA)
    response = response + (1 - response) * is_grain * degrained_share(codes)
    level = own_level * ((wanted_level / got_level).log2() * response).clamp(-1, 1).exp2()
    light = level * (1 + own + (wanted - got) / gain.clamp(*_CHROMA_GAINS))
    better = signed_power(light.clamp(0, MOST_LIGHT), 1 / BT1886_GAMMA)
    return torch.cat([better, (better.clamp_max(1) - codes.clamp_max(1)).abs().amax(-3, keepdim=True)], dim=-3)


def _level_and_chroma(light: Tensor) -> tuple[Tensor, Tensor]:
    level = luminance(light, BT709_LUMA).clamp_min(_TINY)
    return level, (light - level) * (1 / level)


def _along(value: Tensor, knots: Sequence[Any], results: Sequence[Any]) -> Tensor:
    """Straight between the knots, which rise, and at a slope of 1 outside them."""
    result: Tensor = results[0] + (value - knots[0]).clamp_max(0) + (value - knots[-1]).clamp_min(0)
    for (start, end), (before, after) in zip(pairwise(knots), pairwise(results), strict=True):
        result = result + (value - start).clamp(0, end - start) * ((after - before) / (end - start))
    return result
