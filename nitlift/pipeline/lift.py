"""The lift: how much of a model's light above white a frame may keep. That light is for small areas."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.backends.reference import Backend
from nitlift.colour.primaries import luminance
from nitlift.models.model import Context, FinishLimits
from nitlift.pipeline.survey import BINS, BINS_TO_WHITE
from nitlift.steps.finish import bounded_light

_EASE_FRAMES = 24
_FLASH_FRAMES = 2
LIFT_REACH_FRAMES = 2 * _EASE_FRAMES + _FLASH_FRAMES
_TRAILING_FRAMES = _EASE_FRAMES + 2 * _FLASH_FRAMES

_FULL_FRAME_EXCESS = 0.075  # of white: what a card filling the frame keeps, before the finish stage's knee
_FLASH_EXCESS = 0.085
_BRIGHT_EXCESS = 0.05  # from here a pixel counts in full towards the bright area
_FILLING_SHARE = 0.95


def excess_by_grey(backend: Backend, context: Context) -> Tensor:
    """How far above white, as a share of white, the model puts the grey of each histogram bin."""
    if backend.model.finish_limits.is_graded:
        return torch.zeros(BINS)  # none that the lift may take away
    greys = torch.arange(BINS, device=backend.device) / BINS_TO_WHITE
    ramp = greys.clamp_max(1).repeat_interleave(4)[: 4 * (BINS_TO_WHITE + 17)]  # ends on a flat white
    # Each grey is a 4x4 patch, the period of a network's ripple.
    nits = functional.avg_pool2d(backend.applied(ramp.expand(3, 4, -1).contiguous(), backend.placed(context)), 4)
    nits = functional.pad(nits, (0, BINS - nits.shape[-1]), mode="replicate")
    light = luminance(bounded_light(greys.expand(3, 1, -1), nits)).flatten()
    return (light - 1).clamp_min(0).cummax(0).values.cpu()


def lift_reach(finish_limits: FinishLimits) -> tuple[int, int]:
    """How many frames before a frame, and how many after it, bear on its lift."""
    return (LIFT_REACH_FRAMES, LIFT_REACH_FRAMES) if finish_limits.looks_ahead else (_TRAILING_FRAMES, 0)


def eased_lift(histograms: Tensor, index: int, excess: Tensor, finish_limits: FinishLimits) -> float:
    """The lift of frame `index`, from the histograms of its shot's frames within `lift_reach`."""
    allowed = allowed_lifts(histograms, excess, finish_limits.area_power)
    if finish_limits.looks_ahead:
        # A look-ahead limiter: the mean of nearby minima eases in and out, and is never above what a frame allows.
        lowest = _windows(_windows(allowed, _FLASH_FRAMES).median(1).values, _EASE_FRAMES).amin(1)
        eased = _windows(lowest, _EASE_FRAMES)[index].mean()
    else:
        trailing = _windows(allowed, _TRAILING_FRAMES)[index, : _TRAILING_FRAMES + 1]
        eased = trailing.unfold(0, 2 * _FLASH_FRAMES + 1, 1).median(1).values.mean()
    return min(float(eased), float(flash_limit(histograms[index], excess)))


def allowed_lifts(histograms: Tensor, excess: Tensor, area_power: float) -> Tensor:
    """What each frame would allow by itself."""
    bright_area = (histograms * (excess / _BRIGHT_EXCESS).clamp_max(1)).sum(1)
    load = bright_area**area_power * (histograms * excess).sum(1)
    return (1 + (load / _FULL_FRAME_EXCESS) ** 2).rsqrt()


def flash_limit(histogram: Tensor, excess: Tensor) -> Tensor:
    """A flash does not dim its neighbours, but is itself held down if it fills the frame."""
    filling_excess = excess[(histogram.cumsum(0) < 1 - _FILLING_SHARE).long().sum(0, keepdim=True)]
    return _FLASH_EXCESS / filling_excess.double().clamp_min(_FLASH_EXCESS)


def _windows(series: Tensor, reach: int) -> Tensor:
    """For each value, those within `reach` of it, with the ends repeated."""
    return functional.pad(series[None], (reach, reach), mode="replicate")[0].unfold(0, 2 * reach + 1, 1)
