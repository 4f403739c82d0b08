"""`lsn-origin`, a part at a time."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

from torch import Tensor, nn

from nitlift.models.architectures.lsn_origin.network import OriginLsn
from nitlift.models.training.corpus import Corpus
from nitlift.models.training.objectives.base import Objective
from nitlift.models.training.objectives.lsn_origin.examples import Example, example
from nitlift.models.training.objectives.lsn_origin.highlight_loss import EXAMPLES_KEPT, highlight_loss
from nitlift.models.training.objectives.lsn_origin.pixel_losses import (
    SCATTERS_KEPT,
    Scatter,
    curve_loss,
    draw_scatters,
    new_scatter,
    origin_loss,
)
from nitlift.models.training.objectives.lsn_origin.remix import RemixingSampler
from nitlift.models.training.recipe import Stage
from nitlift.models.training.sampling import Sampler


class OriginLsnObjective(Objective):
    network: OriginLsn

    @cached_property
    def _example(self) -> Callable[..., Example]:
        return lru_cache(2 * EXAMPLES_KEPT)(partial(example, self.network.curve))

    @cached_property
    def _scatter(self) -> Callable[..., Scatter]:
        return lru_cache(SCATTERS_KEPT)(new_scatter)

    def trained(self, stage: Stage) -> list[nn.Module]:
        if stage.trains == "curve" and stage.white_nits:
            self.network.curve.white_nits.fill_(stage.white_nits)
        return [self.network.get_submodule(stage.trains)]

    def sampler(self, corpus: Corpus, stage: Stage, seed: str) -> Sampler:
        kind = RemixingSampler if stage.trains == "origins" and self.synthesis.vary_scene else Sampler
        return kind(corpus, self.synthesis, stage, seed, self.device)

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        if stage.trains == "highlights":
            run_unet = partial(self.run_branch, self.network.highlights.unet)
            return highlight_loss(run_unet, partial(self._example, sampler, stage), sampler, stage, step)
        random = sampler.random("step", step)
        scatters = draw_scatters(partial(self._scatter, sampler, stage), stage, step, random)
        return (
            curve_loss(self.network, scatters)
            if stage.trains == "curve"
            else origin_loss(self.network, scatters, random)
        )
