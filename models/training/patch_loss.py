"""The losses that learn from patches: the bright branch, the dark branch, and the whole network."""

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.models.lsn import highlights
from nitlift.models.lsn.network import CONDITION, Lsn
from nitlift.models.training.patches import Batch, Ramp, RunBranch, inner, run_on_one_context
from nitlift.models.training.recipe import Stage
from nitlift.models.training.restoring import (
    SPARE_SLOPE,
    clipping_weights,
    guess_and_gain,
    ramp_between,
    regained,
    restoring_loss,
)
from nitlift.models.training.sampling import Sampler
from nitlift.models.training.titles import isolation

_PATCHES_PER_PICTURE = 2
_TITLE_CODES = (0.7, 0.9)
_FEW_PIXELS = 40
_FALSE_TITLE_WEIGHT = 2.0
_LEAST_MID_SLOPE = 0.25


def whole_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """The paper's: L1 on PQ codes."""
    batch = Batch(sampler, stage.batch, step, per_picture=1)
    context = {CONDITION: network.mid_branch.cond_net(batch.codes)}
    bright, dark = (run_branch(branch, input_of(batch.codes), context) for branch, input_of in network.branches())
    out = network.add_bright(network.mid_branch.forward(batch.codes, context), bright, batch.codes, context)
    return (out + dark * network.dark_share(batch.codes) - batch.target_pq).abs().mean()


def bright_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Restore what clipped, and tell titles from lights."""
    batch = Batch(sampler, stage.batch, step, _PATCHES_PER_PICTURE)
    ramp = Ramp(batch)
    codes = ramp.after(batch.codes)
    condition, gain = guess_and_gain(network, batch)
    decisions = run_on_one_context(run_branch, network.bright_branch, network.bright_input(codes))
    title = torch.cat([2 * batch.title, torch.zeros_like(batch.title[:1])]).clamp_max(1)

    def few(planes: Tensor) -> Tensor:
        return inner(planes[: stage.batch])[..., ::2, ::2]

    draft = network.mid_branch.forward(few(codes), {CONDITION: condition})
    restored = network.highlights.restored_pq(draft, few(decisions), few(codes), condition)
    weights = (weight * (1 - few(title)) for weight in clipping_weights(few(batch.clean_codes)))
    restoring = restoring_loss(restored - regained(few(batch.target_pq), gain), *weights)
    ramp_draft = network.mid_branch.forward(codes[-1:], {CONDITION: condition[:1]})
    ramp_pq = network.highlights.forward(ramp_draft, decisions[-1:], codes[-1:], condition[:1])
    titles = _title_loss(highlights.title_logit(decisions), title, codes)
    return 0.03 * restoring + 0.3 * titles + 8 * ramp.falls(ramp_pq, -SPARE_SLOPE)


def _title_loss(logit: Tensor, title: Tensor, codes: Tensor) -> Tensor:
    """Cross entropy on bright pixels. One full stop taken for a lamp spoils a line, so small marks count as letters."""
    has_title = title.amax((1, 2, 3), keepdim=True) > 0
    logit = torch.where(has_title, logit, highlights.spread(logit, codes))  # a false title takes its neighbours too
    entropy = functional.binary_cross_entropy_with_logits(logit, title.round(), reduction="none")
    bright = ramp_between(codes.amax(1, keepdim=True), *_TITLE_CODES)
    weights = bright * isolation(bright) * (2 * title - 1).abs()
    return _patch_means(torch.where(has_title, entropy, _FALSE_TITLE_WEIGHT * entropy), weights).mean()


def dark_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Take quantisation and compression out of the shadows, and leave their level to the mid branch."""
    batch = Batch(sampler, stage.batch, step, _PATCHES_PER_PICTURE)
    ramp = Ramp(batch)
    with torch.no_grad():
        context = {CONDITION: network.mid_branch.cond_net.from_summary(batch.summaries)}
        draft, clean = (network.mid_branch.forward(codes, context) for codes in (batch.codes, batch.clean_codes))
    codes = ramp.after(batch.codes)
    shadow = network.dark_share(codes)
    added = shadow * run_on_one_context(run_branch, network.dark_branch, network.dark_input(codes))
    cleaning = inner(_soft_abs(added[:-1] - shadow[:-1] * (clean - draft))).mean()
    return cleaning + 2 * ramp.falls(added[-1], _LEAST_MID_SLOPE) + 0.1 * inner(_soft_abs(added[-1])).mean()


def _soft_abs(pq_error: Tensor) -> Tensor:
    return (pq_error**2 + 0.003**2).sqrt() - 0.003


def _patch_means(values: Tensor, weights: Tensor) -> Tensor:
    """Each patch's weighted mean, so that a small lamp counts nearly as much as a blown sky."""
    return inner(values * weights).mean(1).sum((1, 2)) / (inner(weights).sum((1, 2, 3)) + _FEW_PIXELS)
