"""The loss of the bright branch's head alone. With the rest fixed it is a function of the pixel, so it can learn from
many more pictures a step than the branch can, and use each many times.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from nitlift.models.lsn.network import CONDITION, Lsn
from nitlift.models.training.charts import chart
from nitlift.models.training.patches import Batch, Ramp, RunBranch, inner, run_on_one_context
from nitlift.models.training.recipe import Stage
from nitlift.models.training.restoring import SPARE_SLOPE, clipping_weights, guess_and_gain, regained, restoring_loss
from nitlift.models.training.sampling import Sampler, seeded_generator

_GROUP_PICTURES = 8
_GROUPS_KEPT = 1024
_STEPS_A_GROUP = 3  # making one costs more than learning from it
_PIXELS = 48


class _Pixels(NamedTuple):
    """What the head takes: a row of pixels from each picture."""

    draft_pq: Tensor
    decisions: Tensor
    codes: Tensor
    condition: Tensor


class _Group(NamedTuple):
    pixels: _Pixels
    target_pq: Tensor
    clipped: Tensor
    nearly_clipped: Tensor
    ramps: _Pixels
    """One grey ramp, under the conditions of two pictures and of two charts."""


class HeadLoss:
    def __init__(self, run_branch: RunBranch) -> None:
        self._run_branch = run_branch
        self._group = lru_cache(2 * _GROUPS_KEPT)(self._make_group)

    def __call__(self, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        random, count = sampler.random("groups", step), -(-stage.batch // _GROUP_PICTURES)
        made = count + step // _STEPS_A_GROUP
        numbers = random.sample(range(max(0, made - max(count, _GROUPS_KEPT)), made), count)
        pixels, target_pq, *weights, ramps = zip(*(self._group(network, sampler, n) for n in numbers), strict=True)
        restored = network.highlights.restored_pq(*_Pixels(*map(torch.cat, zip(*pixels, strict=True))))
        restoring = restoring_loss(restored - torch.cat(target_pq), *map(torch.cat, weights))
        falls = [
            (SPARE_SLOPE * ramp.codes.diff() - network.highlights.restored_pq(*ramp).diff()).relu().sum(-1).mean()
            for ramp in ramps
        ]
        return 0.03 * restoring + torch.stack(falls).mean()

    @torch.no_grad()
    def _make_group(self, network: Lsn, sampler: Sampler, number: int) -> _Group:
        batch = Batch(sampler, _GROUP_PICTURES, number, per_picture=1)
        ramp = Ramp(batch)
        codes = ramp.after(batch.codes)
        decisions = run_on_one_context(self._run_branch, network.bright_branch, network.bright_input(codes))
        condition, gain = guess_and_gain(network, batch)

        def with_draft(decisions: Tensor, codes: Tensor, condition: Tensor) -> _Pixels:
            return _Pixels(network.mid_branch.forward(codes, {CONDITION: condition}), decisions, codes, condition)

        weights = [inner(weight * (1 - batch.title)).flatten(1) for weight in clipping_weights(batch.clean_codes)]
        chances = sum(weight / (weight.sum(1, keepdim=True) + 1) for weight in weights) + torch.tensor(1e-9)
        chances = chances / chances.sum(1, keepdim=True)
        generator = seeded_generator(batch.random)
        chosen = torch.multinomial(chances.cpu(), _PIXELS, replacement=True, generator=generator).to(codes.device)
        clipped, nearly = ((weight / chances / _PIXELS).gather(1, chosen)[:, None, None] for weight in weights)

        def few(planes: Tensor) -> Tensor:
            return inner(planes[:_GROUP_PICTURES]).flatten(2).take_along_dim(chosen[:, None], 2)[:, :, None]

        charts = torch.stack([chart(16, batch.random) for _ in range(2)]).to(codes.device)
        others = torch.cat([condition[:2], network.mid_branch.cond_net(charts)])

        def ramp_rows(planes: Tensor) -> Tensor:
            return ramp.middle_row(planes[-1:]).expand(len(others), -1, -1, -1)

        return _Group(
            with_draft(few(decisions), few(codes), condition),
            regained(few(batch.target_pq), gain),
            clipped,
            nearly,
            with_draft(ramp_rows(decisions), ramp_rows(codes), others),
        )
