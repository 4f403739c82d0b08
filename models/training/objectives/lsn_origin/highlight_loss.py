"""The loss of the bright branch. In order of worth: hold still, stay smooth, leave graphics alone, match the master."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.models.architectures.lsn_origin.bright import added_stops
from nitlift.models.architectures.lsn_origin.pooling import settled
from nitlift.models.cues import NEARNESS
from nitlift.models.operations import DEFINED
from nitlift.models.training.objectives.lsn_origin.examples import Example, shifted_back
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler

EXAMPLES_KEPT = 2048
_HEAD_START_EXAMPLES = 200
_PAIRED_SHARE = 0.4  # of a batch, whose next frames run too
_FEW_PIXELS = 25.0  # an area's worth grows with its size up to about this, so that a lamp counts nearly as a sky does
_GRAPHICS_WEIGHT, _STILLNESS_WEIGHT, _SMOOTHNESS_WEIGHT = 2.0, 7.0, 1.5
_LAMP_WEIGHT = 0.5
_LAMP_STOPS = 1.5  # what a source that is far above white must reach


def highlight_loss(
    run_unet: Callable[[Tensor], Tensor],
    example_at: Callable[[int], Example],
    sampler: Sampler,
    stage: Stage,
    step: int,
) -> Tensor:
    random, paired = sampler.random("step", step), math.ceil(_PAIRED_SHARE * stage.batch)
    made = min(_HEAD_START_EXAMPLES, stage.steps) + step * stage.batch // stage.uses
    drawn = (example_at(random.randrange(max(0, made - EXAMPLES_KEPT), made)) for _ in range(stage.batch))
    batch = Example(*(torch.stack(parts).to(sampler.device) for parts in zip(*drawn, strict=True)))

    cues, flips = torch.cat([batch.cues, batch.next_cues[:paired]]), [axis for axis in (2, 3) if random.random() < 0.5]
    seen = cues.flip(flips).contiguous(memory_format=torch.channels_last)
    both = settled(run_unet(seen), seen).flip(flips)
    stops, log_odds = both[: stage.batch].chunk(2, dim=1)
    nearness = DEFINED.halved(batch.cues[:, NEARNESS : NEARNESS + 1])
    errors = functional.smooth_l1_loss(stops, batch.stops, reduction="none")
    restoring = _mean(errors, batch.weight * (1 + _LAMP_WEIGHT * batch.stops.relu()))
    # As a class, a graphic is learnt far sooner than as a level. A light with nothing to restore hardly matters.
    lights = _mean(functional.softplus(-log_odds) * (1.5 * batch.stops).clamp(0.2, 2), batch.weight)
    graphics = _mean(functional.softplus(log_odds), batch.drawn)

    added = added_stops(both)
    lamps = _mean((_LAMP_STOPS - added[: stage.batch]).relu(), batch.weight * (batch.stops - 1).clamp(0, 1))
    watched = torch.cat([added, both[:, 1:].clamp(-3, 6) / 5], dim=1)  # the odds too, or only a doubt would be seen
    following, overlap = shifted_back(watched[stage.batch :], batch.shift[:paired])
    stillness = _mean(_soft_abs(following - watched[:paired]), nearness[:paired] * overlap)
    smoothness = sum(
        _mean(_soft_abs(added[: stage.batch].diff(dim=axis)), _both_sides(nearness, axis)) for axis in (2, 3)
    )
    # These two come in late: at first, adding nothing anywhere would be the easiest way to meet them.
    steadiness = (_STILLNESS_WEIGHT * stillness + _SMOOTHNESS_WEIGHT * smoothness) * min(1, 2 * step / stage.steps) ** 2
    return restoring + lights + lamps + _GRAPHICS_WEIGHT * graphics + steadiness


def _both_sides(weights: Tensor, axis: int) -> Tensor:
    count = weights.shape[axis] - 1
    return weights.narrow(axis, 0, count) * weights.narrow(axis, 1, count)


def _soft_abs(stops: Tensor) -> Tensor:
    return (stops**2 + 0.02**2).sqrt() - 0.02


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return ((values * weights).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + _FEW_PIXELS)).mean()
