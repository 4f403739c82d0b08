"""Gain for the bright part of a picture. It is read from a copy without grain, so it lifts a lamp and not its noise."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ramps import smoothstep
from nitlift.colour.sdr import sdr_to_light

LEAST_RELIT_CODE = 0.45  # lower down, no curve is much steeper than direct mapping
_WHOLLY_DEGRAINED_CODE = 0.65
# Smoothing and compression take a clipped fill down by a few codes. A steep curve would show that as a smear.
_WHITE_ROOM, _LEVELLED_CODES = 3 / 255, (0.95, 0.99)


def gain_codes(codes: Tensor, degrained: Tensor) -> Tensor:
    """The codes at which each pixel's gain is read."""
    top_code = degrained.amax(-3, keepdim=True)
    levelled = degrained + torch.minimum(_WHITE_ROOM * smoothstep(top_code, *_LEVELLED_CODES), 1 - top_code)
    return codes + (levelled - codes) * degrained_share(codes)


def degrained_share(codes: Tensor) -> Tensor:
    return smoothstep(codes.amax(-3, keepdim=True), LEAST_RELIT_CODE, _WHOLLY_DEGRAINED_CODE)


def relit(codes: Tensor, read_at: Tensor, curve_nits: Tensor, stops: Tensor) -> Tensor:
    """The light of `codes`, from what the curve makes of `read_at`, with so many stops added."""
    nits = curve_nits * sdr_to_light(codes) / (sdr_to_light(read_at) + 1e-9)
    is_bright = codes.amax(-3, keepdim=True) > LEAST_RELIT_CODE
    return torch.where(is_bright, nits * stops.exp2(), curve_nits)


def enlarged(maps: Tensor, like: Tensor) -> Tensor:
    """(planes, height, width) maps of a picture, at its size."""
    return functional.interpolate(maps[None], like.shape[-2:], mode="bilinear")[0]
