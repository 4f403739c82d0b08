"""The loss of the mid branch. It is a function of the pixel, so it learns from pixels sampled across pictures."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.colour.transfer import pq_decode, pq_encode
from nitlift.models.lsn.condition import KINDS, SHARPNESS
from nitlift.models.lsn.highlights import HEADROOM
from nitlift.models.lsn.network import CONDITION, Lsn
from nitlift.models.training.charts import chart
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import (
    SCATTER_PIXELS,
    SCATTERS_KEPT,
    SUMMARY_NOISE,
    Sampler,
    Scatter,
    seeded_generator,
)
from nitlift.tonemap.upconvert import direct_mapping

_PIXELS = 160
_STEADY_PIXELS = 24
_CUBE_PIXELS = 31
_PROBED_PICTURES, _CHARTS = 12, 4
_TOLD_ONE_IN = 3
_HEADROOM_PQ = (0.6, 0.8)
_GOOD_ENOUGH_MSE = 1.5e-5  # 48 dB
_HEAD_START_SHARE = 0.15  # of a stage's examples. With fewer at first, it would forget what the last stage learnt
_CAMERA_RARITY = 1.0  # in log odds. A new camera looks less like the few pairs than they do themselves
_RAMP = torch.linspace(0, 1, 65)
_SLOPE_LIMITS = (0.25, 1.4)  # of PQ code by SDR code: under it detail is lost, and over it noise and bands grow
_SHADOW_STEPS = 4  # PQ is rightly steeper than the limit here


def mid_loss(network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    random = sampler.random("step", step)
    generator = seeded_generator(random)
    made = math.ceil((step + _HEAD_START_SHARE * stage.steps) * stage.batch / stage.uses)
    scatters = [sampler.scatter(random.randrange(max(0, made - SCATTERS_KEPT // 2), made)) for _ in range(stage.batch)]
    chosen = torch.randperm(SCATTER_PIXELS, generator=generator)[:_PIXELS]
    codes = torch.stack([scatter.codes for scatter in scatters])[..., chosen]
    target = torch.stack([scatter.target_pq for scatter in scatters])[..., chosen]
    summaries, cond_net = torch.stack([scatter.summaries for scatter in scatters]), network.mid_branch.cond_net

    def run(pixels: Tensor, condition: Tensor) -> Tensor:
        return network.mid_branch.forward(pixels[..., None], {CONDITION: condition})[..., 0]

    noise = torch.randn(summaries[:, :1].shape, generator=generator).to(summaries.device)
    both = _doubting_cameras(cond_net.from_summary((summaries + SUMMARY_NOISE * noise).flatten(0, 1)))
    condition, nearby = both[::2], both[1::2]
    kinds = torch.tensor([scatter.kind for scatter in scatters], device=condition.device) % KINDS
    guessed = len(scatters) - len(scatters) // _TOLD_ONE_IN
    # Some pictures are told their kind, so that each kind gets a true curve. The others teach the guess to hedge.
    told = torch.cat([functional.one_hot(kinds, KINDS), condition[:, KINDS:]], dim=1)
    out = run(codes, torch.cat([condition[:guessed], told[guessed:]]))
    fit = _fit_loss(out, target)
    # Heavy, as naming the kind teaches the guess far better than the error of the pixels does.
    logits = (both[:, :KINDS] + 1e-30).log() / SHARPNESS
    fit = fit + 0.1 * functional.cross_entropy(logits, kinds.repeat_interleave(2))
    fit = fit + 0.03 * _headroom_loss(condition, scatters)

    # The look must not move between neighbouring frames.
    few = slice(guessed), slice(None), slice(_STEADY_PIXELS)
    unsteadiness = (run(codes[few], nearby[:guessed]) - out[few]).abs().mean()

    charts = torch.stack([chart(16, random) for _ in range(_CHARTS)]).to(codes.device)
    any_condition = torch.cat([condition[:_PROBED_PICTURES], cond_net.from_summary(cond_net.summarise(charts))])
    ramp = _RAMP.to(codes.device).expand(3, -1)
    cube = torch.rand(3, _CUBE_PIXELS, generator=generator).mul(1.2).sub(0.1).clamp(0, 1).to(codes.device)
    probes = torch.cat([ramp, cube], dim=1)
    probed = run(probes.expand(len(any_condition), -1, -1), any_condition)
    from_direct = probed - pq_encode(direct_mapping(probes[..., None]))[..., 0]
    # Colours and pictures that the footage lacks stay near direct mapping.
    prior = 0.15 * _chroma(from_direct).abs().mean() + 0.02 * from_direct.abs().mean()
    prior = prior + 0.05 * from_direct[-_CHARTS:].abs().mean()
    return fit + 0.1 * unsteadiness + 0.4 * prior + 0.3 * _grey_curve_loss(probed[..., : len(_RAMP)], stage.white_nits)


def _doubting_cameras(condition: Tensor) -> Tensor:
    """The network makes up for this doubt, and so in use, where there is none, it favours the real pairs' kind."""
    log_chances = (condition[:, :KINDS] + 1e-30).log()
    doubt = SHARPNESS * _CAMERA_RARITY * torch.eye(KINDS, device=condition.device)[0]
    return torch.cat([(log_chances - doubt).softmax(1), condition[:, KINDS:]], dim=1)


