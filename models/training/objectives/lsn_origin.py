"""`lsn-origin`, a part at a time."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor, nn

from nitlift.models.architectures.lsn.tones import tone_statistics
from nitlift.models.architectures.lsn_origin.network import OriginLsn
from nitlift.models.training.lsn_origin.examples import Example, example
from nitlift.models.training.lsn_origin.highlight_loss import EXAMPLES_KEPT, highlight_loss
from nitlift.models.training.lsn_origin.pixel_losses import curve_loss, origin_loss
from nitlift.models.training.objectives.base import Objective, RunBranch
from nitlift.models.training.recipe import Stage, Synthesis
from nitlift.models.training.sampling import Sampler


class OriginLsnObjective(Objective):
    def __init__(self, network: OriginLsn, synthesis: Synthesis, device: torch.device, run_branch: RunBranch) -> None:
        super().__init__(network, synthesis, device)
        self._network, self._run_unet = network, partial(run_branch, network.highlights.unet)
        self._example = lru_cache(2 * EXAMPLES_KEPT)(self._make_example)

    def trained(self, stage: Stage) -> list[nn.Module]:
        if stage.trains == "curve" and stage.white_nits:
            self._network.curve.white_nits.fill_(stage.white_nits)
        return [self._network.get_submodule(stage.trains)]

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        if stage.trains == "highlights":
            return highlight_loss(self._run_unet, partial(self._example, sampler, stage), sampler, stage, step)
        return (curve_loss if stage.trains == "curve" else origin_loss)(self._network, sampler, stage, step)

    def _make_example(self, sampler: Sampler, stage: Stage, index: int) -> Example:
        return example(self._network.curve, sampler, self._synthesis, stage, sampler.corpus.titles, index)

    def _summariser(self, stage: Stage) -> Callable[[Tensor], Tensor]:
        if stage.trains == "origins":
            return partial(tone_statistics, neighbour_pixels=1)
        return lambda overviews: overviews[:, 0, 0, :0]
