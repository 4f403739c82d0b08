"""What the bright branch sees: four planes at one working size, whatever the picture's."""

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep

CUES = 4
TOP_CODE, NEARNESS, CLIPPED = 1, 2, 3
ALIGNMENT_PIXELS = 16
_WORKING_PIXELS = 272 * 480
_MOST_ENLARGEMENT = 4.0
PATCH_FILTER_PIXELS, _FRAME_FILTER_PIXELS = 1.5, 1.8  # the narrower, the more an edge changes at each step of a pan
_NEAR_CODES = (0.85, 0.99)
_CLIPPED_CODES = (0.95, 1.0)
_LIT_CODES = (0.9, 0.99)
_WHITE_LUMAS = (0.84, 1.0)
_COLOUR_SHARE = 0.4


def share_of_stops(codes: Tensor) -> Tensor:
    """How much of a highlight's stops a pixel takes: more as more of its channels clip, so that tones keep order.

    It is level at white, so that noise in a clipped area is not amplified.
    """
    whiteness = smoothstep(luminance(codes, BT709_LUMA), *_WHITE_LUMAS)
    return smoothstep(codes.amax(-3, keepdim=True), *_LIT_CODES) * (_COLOUR_SHARE + (1 - _COLOUR_SHARE) * whiteness)


def cues_of(codes: Tensor) -> Tensor:
    """Each pixel's cues. They are taken before the picture is reduced, which would blur a hard edge into a glow."""
    codes = codes.clamp(0, 1)
    top_code, ramps = codes.amax(-3, keepdim=True), (_NEAR_CODES, _CLIPPED_CODES)
    cues = luminance(codes, BT709_LUMA), top_code, *(smoothstep(top_code, *ends) for ends in ramps)
    return torch.cat(cues, dim=-3)


def working_size(size: Tensor) -> Tensor:
    """The working height and width for a picture's size, which is a tensor so that an export can trace this."""
    scale = (_WORKING_PIXELS / (size[0].float() * size[1].float())).sqrt().clamp_max(_MOST_ENLARGEMENT)
    return (size * scale / ALIGNMENT_PIXELS + 0.5).floor().clamp_min(1).long() * ALIGNMENT_PIXELS


def resampling(pixels: Tensor, working_pixels: Tensor, filter_pixels: float = _FRAME_FILTER_PIXELS) -> Tensor:
    """(working_pixels, pixels) weights: a triangle, integrated over each pixel, so that a proxy gives the same."""
    step = pixels.double() / working_pixels.double()
    centres = (torch.arange(working_pixels).double()[:, None] + 0.5) * step  # type: ignore[call-overload]
    edges = torch.arange(pixels + 1).double()  # type: ignore[call-overload]
    reach = ((edges - centres) / (filter_pixels * step).clamp_min(1)).clamp(-1, 1)
    reach = torch.where(edges == 0, -1.0, torch.where(edges == pixels, 1.0, reach))  # the end pixels repeat
    area: Tensor = reach - reach * reach.abs() / 2
    return (area[:, 1:] - area[:, :-1]).float()


def reduced(planes: Tensor, size: Tensor, working: Tensor, filter_pixels: float = _FRAME_FILTER_PIXELS) -> Tensor:
    rows, columns = (resampling(size[axis], working[axis], filter_pixels).to(planes.device) for axis in (0, 1))
    return rows @ planes @ columns.T