def _fit_loss(out: Tensor, target: Tensor) -> Tensor:
    """Mostly the shape of the curve: each picture's PSNR once its median is matched. Then its level and colour."""
    middle = target.mean(1).argsort()[:, round(0.45 * _PIXELS) : round(0.55 * _PIXELS)]
    offset = (out - target).mean(1).gather(1, middle).mean(1)[:, None, None]
    # A change of gain moves PQ codes less in the shadows.
    response = _gain_response(target)
    error = out - target - offset * response / response.mean(1).gather(1, middle).mean(1)[:, None, None]
    mse = error.square().mean((1, 2))
    shape = 0.008 * (mse / _GOOD_ENOUGH_MSE).log1p()
    return shape.mean() + 0.08 * (out - target).abs().mean() + 0.5 * _chroma(error).abs().mean()


def _headroom_loss(condition: Tensor, scatters: list[Scatter]) -> Tensor:
    """The bright branch sees too little of a picture to know how far its highlights were compressed. This tells it."""
    levels = torch.tensor([scatter.clipped_pq or 0.0 for scatter in scatters], device=condition.device)
    low, high = _HEADROOM_PQ
    wanted = (2 * (levels - low) / (high - low) - 1).clamp(-1, 1)
    return ((condition[:, HEADROOM] - wanted).square() * (levels > 0)).mean()


def _gain_response(pq_code: Tensor) -> Tensor:
    return (pq_encode(1.1 * pq_decode(pq_code)) - pq_code).clamp_min(1e-4)


def _grey_curve_loss(curves: Tensor, white_nits: float) -> Tensor:
    """Greys rise from black, neither flat nor steep, and without kinks that would draw contours."""
    slopes = curves.diff() * (len(_RAMP) - 1)
    flat, steep = _SLOPE_LIMITS[0] - slopes, slopes[..., _SHADOW_STEPS:] - _SLOPE_LIMITS[1]
    kinks = slopes[..., _SHADOW_STEPS:].diff().square().mean()
    loss = 0.3 * (flat.relu().mean() + steep.relu().mean()) + 0.05 * kinks + 0.05 * curves[..., 0].abs().mean()
    if not white_nits:
        return loss
    # A LUT cannot tell a title from a lamp, so its white is modest. The bright branch adds to it.
    return loss + 0.2 * (curves[..., -1] - float(pq_encode(torch.tensor(white_nits)))).relu().mean()


def _chroma(pq_difference: Tensor) -> Tensor:
    return pq_difference - pq_difference.mean(1, keepdim=True)
