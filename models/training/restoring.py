"""What the bright branch and its head are both scored on: how near they bring clipped light to the master's."""

import torch
from torch import Tensor

from nitlift.colour.primaries import luminance
from nitlift.colour.transfer import pq_decode
from nitlift.models.lsn.highlights import nearness_to_clipping
from nitlift.models.lsn.network import CONDITION, Lsn
from nitlift.models.training.patches import Batch
from nitlift.models.training.sampling import SUMMARY_NOISE, seeded_generator, target_pq_of

SPARE_SLOPE = 0.1  # of PQ code by SDR code: what a grey ramp is held to, so that it never quite falls
_CLIPPED_CODES = (0.985, 0.998)
_NEARLY_CLIPPED_WEIGHT = 0.3
_GOOD_ENOUGH_MSE = 2e-4  # 37 dB
_FEW_PIXELS = 5


@torch.no_grad()
def guess_and_gain(network: Lsn, batch: Batch) -> tuple[Tensor, Tensor]:
    """Each picture's condition, as unsure as that of a new scene; and the gain that takes its master to the median of
    its draft. Highlights are right in proportion to their picture, whatever its level.
    """
    summaries, overviews = batch.summaries, batch.overviews
    noise = torch.randn(summaries.shape, generator=seeded_generator(batch.random)).to(summaries.device)
    condition = network.mid_branch.cond_net.from_summary(summaries + SUMMARY_NOISE * noise)
    codes = torch.stack([overview.codes[:, ::4, ::4] for overview in overviews])
    target_pq = torch.stack([overview.target_pq[:, ::4, ::4] for overview in overviews])
    draft, master = (
        luminance(pq_decode(pq_code)).flatten(1).median(1).values + 0.05
        for pq_code in (network.mid_branch.forward(codes, {CONDITION: condition}), target_pq)
    )
    return condition, (draft / master).view(-1, 1, 1, 1)


def regained(target_pq: Tensor, gain: Tensor) -> Tensor:
    return target_pq_of(pq_decode(target_pq) * gain)


def ramp_between(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((value - zero_at) / (one_at - zero_at)).clamp(0, 1)


def clipping_weights(codes: Tensor) -> tuple[Tensor, Tensor]:
    """How far each pixel is clipped, and how far only nearly so."""
    top_code = codes.amax(-3, keepdim=True)
    clipped = ramp_between(top_code, *_CLIPPED_CODES)
    return clipped, nearness_to_clipping(top_code) * (1 - clipped)


def restoring_loss(error_pq: Tensor, clipped: Tensor, nearly_clipped: Tensor) -> Tensor:
    """Each example's PSNR, so that a small lamp counts nearly as much as a blown sky."""

    def decibels(weights: Tensor) -> Tensor:
        pixels = weights.flatten(1).sum(1)
        mse = (error_pq.square() * weights).mean(1).flatten(1).sum(1) / (pixels + 1e-3)
        return ((mse / _GOOD_ENOUGH_MSE).log1p() * pixels / (pixels + _FEW_PIXELS)).mean()

    return decibels(clipped) + _NEARLY_CLIPPED_WEIGHT * decibels(nearly_clipped)
