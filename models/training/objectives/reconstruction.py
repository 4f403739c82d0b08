"""Any other SDR to HDR network: its own loss on patches, under the context of their pictures."""

import torch
from torch import Tensor

from nitlift.models.network import Network
from nitlift.models.training.objectives.base import Objective, draw_patches, stacked
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.sampling import Sampler


class ReconstructionObjective(Objective):
    def __init__(self, network: Network, synthesis: Synthesis, device: torch.device) -> None:
        super().__init__(network.train(), synthesis, device)
        self._network = network

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        random = sampler.random("step", step)
        overviews, patches = draw_patches(sampler, stage, step, random)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(random.getrandbits(32))  # dropout too must follow from the step
            context = self._network.context_of(stacked([overview.codes for overview in overviews]))
            out = self._network(stacked([patch.codes for patch in patches]), context)
        return self._network.loss(out, stacked([patch.target_pq for patch in patches]))
