"""LSN, whole or a branch at a time."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from nitlift.models.lsn.bilinear import bilinear_part
from nitlift.models.lsn.network import Branch, Lsn
from nitlift.models.training.head_loss import HeadLoss
from nitlift.models.training.mid_loss import mid_loss
from nitlift.models.training.objectives.base import Objective
from nitlift.models.training.patch_loss import bright_loss, dark_loss, whole_loss
from nitlift.models.training.patches import RunBranch
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.sampling import Sampler
from nitlift.models.training.weights import upsampling_weights


class LsnObjective(Objective):
    def __init__(self, network: Lsn, synthesis: Synthesis, device: torch.device, run_branch: RunBranch) -> None:
        super().__init__(network, synthesis, device)
        self._network = network
        self._losses: dict[str, Callable[[Lsn, Sampler, Stage, int], Tensor]] = {
            "mid": mid_loss,
            "bright": partial(bright_loss, run_branch),
            "highlights": HeadLoss(run_branch),
            "dark": partial(dark_loss, run_branch),
            "whole": partial(whole_loss, run_branch),
        }

    def trained(self, stage: Stage) -> list[nn.Module]:
        if stage.trains == "highlights":
            return [self._network.highlights]
        return [self._network if stage.trains == "whole" else self._network.get_submodule(f"{stage.trains}_branch")]

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        return self._losses[stage.trains](self._network, sampler, stage, step)

    @torch.no_grad()
    def step(self, optimiser: torch.optim.Optimizer, stage: Stage) -> None:
        """A branch's enlargements stay bilinear."""
        (part,) = self.trained(stage)
        smooth = upsampling_weights(part) if isinstance(part, Branch) else []
        before = [weight.clone() for weight in smooth]
        for weight in smooth:
            assert weight.grad is not None
            weight.grad.copy_(bilinear_part(weight.grad))
        optimiser.step()
        for weight, old in zip(smooth, before, strict=True):
            weight.copy_(old + bilinear_part(weight - old))

    def _summariser(self) -> Callable[[Tensor], Tensor]:
        return self._network.mid_branch.cond_net.summarise
