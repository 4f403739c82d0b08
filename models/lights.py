"""Added light. A coarse map says what each bright thing is, and a fixed curve for each kind says how bright it gets."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.ramps import smoothstep
from nitlift.models.layers import softmax
from nitlift.tonemap.upconvert import direct_mapping

KINDS = ("lamp", "fire", "sky", "glint", "surface", "skin")
"""`fire` is any strongly coloured light. The last two are not lights."""
CELL_PIXELS = 16
POOLED_FRAMES = 12
FIRST_LIT_CODE = 0.55

LAMP_STOPS, _FIRE_STOPS, _SKY_STOPS, _GLINT_STOPS = 1.17, 1.2, 0.7, 0.6
_USUAL_PEAK_NITS, _STOPS_A_DOUBLED_PEAK = 1000.0, 0.68
# In stops, a light's curve is then at most 2.3 times as steep as direct mapping.
_CODES_A_STOP, _LEAST_SPAN_CODES, _KNEE = 0.335, 0.22, 0.2
_PALE_LUMAS, _SUNSET_SHARE = (0.63, 0.87), 0.82  # as shares of the largest channel, and of red
_SKY_TRUST, _GLINT_TRUST = 1.1, 0.7  # a white surface is more often taken for a glint than for a sky
_SURE_CHANCES, _COLOURED_CHANCES = (0.35, 0.7), (0.2, 0.75)
_GRAPHICS_LOGITS, _SURE_GRAPHICS_LOGITS, _STROKE_LOGITS, _BENEFIT_LOGITS = (2.4, 4.4), (2.8, 4.6), (1.0, 3.0), 5.6
_LEAST_VOTE = 1e-4  # where the votes come to less, the light fades out
_FAR_SHARE, _LEAST_FRAME_SHARE = 0.05, 0.5
_STEPS_A_STOP = 4096  # so fine that two machines which round a record differently still agree within 1e-4 in PQ
# A core's largest and smallest channels, as shares of the picture's largest code, so that a fade keeps its colour.
_CORE_TOPS, _CORE_LEASTS = (0.94, 0.99), (0.45, 1.0)
_FLAT_DEVIATIONS = (0.002, 0.01)
_RIM_GAIN = 0.9


class Sight(NamedTuple):
    """What one frame shows of its lights. Each part is a (planes, height, width) map of the whole picture."""

    votes: Tensor
    """For each cell: the stops for white lights and for coloured ones, and the weight of that answer."""
    rim: Tensor
    """For each cell, the codes of the bright colours around it; and the code at which the picture clips."""
    graphics: Tensor
    """For each pixel of the overview, 1 on a drawn graphic."""


def vote_weights(overview: Tensor) -> Tensor:
    """How much each cell's answer counts. It is a high power of the code, so a fade keeps the ratios between cells."""
    top_code = overview.amax(-3, keepdim=True)
    cubed = top_code * top_code * top_code
    return functional.avg_pool2d(cubed.square().square().square(), CELL_PIXELS).sqrt()


def sight_from(overview: Tensor, kind_logits: Tensor, graphics_logits: Tensor) -> Sight:
    """From a batch of one overview, and the network's answers for it."""
    graphics = _graphics(graphics_logits) * (overview.amax() > FIRST_LIT_CODE)
    photographed = overview * (1 - graphics)
    weights = (vote_weights(photographed) - FIRST_LIT_CODE**12).clamp_min(0)
    sums = _blurred(torch.cat([softmax(kind_logits)[:, :4] * weights, weights], dim=1))
    chances, weight = sums[:, :4] / (sums[:, 4:] + 1e-12), sums[:, 4:]
    # A likely light gets all its stops and an unlikely one none, so that small changes of the answer do not show.
    lamp, fire, sky, glint = chances.chunk(4, dim=1)
    sky, glint = _SKY_TRUST * sky, _GLINT_TRUST * glint
    is_light = smoothstep(lamp + fire + sky + glint, *_SURE_CHANCES)
    is_light = is_light * smoothstep(overview[..., ::4, ::4].flatten(2).std(2).amax(), *_FLAT_DEVIATIONS)  # not a card
    sums = _blurred(torch.cat([weight * is_light * _stops_of(lamp, fire, sky, glint), weight], dim=1))
    sums = sums + _FAR_SHARE * _blurred(_blurred(_blurred(sums)))  # so that a moving lamp stays within its own votes
    votes = torch.cat([sums[:, :2] / (sums[:, 2:] + _LEAST_VOTE), sums[:, 2:]], dim=1)
    return Sight(votes[0], _rim(photographed)[0], graphics[0])


def sight_of_dim(overview: Tensor) -> Sight | None:
    """The sight of an overview that has no light in it, which needs no network. None if it may have some."""
    if overview.amax() > FIRST_LIT_CODE:
        return None
    cells = functional.avg_pool2d(overview, CELL_PIXELS)
    return Sight(torch.zeros_like(cells), _rim(overview[None])[0], torch.zeros_like(overview[:1]))


def pooled(votes: list[Tensor]) -> Tensor:
    """The record of a frame's lights, from the votes of its window: two planes of stops, in whole steps."""
    stops, weights = torch.split(torch.stack(votes), [2, 1], dim=1)
    # A frame with nothing bright there still counts for something, or a thing that has just appeared would flash.
    weights = torch.maximum(weights, _LEAST_FRAME_SHARE * weights.amax(0)) + 1e-12
    return ((stops * weights).sum(0) / weights.sum(0) * _STEPS_A_STOP).round().short()


