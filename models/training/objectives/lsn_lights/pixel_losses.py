"""The losses of the curve and the classifier. Both learn from a little of each of many pictures."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.ictcp import to_ictcp
from nitlift.colour.primaries import luminance
from nitlift.colour.transfer import pq_decode
from nitlift.models.architectures.lsn_lights.lights_network import LightsLsn
from nitlift.models.model import FINDABLE
from nitlift.models.tones import tone_statistics
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler, seeded_generator

SCATTERS_KEPT = 32768
_SCATTER_PIXELS = 320
_SUBTITLED_SHARE = 0.15
_HEAD_START_SHARE = 0.15  # of a stage's examples. With fewer at first, it would learn those by heart
_STATISTICS_NOISE = 0.3  # or the few scenes would each be known by their statistics
_DARKEST_NITS = 1e-3  # PQ's slope at zero is infinite


class Scatter(NamedTuple):
    """The little that the curve or the classifier needs of an overview, so that thousands can be kept."""

    codes: Tensor
    """(3, pixels), from all over the picture."""
    target_pq: Tensor
    degradation: str | None
    """None for a real pair."""
    statistics: Tensor
    """The picture's tone statistics, which are empty outside the classifier's stage."""


def new_scatter(sampler: Sampler, stage: Stage, index: int) -> Scatter:
    whole, statistics = sampler.new_overview(random := sampler.random("overview", index)), torch.empty(0)
    if stage.trains == "origins":
        delivered = _as_delivered(whole.codes, sampler.synthesis.jpeg_share, random)
        statistics = tone_statistics(delivered[None], neighbour_pixels=1)[0].clone()
    generator = seeded_generator(sampler.random("scatter", index))
    chosen = torch.randint(whole.codes[0].numel(), (_SCATTER_PIXELS,), generator=generator)
    codes, target = (planes.flatten(1)[:, chosen] for planes in (whole.codes, whole.target_pq))
    return Scatter(codes, target, whole.synthesiser.degradation if whole.synthesiser else None, statistics)


def _as_delivered(codes: Tensor, jpeg_share: float, random: Random) -> Tensor:
    """Adds what subtitles and compression do to the statistics. JPEG itself would be wrong on so coarse a grid."""
    if random.random() < _SUBTITLED_SHARE:
        codes, lines = codes.clone(), random.randint(2, 8)
        strokes = torch.rand(lines, codes.shape[-1], generator=seeded_generator(random)) < random.uniform(0.03, 0.3)
        codes[:, -lines - 2 : -2].masked_fill_(strokes.to(codes.device), 1)
    if random.random() >= jpeg_share:
        return codes
    noise = torch.rand(codes.shape, generator=seeded_generator(random)) - 0.5
    return (codes + noise.to(codes.device) * random.uniform(1, 6) / 255).clamp(0, 1)


def curve_loss(network: LightsLsn, scatters: list[Scatter]) -> Tensor:
    """Mean ΔE_ITP in tens, once each picture's median is matched."""
    nits = network.curve_nits(torch.stack([scatter.codes for scatter in scatters])[..., None]) + _DARKEST_NITS
    target = pq_decode(torch.stack([scatter.target_pq for scatter in scatters]))[..., None] + _DARKEST_NITS
    middle = slice(round(0.45 * _SCATTER_PIXELS), round(0.55 * _SCATTER_PIXELS))
    ours, theirs = (luminance(light).sort(2).values[:, :, middle].mean(2, keepdim=True) for light in (nits, target))
    intensity, tritan, protan = (to_ictcp(nits * theirs / ours) - to_ictcp(target)).unbind(1)
    return 72 * (intensity**2 + tritan**2 / 4 + protan**2 + 1e-7).sqrt().mean()


def origin_loss(network: LightsLsn, scatters: list[Scatter], random: Random) -> Tensor:
    statistics = torch.stack([scatter.statistics for scatter in scatters])
    noise = torch.randn(statistics.shape, generator=seeded_generator(random)).to(statistics.device)
    origins = [FINDABLE.index(scatter.degradation) if scatter.degradation in FINDABLE else 0 for scatter in scatters]
    log_chances = network.origins(statistics + _STATISTICS_NOISE * noise)
    return functional.nll_loss(log_chances, torch.tensor(origins, device=statistics.device))


def draw_scatters(scatter_at: Callable[[int], Scatter], stage: Stage, step: int, random: Random) -> list[Scatter]:
    made = math.ceil((step + _HEAD_START_SHARE * stage.steps) * stage.batch / stage.uses)
    return [scatter_at(random.randrange(max(0, made - SCATTERS_KEPT), made)) for _ in range(stage.batch)]
