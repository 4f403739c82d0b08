"""The losses that learn from patches: the bright branch, the dark branch, and the whole network."""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.colour.primaries import BT709_LUMA, luminance
from nitlift.colour.transfer import pq_encode
from nitlift.models.lsn.network import CONDITION, Branch, Lsn
from nitlift.models.model import Context
from nitlift.models.training.charts import grey_ramp
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler

_PATCHES_PER_PICTURE = 2
_BORDER_PIXELS = 4  # nearest the zero padding, which the pipeline never lets a picture meet
_HIGHLIGHT_CODES = (0.88, 0.98)
_FEW_PIXELS = 40
_LEAST_MID_SLOPE = 0.25
_SHADOW_CODES = (0.25, 0.1)
_TITLE_LIMIT_PQ = float(pq_encode(torch.tensor(240.0)))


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


class _BorrowedContext(dict[str, Tensor]):
    """Gives each patch the attention of another. In use it comes from the whole shot, and not from the patch;
    so the branch must not lean on it, and is penalised for any context that changes its output.
    """

    def __setitem__(self, key: str, value: Tensor) -> None:
        super().__setitem__(key, value.roll(_PATCHES_PER_PICTURE, 0))


class _Batch:
    def __init__(self, sampler: Sampler, stage: Stage, step: int, per_picture: int) -> None:
        self.random = sampler.random("step", step)
        overviews = [sampler.overview(step * stage.batch + index // per_picture) for index in range(stage.batch)]
        patches = [sampler.patch(overview, self.random) for overview in overviews]
        self.summaries = torch.stack([overview.summaries[0] for overview in overviews])
        self.codes = torch.stack([patch.codes for patch in patches])
        self.clean_codes = torch.stack([patch.clean_codes for patch in patches])
        self.target_pq = torch.stack([patch.target_pq for patch in patches])
        self.title = torch.stack([patch.title for patch in patches])


def whole_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """The paper's: L1 on PQ codes."""
    batch = _Batch(sampler, stage, step, per_picture=1)
    context = {CONDITION: network.mid_branch.cond_net(batch.codes)}
    out = network.mid_branch.forward(batch.codes, context)
    for branch, input_of in network.branches():
        out = out + run_branch(branch, input_of(batch.codes), context)
    return (out - batch.target_pq).abs().mean()


def bright_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Restore what clipped, hold titles down, and add nothing anywhere else."""
    batch = _Batch(sampler, stage, step, _PATCHES_PER_PICTURE)
    with torch.no_grad():
        draft = network.mid_branch.forward(
            batch.codes, {CONDITION: network.mid_branch.cond_net.from_summary(batch.summaries)}
        )
    added, ramp_loss = _run_with_ramp(run_branch, network.bright_branch, network.bright_input, batch)
    title = (2 * batch.title).clamp_max(1)
    highlight = _ramp_between(batch.codes.amax(1, keepdim=True), *_HIGHLIGHT_CODES)
    error = added - highlight.maximum(title) * (batch.target_pq - draft)
    restoring = (_patch_means(error**2, highlight * (1 - title)) + 1e-4).sqrt().mean()
    # Squared, since one full stop taken for a lamp spoils the whole line.
    too_bright = (_patch_means((draft + added - _TITLE_LIMIT_PQ).relu() ** 2, title) + 1e-5).sqrt()
    titles = (0.5 * _patch_means(_soft_abs(error), title) + 2 * too_bright).mean()
    elsewhere = _inner(_soft_abs(error) * (1 - highlight.maximum(title))).mean()
    return 0.35 * restoring + 0.15 * titles + elsewhere + ramp_loss


def dark_loss(run_branch: RunBranch, network: Lsn, sampler: Sampler, stage: Stage, step: int) -> Tensor:
    """Take quantisation and compression out of the shadows, and leave their level to the mid branch."""
    batch = _Batch(sampler, stage, step, _PATCHES_PER_PICTURE)
    with torch.no_grad():
        context = {CONDITION: network.mid_branch.cond_net.from_summary(batch.summaries)}
        draft, clean = (network.mid_branch.forward(codes, context) for codes in (batch.codes, batch.clean_codes))
    added, ramp_loss = _run_with_ramp(run_branch, network.dark_branch, network.dark_input, batch)
    shadow = _ramp_between(luminance(batch.codes, BT709_LUMA), *_SHADOW_CODES)
    return _inner(_soft_abs(added - shadow * (clean - draft))).mean() + ramp_loss


def _run_with_ramp(
    run_branch: RunBranch, branch: Branch, input_of: Callable[[Tensor], Tensor], batch: _Batch
) -> tuple[Tensor, Tensor]:
    """The branch's output on the batch, and a loss for making a grey ramp fall, or changing it below its highlights."""
    ramp, rising = (part.to(batch.codes.device) for part in grey_ramp(batch.codes.shape[-1], batch.random))
    turns = batch.random.randrange(4)
    added = run_branch(branch, input_of(torch.cat([batch.codes, ramp.rot90(turns, (1, 2))[None]])), _BorrowedContext())
    on_ramp = added[-1].rot90(-turns, (1, 2))
    falls = (-on_ramp.diff() - _LEAST_MID_SLOPE * ramp.diff()).relu() * rising[1:]
    changes = _soft_abs(on_ramp) * (ramp < _HIGHLIGHT_CODES[0])
    return added[:-1], 2 * _inner(falls).mean() + 0.1 * _inner(changes).mean()


def _ramp_between(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((value - zero_at) / (one_at - zero_at)).clamp(0, 1)


def _soft_abs(pq_error: Tensor) -> Tensor:
    return (pq_error**2 + 0.003**2).sqrt() - 0.003


def _patch_means(values: Tensor, weights: Tensor) -> Tensor:
    """Each patch's weighted mean, so that a small lamp counts nearly as much as a blown sky."""
    return _inner(values * weights).mean(1).sum((1, 2)) / (_inner(weights).sum((1, 2, 3)) + _FEW_PIXELS)


def _inner(values: Tensor) -> Tensor:
    return values[..., _BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