def stops_in(record: Tensor) -> Tensor:
    return record.float() / _STEPS_A_STOP


def rim_chroma(rim: Tensor) -> Tensor:
    """A sight's rim as `added_light` takes it: with a Ct and a Cp in place of the codes."""
    return torch.cat([_RIM_GAIN * to_ictcp(direct_mapping(rim[:3]))[1:], rim[3:]])


def added_light(codes: Tensor, stops: Tensor, rim: Tensor, graphics: Tensor, lights: float, peak_nits: float) -> Tensor:
    """For each pixel, the stops to add and then the Ct and Cp to add. The maps come enlarged to the picture."""
    white, coloured = stops.chunk(2, dim=-3)
    top_code, share = codes.amax(-3, keepdim=True), (1 - graphics) * lights
    # Fewer stops need fewer codes to rise over, so a sky leaves more of its grade alone than a lamp does.
    span = (_CODES_A_STOP * (white + coloured)).clamp(_LEAST_SPAN_CODES, 1 - FIRST_LIT_CODE)
    rise = _eased(1 + (top_code - 1) / span)
    # A deep blue sky is less bright than its clouds, but a sunset or a red lamp is as bright as a white light.
    luma = torch.maximum(luminance(codes, BT709_LUMA), _SUNSET_SHARE * codes.chunk(3, dim=-3)[0])
    paleness = smoothstep(luma / top_code.clamp_min(FIRST_LIT_CODE), *_PALE_LUMAS)
    # The room under a higher peak goes mostly to lamps. A large sky would be too bright with it.
    room = _STOPS_A_DOUBLED_PEAK * (torch.zeros_like(white) + peak_nits / _USUAL_PEAK_NITS).clamp_min(1).log2()
    lamp_share = ((white + coloured) / LAMP_STOPS).clamp_max(1)
    added = rise * (white * paleness + coloured) * (1 + room / LAMP_STOPS * lamp_share**2) * share
    chroma, clipping_code = torch.split(rim, [2, 1], dim=-3)
    least_code = codes.amin(-3, keepdim=True)
    core = smoothstep(top_code / clipping_code, *_CORE_TOPS) * smoothstep(least_code / clipping_code, *_CORE_LEASTS)
    tint = torch.where(coloured > 0, chroma * (core * rise * coloured / _FIRE_STOPS * share.clamp_max(1)), 0)
    return torch.cat([added, tint], dim=-3)


def _eased(share: Tensor) -> Tensor:
    """From 0 to 1 in a straight line, with a rounded knee at each end."""
    share = share.clamp(0, 1)
    first, last = share.clamp_max(_KNEE), (share - (1 - _KNEE)).clamp_min(0)
    return (share - first + (first.square() - last.square()) / (2 * _KNEE)) / (1 - _KNEE)


def _stops_of(lamp: Tensor, fire: Tensor, sky: Tensor, glint: Tensor) -> Tensor:
    """For white lights and for coloured ones, from the chance of each kind of light. The likeliest counts most."""
    is_coloured = smoothstep(fire / (lamp + fire + 1e-12), *_COLOURED_CHANCES)
    source, sky, glint = (lamp + fire).square(), sky.square(), glint.square()
    white = LAMP_STOPS * source * (1 - is_coloured) + _SKY_STOPS * sky + _GLINT_STOPS * glint
    return torch.cat([white, _FIRE_STOPS * source * is_coloured], dim=1) / (source + sky + glint + 1e-12)


def _graphics(logits: Tensor) -> Tensor:
    """A doubtful pixel counts only beside a sure one, or as a stroke in line with it, like a letter over a sky."""
    logits = logits.flatten().view(logits.shape)  # pooling is far slower with the strides of channels-last
    coarse = functional.avg_pool2d(logits, 4)
    sure = smoothstep(functional.max_pool2d(coarse, 2), *_SURE_GRAPHICS_LOGITS)
    maps = functional.max_pool2d(sure, 3, 1, 1), functional.max_pool2d(sure, (1, 9), 1, (0, 4))
    beside, in_line, around = (
        functional.interpolate(each, logits.shape[2:], mode="bilinear")
        for each in (*maps, _blurred(functional.avg_pool2d(coarse, 4)))
    )
    benefit = torch.maximum(beside, in_line * smoothstep(logits - around, *_STROKE_LOGITS))
    return smoothstep(logits + _BENEFIT_LOGITS * benefit, *_GRAPHICS_LOGITS)


def _rim(overview: Tensor) -> Tensor:
    codes = (overview[..., ::2, ::2] + overview[..., 1::2, 1::2]) / 2
    top_code = codes.amax(1, keepdim=True)
    weights = ((top_code - codes.amin(1, keepdim=True)).square() * top_code).square()
    sums = functional.avg_pool2d(torch.cat([codes, top_code], dim=1) * weights, CELL_PIXELS // 2)
    sums = _blurred(_blurred(_blurred(sums))) + 1e-4  # with no colour nearby, the rim is white
    return torch.cat(
        [sums[:, :3] / sums[:, 3:], overview.amax().clamp_min(FIRST_LIT_CODE).expand_as(sums[:, 3:])], dim=1
    )


def _blurred(cells: Tensor) -> Tensor:
    """By 1, 2, 1 each way, with the edges repeated."""
    cells = functional.pad(cells, [1] * 4, "replicate")
    return functional.avg_pool2d(functional.avg_pool2d(cells, 2, 1), 2, 1)
