"""Running the bright or the dark branch on a batch of patches."""

from collections.abc import Callable

import torch
from torch import Tensor

from nitlift.models.lsn.network import Branch
from nitlift.models.model import Context
from nitlift.models.training.charts import grey_ramp
from nitlift.models.training.sampling import Sampler

_BORDER_PIXELS = 4  # nearest the zero padding, which the pipeline never lets a picture meet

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


class Batch:
    def __init__(self, sampler: Sampler, size: int, step: int, per_picture: int) -> None:
        self.random = sampler.random("step", step)
        overviews = [sampler.overview(step * size + index // per_picture) for index in range(size)]
        patches = [sampler.patch(overview, self.random) for overview in overviews]
        self.overviews = overviews
        self.summaries = torch.stack([overview.summary for overview in overviews])
        self.codes = torch.stack([patch.codes for patch in patches])
        self.clean_codes = torch.stack([patch.clean_codes for patch in patches])
        self.target_pq = torch.stack([patch.target_pq for patch in patches])
        self.title = torch.stack([patch.title for patch in patches])


class Ramp:
    """A grey ramp, turned any way, that runs through a branch after the batch."""

    def __init__(self, batch: Batch) -> None:
        ramp = grey_ramp(batch.codes.shape[-1], batch.random)
        self._codes, self._rising = (part.to(batch.codes.device) for part in ramp)
        self._turns = batch.random.randrange(4)

    def after(self, codes: Tensor) -> Tensor:
        return torch.cat([codes, self._codes.rot90(self._turns, (1, 2))[None]])

    def middle_row(self, planes: Tensor) -> Tensor:
        """Of a picture of the ramp, where it is rising."""
        rows = inner(planes.rot90(-self._turns, (-2, -1)))
        return rows[..., rows.shape[-2] // 2, None, self._rising[_BORDER_PIXELS:-_BORDER_PIXELS]]

    def falls(self, pq_code: Tensor, slope_to_come: float) -> Tensor:
        """How far the ramp steps down, once that much of its own slope is added."""
        steps = pq_code.rot90(-self._turns, (-2, -1)).diff() + slope_to_come * self._codes.diff()
        return inner((-steps).relu() * self._rising[1:]).mean()


def run_on_one_context(run_branch: RunBranch, branch: Branch, patches: Tensor) -> Tensor:
    """All take the first one's attention. In use it comes from the whole shot, and not from the patch; so the branch
    must not lean on it, and is penalised for any context that changes its output. It also saves a third of the time.
    """
    context: Context = {}
    return torch.cat([run_branch(branch, some, context) for some in (patches[:1], patches[1:])])


def inner(values: Tensor) -> Tensor:
    return values[..., _BORDER_PIXELS:-_BORDER_PIXELS, _BORDER_PIXELS:-_BORDER_PIXELS]
