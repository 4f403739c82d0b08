"""The finish stage: levels, guards and the matte. It makes the invariants hold whatever a model returns."""

import math

import torch
from torch import Tensor

from nitlift.colour import ictcp
from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, P3_D65, between, luminance, transform
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import PQ_PEAK_NITS, REFERENCE_WHITE_NITS
from nitlift.kernels import native
from nitlift.pipeline.settings import Settings

GAMUTS = {"p3": P3_D65, "bt2020": BT2020}

_LIFT_KNEE = 0.03  # of white: a reduced lift sets in over this much, so that it draws no contour
_PEAK_KNEE = 0.75  # of the peak: where the roll-off starts
_MIN_GAIN = 1 / 8  # over direct mapping
_MAX_GAIN = (2.0, 32.0)  # at black, which keeps bars and their noise black, and at white
_CHROMA_RATIO = (0.6, 1.6)  # to the source's
_HUE_SLOPE = (math.tan(math.radians(1.25)), math.tan(math.radians(12)))  # unclipped, clipped
_CLIPPED_CODE = 0.98
_ANCHOR_GREY = 0.05  # keeps the colour that `_fit_gamut` aims for off the gamut's surface
_TINY = 1e-12


def finish(
    codes: Tensor, model_nits: Tensor, settings: Settings, lift: float, matte: Tensor | None = None
) -> Tensor:
    """Deliverable BT.2020 nits, from (3, height, width) SDR codes and what a model made of them.

    `lift` is the share of the light above white that is kept. `matte` is (height, width), and holds a pixel at
    direct mapping where it is 1.
    """
    if not codes.is_cpu:
        return finish_definition(codes, model_nits, settings, lift, matte)
    gamut = GAMUTS[settings.gamut]
    constants = native.constants(
        *(between(BT709, BT2020), ictcp.RGB_TO_LMS, ictcp.LMS_TO_ICTCP, ictcp.ICTCP_TO_LMS, ictcp.LMS_TO_RGB),
        *(between(BT2020, gamut), between(gamut, BT2020), BT2020_LUMA),
        *(settings.white, settings.white / REFERENCE_WHITE_NITS, settings.peak, _knee_nits(settings)),
        *(settings.strength, settings.saturation, lift, _LIFT_KNEE),
        *(_MIN_GAIN, _MAX_GAIN, _CHROMA_RATIO, _HUE_SLOPE, _CLIPPED_CODE, _ANCHOR_GREY, _TINY),
    )
    out = native.empty(*codes.shape)
    held = None if matte is None else native.dense(matte)
    native.call(
        "finish", native.dense(codes), native.dense(model_nits), held, out, out.numel() // 3, constants
    )
    return out


def finish_definition(
    codes: Tensor, model_nits: Tensor, settings: Settings, lift: float, matte: Tensor | None = None
) -> Tensor:
    gamut = GAMUTS[settings.gamut]
    direct = settings.white * sdr_to_light(codes)
    direct_rgb = transform(between(BT2020, gamut), direct).clamp_min(0)

    nits = settings.white * bounded_light(codes, model_nits)
    nits = _limit_lift(nits, settings.white, lift)
    nits = _guard_colour(nits, direct, _top_code(codes), settings.saturation)
    scale = luminance(nits).clamp_min(0) / (luminance(direct).clamp_min(0) + _TINY)
    anchor = torch.lerp(direct_rgb, luminance(direct).clamp_min(0), _ANCHOR_GREY) * scale
    rgb = _roll_off(_fit_gamut(transform(between(BT2020, gamut), nits), anchor), settings)

    direct_rgb = direct_rgb * (settings.peak / _largest(direct_rgb).clamp_min(settings.peak))
    strength = settings.strength if matte is None else settings.strength * (1 - matte)
    mixed = direct_rgb + (rgb - direct_rgb) * strength
    return transform(between(gamut, BT2020), mixed).clamp(0, settings.peak)


def bounded_light(codes: Tensor, model_nits: Tensor) -> Tensor:
    """The model's light with white at 1, held within a range of gains over direct mapping.

    Models see codes clipped to 0..1. What that cut off, super-whites and wide colours, comes back at their gain.
    """
    light = model_nits.nan_to_num(0).clamp(0, PQ_PEAK_NITS) / REFERENCE_WHITE_NITS
    seen = sdr_to_light(codes.clamp(0, 1))
    gain = luminance(light) / (luminance(seen) + _TINY / REFERENCE_WHITE_NITS)
    ceiling = _MAX_GAIN[0] + (_MAX_GAIN[1] - _MAX_GAIN[0]) * _top_code(codes)
    light = light / (gain / ceiling).clamp_min(1) + seen * (_MIN_GAIN - gain).clamp_min(0)
    return light + (sdr_to_light(codes) - seen) * gain.clamp_min(_MIN_GAIN).minimum(ceiling)


def _limit_lift(nits: Tensor, white_nits: float, lift: float) -> Tensor:
    above = (luminance(nits) / white_nits - 1).clamp_min(0)
    kept = above * (lift + (1 - lift) * _LIFT_KNEE / (_LIFT_KNEE + above))
    return nits * ((1 + kept) / (1 + above))


def _guard_colour(nits: Tensor, direct: Tensor, top_code: Tensor, saturation: float) -> Tensor:
    """Keep the model's intensity, and its chroma as a bounded multiple of the source's: greys have none.

    Clipping bends hue, so a model may turn clipped colours further.
    """
    intensity, model_t, model_p = ictcp.to_ictcp(nits).split(1, dim=-3)
    _, t, p = ictcp.to_ictcp(direct).split(1, dim=-3)
    square = t**2 + p**2 + _TINY
    along = ((model_t * t + model_p * p) / square).clamp(*_CHROMA_RATIO)
    clipped = ((top_code - _CLIPPED_CODE) / (1 - _CLIPPED_CODE)).clamp_min(0)
    room = along * (_HUE_SLOPE[0] + (_HUE_SLOPE[1] - _HUE_SLOPE[0]) * clipped)
    across = ((model_p * t - model_t * p) / square).clamp(-room, room)
    chroma = saturation * torch.cat([along * t - across * p, along * p + across * t], dim=-3)
    return ictcp.from_ictcp(torch.cat([intensity, chroma], dim=-3))


def _fit_gamut(rgb: Tensor, anchor: Tensor) -> Tensor:
    """Move a colour towards the source's until no channel is negative. Moving towards grey would bend hue."""
    share = ((anchor + _TINY) / (anchor - rgb.clamp_max(0) + _TINY)).amin(-3, keepdim=True)
    return anchor + (rgb - anchor) * share


def _roll_off(rgb: Tensor, settings: Settings) -> Tensor:
    """Bring the largest channel of the mastering display smoothly up to the peak."""
    knee = _knee_nits(settings)
    over, room = (_largest(rgb) - knee).clamp_min(0), settings.peak - knee
    return rgb * ((knee + over * room / (over**2 + room**2 + _TINY).sqrt()) / (knee + over))


def _knee_nits(settings: Settings) -> float:
    return max(settings.white, _PEAK_KNEE * settings.peak)


def _largest(picture: Tensor) -> Tensor:
    return picture.amax(-3, keepdim=True)


def _top_code(codes: Tensor) -> Tensor:
    return _largest(codes).clamp(0, 1)
