"""LSN as published, by the paper's loss: L1 on PQ codes."""

import torch
from torch import Tensor

from nitlift.models.architectures.lsn.published_network import Lsn
from nitlift.models.training.objectives.base import Objective
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler


class LsnObjective(Objective):
    network: Lsn

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        network, random = self.network, sampler.random("step", step)
        patches = [sampler.patch(sampler.overview(step * stage.batch + n), random) for n in range(stage.batch)]
        codes = torch.stack([patch.codes for patch in patches])
        context = network.mid_branch.context_of(codes)
        bright, dark = (self.run_branch(branch, input_of(codes), context) for branch, input_of in network.branches())
        pq_code: Tensor = network.mid_branch.forward(codes, context) + bright + dark
        return (pq_code - torch.stack([patch.target_pq for patch in patches])).abs().mean()
