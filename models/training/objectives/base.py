"""What the training loop needs to know of a network."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.checkpoint import Checkpoint
from nitlift.models.network import Network
from nitlift.models.training.corpus import Corpus, RealSdr
from nitlift.models.training.recipe import Recipe, Stage, Synthesis
from nitlift.models.training.sampling import Overview, Patch, Sampler

_OVERVIEWS_IN_USE = 96
_NEW_OVERVIEWS_SHARE = 8  # making an overview costs more than a patch of it, so each serves several

RunBranch = Callable[..., Any]
"""Calls a module on a picture, and on whatever else it takes."""


@dataclass(eq=False)
class Objective:
    """By default, the network's own loss on patches, under the context of their pictures."""

    network: Network
    synthesis: Synthesis
    device: torch.device
    run_branch: RunBranch
    real_sdr: tuple[RealSdr, ...]
    seed: int

    @classmethod
    def start(cls, recipe: Recipe, given: Checkpoint | None, seed: int) -> Checkpoint:
        """The weights to start from."""
        return given or Checkpoint(new_network(recipe.architecture, seed))

    def modules(self) -> dict[str, nn.Module]:
        """All that has weights to resume from."""
        return {"network": self.network}

    def trained(self, stage: Stage) -> list[nn.Module]:
        """The modules that the stage trains. The gradient of each is clipped separately."""
        return [self.network]

    def betas(self, stage: Stage) -> tuple[float, float]:
        """The decay rates of Adam's moments."""
        return 0.9, 0.99

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        random = sampler.random("step", step)
        overviews, patches = draw_patches(sampler, stage, step, random)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(random.getrandbits(32))  # dropout too must follow from the step
            context = self.network.context_of(stacked([overview.codes for overview in overviews]))
            out = self.network(stacked([patch.codes for patch in patches]), context)
        return self.network.loss(out, stacked([patch.target_pq for patch in patches]))

    def sampler(self, corpus: Corpus, stage: Stage, seed: str) -> Sampler:
        return Sampler(corpus, self.synthesis, stage, seed, self.device)


@torch.no_grad()
def new_network(architecture: str, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = ARCHITECTURES[architecture].build(architecture)
        network.initialise()
        return network


def branch_runner(mixed_precision: bool, compiled: bool) -> RunBranch:
    """Only the branches may run in bfloat16. The rest carries the level, and PQ codes need over 8 bits."""

    def run(branch: nn.Module, picture: Tensor, *others: object) -> Any:
        with torch.autocast(picture.device.type, torch.bfloat16, enabled=mixed_precision):
            out = branch.forward(picture.contiguous(memory_format=torch.channels_last), *others)
        return out.float() if isinstance(out, Tensor) else [part.float() for part in out]

    if not compiled:
        return run
    fast = torch.compile(run, dynamic=False)
    return lambda *arguments: (fast if torch.is_grad_enabled() else run)(*arguments)  # not again for validation


def draw_patches(sampler: Sampler, stage: Stage, step: int, random: Random) -> tuple[list[Overview], list[Patch]]:
    """A batch of patches, each with the overview of its picture."""
    first = step * max(1, stage.batch // _NEW_OVERVIEWS_SHARE)
    overviews = [sampler.overview(first + random.randrange(_OVERVIEWS_IN_USE)) for _ in range(stage.batch)]
    return overviews, [sampler.patch(overview, random) for overview in overviews]


def stacked(pictures: list[Tensor]) -> Tensor:
    return torch.stack(pictures).contiguous(memory_format=torch.channels_last)
