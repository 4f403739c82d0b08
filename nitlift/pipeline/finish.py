"""The finish stage: levels, guards and the matte. It makes the invariants hold whatever a model returns."""

import math
from types import SimpleNamespace
from typing import cast

import torch
from torch import Tensor

from nitlift.colour import ictcp
from nitlift.colour.primaries import BT709, BT2020, BT2020_LUMA, P3_D65, Matrix, between, luminance, transform
from nitlift.colour.sdr import sdr_to_light
from nitlift.colour.transfer import PQ_PEAK_NITS, REFERENCE_WHITE_NITS, pq_decode
from nitlift.kernels import native
from nitlift.kernels.cuda.derived import derived
from nitlift.pipeline.settings import Settings

GAMUTS = {"p3": P3_D65, "bt2020": BT2020}

_LIFT_KNEE = 0.03  # of white: a reduced lift sets in over this much, so that it draws no contour
_PEAK_KNEE = 0.75  # of the peak: where the roll-off starts
_MIN_GAIN = 1 / 8  # over direct mapping
_MAX_GAIN = (1.5, 32.0)  # at black, which keeps bars and their noise black, and at white
_CHROMA_RATIO = (0.6, 1.6)  # to the source's
_HUE_SLOPE = (math.tan(math.radians(1.4)), math.tan(math.radians(12)))  # unclipped, clipped
_CLIPPED_CODE = 0.98
_GAMUT_SLACK = 1e-4  # of the largest channel: a colour on the surface is inside, whatever the rounding
_BISECTIONS = 6
_TINY = 1e-12
_TRIMS = {"white": 203, "peak": 1000, "strength": 0.9, "saturation": 1.2}  # as the GPU's kernel is checked


def finish(codes: Tensor, model_nits: Tensor, settings: Settings, lift: float, matte: Tensor | None = None) -> Tensor:
    """Deliverable BT.2020 nits, from (3, height, width) SDR codes and what a model made of them.

    `lift` is the share of the light above white that is kept. `matte` is (height, width), and holds a pixel at
    direct mapping where it is 1.
    """
    if not codes.is_cpu:
        trims = (float(getattr(settings, name)) for name in _TRIMS)
        return _on_gpu(codes, model_nits, matte, settings.gamut, float(lift), *trims)
    out, constants = native.empty(*codes.shape), finish_constants(settings, lift)
    held = None if matte is None else native.dense(matte)
    native.call("finish", native.dense(codes), native.dense(model_nits), held, out, out.numel() // 3, constants)
    return out


def finish_constants(settings: Settings, lift: float) -> Tensor:
    """For the CPU kernels."""
    gamut = GAMUTS[settings.gamut]
    return native.constants(
        *(between(BT709, BT2020), ictcp.RGB_TO_LMS, ictcp.LMS_TO_ICTCP, ictcp.ICTCP_TO_LMS, ictcp.LMS_TO_RGB),
        *(between(BT2020, gamut), between(gamut, BT2020), BT2020_LUMA),
        *(settings.white, settings.white / REFERENCE_WHITE_NITS, settings.peak, _knee_nits(settings)),
        *(settings.strength, settings.saturation, lift, _LIFT_KNEE),
        *(_MIN_GAIN, _MAX_GAIN, _CHROMA_RATIO, _HUE_SLOPE, _CLIPPED_CODE, _GAMUT_SLACK, _TINY),
    )


def finish_definition(
    codes: Tensor, model_nits: Tensor, settings: Settings, lift: float, matte: Tensor | None = None
) -> Tensor:
    gamut = GAMUTS[settings.gamut]
    to_gamut = between(BT2020, gamut)
    direct = settings.white * sdr_to_light(codes)
    source = ictcp.to_ictcp(direct)

    nits = _limit_lift(settings.white * bounded_light(codes, model_nits), settings.white, lift)
    nits = nits * _roll_off(transform(to_gamut, nits), settings)
    guarded = _guard_colour(ictcp.to_ictcp(nits), source, _top_code(codes), settings.saturation)

    # Mixing and limiting in linear light would bend hue.
    strength = settings.strength * (1 - (torch.zeros_like(codes[:1]) if matte is None else matte))
    mixed = source + (guarded - source) * strength
    unlimited = torch.where(strength > 0, ictcp.from_ictcp(mixed), direct)
    rgb = _fit_display(mixed, transform(to_gamut, unlimited), to_gamut, settings.peak)
    return transform(between(gamut, BT2020), rgb).clamp(0, settings.peak)


def _finish(codes: Tensor, model_nits: Tensor, matte: Tensor | None, gamut: str, lift: float, *trims: float) -> Tensor:
    """The trims are arguments of the kernel, so that moving a slider compiles nothing."""
    settings = SimpleNamespace(gamut=gamut, **dict(zip(_TRIMS, trims, strict=True)))
    return finish_definition(codes, model_nits, cast(Settings, settings), lift, matte)


_on_gpu = derived(_finish, 1, 2000, 1, 0, 0.7, *_TRIMS.values())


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


def _roll_off(rgb: Tensor, settings: Settings) -> Tensor:
    """The gain that brings the display's largest channel smoothly up to the peak."""
    knee = _knee_nits(settings)
    over, room = (_largest(rgb) - knee).clamp_min(0), settings.peak - knee
    return (knee + over * room / (over**2 + room**2 + _TINY).sqrt()) / (knee + over)


def _guard_colour(model: Tensor, source: Tensor, top_code: Tensor, saturation: float) -> Tensor:
    """In ICtCp: the model's intensity, and its chroma as a bounded multiple of the source's. Greys have none.

    Clipping bends hue, so a model may turn clipped colours further.
    """
    intensity, model_t, model_p = model.chunk(3, dim=-3)
    _, t, p = source.chunk(3, dim=-3)
    square = t**2 + p**2 + _TINY
    along = ((model_t * t + model_p * p) / square).clamp(*_CHROMA_RATIO)
    clipped = ((top_code - _CLIPPED_CODE) / (1 - _CLIPPED_CODE)).clamp_min(0)
    room = along * (_HUE_SLOPE[0] + (_HUE_SLOPE[1] - _HUE_SLOPE[0]) * clipped)
    across = ((model_p * t - model_t * p) / square).clamp(-room, room)
    chroma = saturation * torch.cat([along * t - across * p, along * p + across * t], dim=-3)
    return torch.cat([intensity, chroma], dim=-3)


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
    fitted = torch.where(_largest(overshoot(rgb)) <= 0, rgb, outside + (inside - outside) * back)
    return fitted.clamp(0, peak_nits)


def _knee_nits(settings: Settings) -> float:
    start = _PEAK_KNEE * settings.peak
    return (settings.white + start + abs(settings.white - start)) / 2  # the larger, in a form that an export can trace


def _largest(picture: Tensor) -> Tensor:
    return picture.amax(-3, keepdim=True)


def _top_code(codes: Tensor) -> Tensor:
    return _largest(codes).clamp(0, 1)
