"""The finish stage: levels, guards and the matte. It makes the invariants hold whatever a model returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nitlift.colour import ictcp
from nitlift.colour.primaries import BT709, BT2020, P3_D65, Matrix, between, luminance, transform
from nitlift.colour.ramps import smoothstep
from nitlift.colour.transfer import BT1886_GAMMA, PQ_PEAK_NITS, REFERENCE_WHITE_NITS, pq_decode, signed_power
from nitlift.models.model import FinishLimits
from nitlift.steps.trims import TRIMS, Trims
from nitlift.steps.wide_colour import widened

GAMUTS = {"p3": P3_D65, "bt2020": BT2020}

_TO_BT2020 = between(BT709, BT2020)
_LIFT_KNEE = 0.03  # of white: a reduced lift sets in over this much, so that it draws no contour
_PEAK_KNEE = 0.75  # of the peak: where the roll-off starts
# Where each tonal range takes over from the one below, in the fourth root of luminance with white at 1.
_SHADOWS_FROM, _MIDTONES_FROM, _HIGHLIGHTS_FROM = (0.06, 0.2), (0.18, 0.62), (0.58, 1.12)
_MIN_GAIN = 1 / 8  # over direct mapping
_MAX_GAIN = (1.5, 32.0)  # at black, which keeps bars and their noise black, and at white
_CLIPPED_CODE = 0.98
_GAMUT_SLACK = 1e-4  # of the largest channel: a colour on the surface is inside, whatever the rounding
_BISECTIONS = 6
_TINY = 1e-12


@dataclass(frozen=True)
class _Display:
    to_gamut: Matrix
    from_gamut: Matrix


@dataclass(frozen=True)
class Terms(Trims, _Display):
    """All that the finish stage takes besides pictures. Kernels take them as arguments, so a slider compiles none.

    It iterates as two matrices, then numbers. The defaults are typical values, to check a kernel with.
    """

    lift: float = 0.7
    """The share of the light above white that is kept."""
    least_chroma: float = 0.6
    most_chroma: float = 1.6
    hue_slope: float = 0.02
    clipped_hue_slope: float = 0.2
    is_graded: float = 0.0

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())


def gamut_matrices(gamut: str) -> tuple[Matrix, Matrix]:
    return between(BT2020, GAMUTS[gamut]), between(GAMUTS[gamut], BT2020)


def terms_of(trims: Trims, gamut: str, lift: float, finish_limits: FinishLimits) -> Terms:
    hue_slopes = (math.tan(math.radians(degrees)) for degrees in finish_limits.hue_degrees)
    guards = *finish_limits.chroma_ratios, *hue_slopes, float(finish_limits.is_graded)
    return Terms(*gamut_matrices(gamut), *(*(getattr(trims, name) for name in TRIMS), lift, *guards))


def typical_terms(gamut: str = "p3") -> Terms:
    """With each trim a tenth of the way from its default to the further of its limits."""
    moved = {}
    for name, option in TRIMS.items():
        default = getattr(Trims, name)
        moved[name] = default + max((limit - default for limit in option.limits or ()), key=abs) / 10
    return Terms(*gamut_matrices(gamut), **moved)


def finish(codes: Tensor, model_nits: Tensor, matte: Tensor | None, tint: Tensor | None, terms: Terms) -> Tensor:
    """Deliverable BT.2020 nits, from (3, height, width) SDR codes and what a model made of them.

    `matte` is (height, width), and holds a pixel at direct mapping where it is 1. `tint` is a Ct and a Cp for
    the cores of coloured lights. It is added after the colour guard, which keeps greys grey.
    """
    held = torch.zeros_like(codes[:1]) if matte is None else matte
    direct_white = terms.white + torch.where(_is_set(terms.graphics, held), held * (terms.graphics - terms.white), 0)
    direct = direct_white * transform(_TO_BT2020, signed_power(codes, BT1886_GAMMA))
    source = ictcp.to_ictcp(direct)

    nits = _toned(_limit_lift(terms.white * bounded_light(codes, model_nits), terms.white, terms.lift), terms)
    guarded = _guard_colour(ictcp.to_ictcp(_rolled_off(nits, terms)), source, _top_code(codes), terms)
    if tint is not None:
        guarded = torch.cat([guarded[..., :1, :, :], guarded[..., 1:, :, :] + terms.saturation * tint], dim=-3)

    # Mixing and limiting in linear light would bend hue.
    strength = terms.strength * (1 - held)
    mixed = source + (guarded - source) * strength
    wider = widened(mixed, terms.wide_colour * strength, terms.to_gamut, terms.peak)
    mixed = torch.where(_is_set(terms.wide_colour, held), wider, mixed)
    unlimited = torch.where(strength <= 0, direct, ictcp.from_ictcp(mixed))
    rgb = _fit_display(mixed, transform(terms.to_gamut, unlimited), terms.to_gamut, terms.peak)
    return transform(terms.from_gamut, rgb).clamp(0, terms.peak)


def bounded_light(codes: Tensor, model_nits: Tensor) -> Tensor:
    """The model's light with white at 1, held within a range of gains over direct mapping.

    Models see codes clipped to 0..1. What that cut off, super-whites and wide colours, comes back at their gain.
    """
    light = model_nits.nan_to_num(0).clamp(0, PQ_PEAK_NITS) / REFERENCE_WHITE_NITS
    source = signed_power(codes, BT1886_GAMMA)
    seen = source.clamp(0, 1)
    gain = luminance(light) / (luminance(transform(_TO_BT2020, seen)) + _TINY / REFERENCE_WHITE_NITS)
    ceiling = _MAX_GAIN[0] + (_MAX_GAIN[1] - _MAX_GAIN[0]) * _top_code(codes)
    added = seen * (_MIN_GAIN - gain).clamp_min(0) + (source - seen) * gain.clamp_min(_MIN_GAIN).minimum(ceiling)
    is_bounded = (gain > ceiling) | (gain < _MIN_GAIN) | (_largest((source - seen).abs()) > 0)
    return torch.where(is_bounded, light * (ceiling / gain.maximum(ceiling)) + transform(_TO_BT2020, added), light)


def _limit_lift(nits: Tensor, white_nits: float, lift: float) -> Tensor:
    above = (luminance(nits) / white_nits - 1).clamp_min(0)
    kept = above * (lift + (1 - lift) * _LIFT_KNEE / (_LIFT_KNEE + above))
    return torch.where(above > 0, nits * ((1 + kept) / (1 + above)), nits)


def _toned(nits: Tensor, terms: Terms) -> Tensor:
    """The tonal trims: one gain for all three channels, by the pixel's luminance."""
    level = (luminance(nits) / terms.white).clamp_min(0).sqrt().sqrt()
    stops = (
        terms.shadows * smoothstep(level, *_SHADOWS_FROM)
        + (terms.midtones - terms.shadows) * smoothstep(level, *_MIDTONES_FROM)
        + (terms.highlights - terms.midtones) * smoothstep(level, *_HIGHLIGHTS_FROM)
    )
    moved = abs(terms.shadows) + abs(terms.midtones) + abs(terms.highlights)
    return torch.where(_is_set(moved, level), nits * stops.exp2(), nits)


