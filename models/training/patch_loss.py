"""The losses that learn from patches: the bright branch, the dark branch, and the whole network."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from nitlift.models.lsn import highlights
from nitlift.models.lsn.network import CONDITION, Branch, Lsn
from nitlift.models.model import Context
from nitlift.models.training.charts import grey_ramp
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler
from nitlift.models.training.titles import isolation

_PATCHES_PER_PICTURE = 2
_BORDER_PIXELS = 4  # nearest the zero padding, which the pipeline never lets a picture meet
_TITLE_CODES = (0.7, 0.9)
_FEW_PIXELS = 40
_GOOD_ENOUGH_MSE = 5e-4  # 33 dB
_LEAST_MID_SLOPE = 0.25


RunBranch = Callable[[Branch, Tensor, Context], Tensor]


def branch_runner(mixed_precision: bool, compiled: bool) -> RunBranch:
    """Only the branches may run in bfloat16. The mid branch carries the level, and PQ codes need over 8 bits."""

    def run(branch: Branch, picture: Tensor, context: Context) -> Tensor:
        with torch.autocast(picture.device.type, torch.bfloat16, enabled=mixed_precision):
            return branch.forward(picture.contiguous(memory_format=torch.channels_last), context).float()

    if not compiled:
        return run
    fast = torch.compile(run, dynamic=False)
    return lambda *arguments: (fast if torch.is_grad_enabled() else run)(*arguments)  # not again for validation


class _Batch:
    def __init__(self, sampler: Sampler, stage: Stage, step: int, per_picture: int) -> None:
        self.random = sampler.random("step", step)
        overviews = [sampler.overview(step * stage.batch + index // per_picture) for index in range(stage.batch)]
        patches = [sampler.patch(overview, self.random) for overview in overviews]
        self.summaries = torch.stack([overview.summary for overview in overviews])
        self.codes = torch.stack([patch.codes for patch in patches])
        self.clean_codes = torch.stack([patch.clean_codes for patch in patches])
        self.target_pq = torch.stack([patch.target_pq for patch in patches])
        self.title = torch.stack([patch.title for patch in patches])


class _Ramp:
    """A grey ramp, turned any way, that runs through a branch after the batch."""

    def __init__(self, batch: _Batch) -> None:
        ramp = grey_ramp(batch.codes.shape[-1], batch.random)
        self._codes, self._rising = (part.to(batch.codes.device) for part in ramp)
        self._turns = batch.random.randrange(4)

    def after(self, codes: Tensor) -> Tensor:
        return torch.cat([codes, self._codes.rot90(self._turns, (1, 2))[None]])

    def falls(self, added_pq: Tensor) -> Tensor:
        """How far what a branch adds could make the ramp step down."""
        steps = added_pq.rot90(-self._turns, (1, 2)).diff() + _LEAST_MID_SLOPE * self._codes.diff()
        return _inner((-steps).relu() * self._rising[1:]).mean()


def _run_on_one_context(run_branch: RunBranch, branch: Branch, patches: Tensor) -> Tensor:
    """All take the first one's attention. In use it comes from the whole shot, and not from the patch; so the branch
    must not lean on it, and is penalised for any context that changes its output. It also saves a third of the time.
    """
    context: Context = {}
    return torch.cat([run_branch(branch, some, context) for some in (patches[:1], patches[1:])])


def whole_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """The paper's: L1 on PQ codes."""
    batch = _Batch(sampler, stage, step, per_picture=1)
    context = {CONDITION: network.mid_branch.cond_net(batch.codes)}
    bright, dark = (run_branch(branch, input_of(batch.codes), context) for branch, input_of in network.branches())
    out = network.add_bright(network.mid_branch.forward(batch.codes, context), bright, batch.codes, context)
    return (out + dark * network.dark_share(batch.codes) - batch.target_pq).abs().mean()


def bright_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Restore what clipped, and tell titles from lights."""
    batch = _Batch(sampler, stage, step, _PATCHES_PER_PICTURE)
    ramp = _Ramp(batch)
    codes = ramp.after(batch.codes)
    with torch.no_grad():
        condition = network.mid_branch.cond_net.from_summary(torch.cat([batch.summaries, batch.summaries[:1]]))
        draft = network.mid_branch.forward(codes, {CONDITION: condition})
    decisions = _run_on_one_context(run_branch, network.bright_branch, network.bright_input(codes))

    top_code = codes.amax(1, keepdim=True)
    title = torch.cat([2 * batch.title, torch.zeros_like(batch.title[:1])]).clamp_max(1)
    error = network.highlights.restored_pq(draft[:-1], decisions[:-1], batch.codes, condition[:-1]) - batch.target_pq
    clipped = (highlights.nearness_to_clipping(top_code) ** 2 * (1 - title))[:-1]
    restoring = 0.03 * (_patch_means(error**2, clipped) / _GOOD_ENOUGH_MSE).log1p().mean()
    titles = _title_loss(highlights.title_logit(decisions), title, _ramp_between(top_code, *_TITLE_CODES))
    added = network.highlights.forward(draft[-1:], decisions[-1:], codes[-1:], condition[-1:]) - draft[-1:]
    return restoring + 0.1 * titles + 4 * ramp.falls(added[-1])


def _title_loss(logit: Tensor, title: Tensor, bright: Tensor) -> Tensor:
    """Cross entropy on bright pixels. One full stop taken for a lamp spoils a line, so small marks count as letters."""
    entropy = functional.binary_cross_entropy_with_logits(logit, title.round(), reduction="none")
    weights = bright * isolation(bright) * (2 * title - 1).abs()
    return _patch_means(entropy, weights).mean()


def dark_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Take quantisation and compression out of the shadows, and leave their level to the mid branch."""
    batch = _Batch(sampler, stage, step, _PATCHES_PER_PICTURE)
    ramp = _Ramp(batch)
    with torch.no_grad():
        context = {CONDITION: network.mid_branch.cond_net.from_summary(batch.summaries)}
        draft, clean = (network.mid_branch.forward(codes, context) for codes in (batch.codes, batch.clean_codes))
    codes = ramp.after(batch.codes)
    shadow = network.dark_share(codes)
    added = shadow * _run_on_one_context(run_branch, network.dark_branch, network.dark_input(codes))
    cleaning = _inner(_soft_abs(added[:-1] - shadow[:-1] * (clean - draft))).mean()
    return cleaning + 2 * ramp.falls(added[-1]) + 0.1 * _inner(_soft_abs(added[-1])).mean()


def _ramp_between(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((value - zero_at) / (one_at - zero_at)).clamp(0, 1)


def _soft_abs(pq_error: Tensor) -> Tensor:
    return (pq_error**2 + 0.003**2).sqrt() - 0.003


def _patch_means(values: Tensor, weights: Tensor) -> Tensor:
    """Each patch's weighted mean, so that a small lamp counts nearly as much as a blown sky."""
    return _inner(values * weights).mean(1).sum((1, 2)) / (_inner(weights).sum((1, 2, 3)) + _FEW_PIXELS)


def _inner(values: Tensor) -> Tensor:
    return values[..., _BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
