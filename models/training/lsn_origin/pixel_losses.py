"""The losses of the curve and the classifier. Both learn from a little of each of many pictures."""

import math
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import luminance
from nitlift.colour.transfer import pq_decode
from nitlift.models.architectures.lsn_origin.classifier import FINDABLE
from nitlift.models.architectures.lsn_origin.network import OriginLsn
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import SCATTER_PIXELS, SCATTERS_KEPT, Sampler, Scatter, seeded_generator

_HEAD_START_SHARE = 0.15  # of a stage's examples. With fewer at first, it would learn those by heart
_STATISTICS_NOISE = 0.3  # or the few scenes would each be known by their statistics
_DARKEST_NITS = 1e-3  # PQ's slope at zero is infinite


def curve_loss(network: OriginLsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Mean ΔE_ITP in tens, once each picture's median is matched."""
    scatters = _draw(sampler, stage, step, sampler.random("step", step), remix=False)
    nits = network.curve(torch.stack([scatter.codes for scatter in scatters])[..., None]) + _DARKEST_NITS
    target = pq_decode(torch.stack([scatter.target_pq for scatter in scatters]))[..., None] + _DARKEST_NITS
    middle = slice(round(0.45 * SCATTER_PIXELS), round(0.55 * SCATTER_PIXELS))
    ours, theirs = (luminance(light).sort(2).values[:, :, middle].mean(2, keepdim=True) for light in (nits, target))
    intensity, tritan, protan = (to_ictcp(nits * theirs / ours) - to_ictcp(target)).unbind(1)
    return 72 * (intensity**2 + tritan**2 / 4 + protan**2 + 1e-7).sqrt().mean()


def origin_loss(network: OriginLsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    random = sampler.random("step", step)
    scatters = _draw(sampler, stage, step, random, remix=True)
    statistics = torch.stack([scatter.summary for scatter in scatters])
    noise = torch.randn(statistics.shape, generator=seeded_generator(random)).to(statistics.device)
    origins = [FINDABLE.index(scatter.degradation) if scatter.degradation in FINDABLE else 0 for scatter in scatters]
    log_chances = network.origins(statistics + _STATISTICS_NOISE * noise)
    return functional.nll_loss(log_chances, torch.tensor(origins, device=statistics.device))


def _draw(sampler: Sampler, stage: Stage, step: int, random: Random, *, remix: bool) -> list[Scatter]:
    made = math.ceil((step + _HEAD_START_SHARE * stage.steps) * stage.batch / stage.uses)
    return [sampler.scatter(random.randrange(max(0, made - SCATTERS_KEPT), made), remix) for _ in range(stage.batch)]