def _rolled_off(nits: Tensor, terms: Terms) -> Tensor:
    """Brings the display's largest channel smoothly up to the peak."""
    start = _PEAK_KNEE * terms.peak
    knee = (terms.white + start + abs(terms.white - start)) / 2  # the larger, in a form that can be traced
    over, room = (_largest(transform(terms.to_gamut, nits)) - knee).clamp_min(0), terms.peak - knee
    gain = (knee + over * room / (over**2 + room**2 + _TINY).sqrt()) / (knee + over)
    return torch.where(over > 0, nits * gain, nits)


def _guard_colour(model: Tensor, source: Tensor, top_code: Tensor, terms: Terms) -> Tensor:
    """In ICtCp: the model's intensity, and its chroma as a bounded multiple of the source's. Greys have none.

    Clipping bends hue, so a model may turn clipped colours further.
    """
    intensity, model_t, model_p = model.chunk(3, dim=-3)
    _, t, p = source.chunk(3, dim=-3)
    square = t**2 + p**2 + _TINY
    along = ((model_t * t + model_p * p) / square).clamp(terms.least_chroma, terms.most_chroma)
    clipped = ((top_code - _CLIPPED_CODE) / (1 - _CLIPPED_CODE)).clamp_min(0)
    room = along * (terms.hue_slope + (terms.clipped_hue_slope - terms.hue_slope) * clipped)
    across = ((model_p * t - model_t * p) / square).clamp(-room, room)
    guarded = torch.cat([along * t - across * p, along * p + across * t], dim=-3)
    chroma = torch.where(_is_set(terms.is_graded, intensity), model[..., 1:, :, :], guarded)
    return torch.cat([intensity, terms.saturation * chroma], dim=-3)


def _fit_display(colour: Tensor, rgb: Tensor, to_gamut: Matrix, peak_nits: float) -> Tensor:
    """Display RGB within 0 and the peak. A colour outside loses chroma, and keeps its intensity and hue."""

    def overshoot(rgb: Tensor) -> Tensor:
        return torch.maximum(-rgb - _GAMUT_SLACK * _largest(rgb), rgb - peak_nits * (1 + _GAMUT_SLACK))

    intensity, chroma = colour[..., :1, :, :], colour[..., 1:, :, :]
    inside, outside = pq_decode(intensity).clamp_max(peak_nits).expand_as(rgb), rgb
    share = torch.zeros_like(intensity)
    for halving in range(1, _BISECTIONS + 1):
        trial = share + 0.5**halving
        middle = transform(to_gamut, ictcp.from_ictcp(torch.cat([intensity, chroma * trial], dim=-3)))
        fits = _largest(overshoot(middle)) <= 0
        share, inside = torch.where(fits, trial, share), torch.where(fits, middle, inside)
        outside = torch.where(fits, outside, middle)
    # A straight line covers the last step, so that the result is continuous.
    past = overshoot(outside).clamp_min(0)
    back = _largest(past / (past - overshoot(inside).clamp_max(0) + _TINY))
    fitted = torch.where(_largest(overshoot(rgb)) > 0, outside + (inside - outside) * back, rgb)
    return fitted.clamp(0, peak_nits)


def _is_set(term: float, like: Tensor) -> Tensor:
    """Whether a term is above 0, as a condition that every tracer takes. A kernel decides it once for all pixels."""
    return torch.zeros_like(like) + term > 0


def _largest(picture: Tensor) -> Tensor:
    return picture.amax(-3, keepdim=True)


def _top_code(codes: Tensor) -> Tensor:
    return _largest(codes).clamp(0, 1)
