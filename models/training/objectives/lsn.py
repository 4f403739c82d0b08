"""LSN as published, by the paper's loss: L1 on PQ codes."""

import torch
from torch import Tensor

from nitlift.models.architectures.lsn.network import CONDITION, Lsn
from nitlift.models.training.objectives.base import Objective, RunBranch
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.sampling import Sampler


class LsnObjective(Objective):
    def __init__(self, network: Lsn, synthesis: Synthesis, device: torch.device, run_branch: RunBranch) -> None:
        super().__init__(network, synthesis, device)
        self._network, self._run_branch = network, run_branch

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        network, random = self._network, sampler.random("step", step)
        patches = [sampler.patch(sampler.overview(step * stage.batch + n), random) for n in range(stage.batch)]
        codes = torch.stack([patch.codes for patch in patches])
        context = {CONDITION: network.mid_branch.cond_net(codes)}
        bright, dark = (self._run_branch(branch, input_of(codes), context) for branch, input_of in network.branches())
        pq_code = network.mid_branch.forward(codes, context) + bright + dark
        return (pq_code - torch.stack([patch.target_pq for patch in patches])).abs().mean()
