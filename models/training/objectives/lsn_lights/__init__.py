"""`lsn-lights`, a part at a time."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial

import torch
from torch import Tensor, nn

from nitlift.models.architectures.lsn_lights.finder import FEATURES, Logits
from nitlift.models.architectures.lsn_lights.lights_network import LIGHTS_LSN, LightsLsn
from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.catalogue import LSN, checkpoint_path
from nitlift.models.checkpoint import Checkpoint, load_checkpoint
from nitlift.models.lights import KINDS
from nitlift.models.training.corpus import Corpus
from nitlift.models.training.objectives.base import Objective, new_network
from nitlift.models.training.objectives.lsn_lights.light_losses import labelled_features, probe_loss, student_loss
from nitlift.models.training.objectives.lsn_lights.pixel_losses import (
    SCATTERS_KEPT,
    Scatter,
    curve_loss,
    draw_scatters,
    new_scatter,
    origin_loss,
)
from nitlift.models.training.objectives.lsn_lights.pretrained import TEACHER_WIDTH, Teacher, load_imagenet_weights
from nitlift.models.training.objectives.lsn_lights.remix import RemixingSampler
from nitlift.models.training.objectives.lsn_lights.views import Views
from nitlift.models.training.recipe import Recipe, Stage
from nitlift.models.training.sampling import Sampler


class LightsLsnObjective(Objective):
    network: LightsLsn

    @classmethod
    def start(cls, recipe: Recipe, given: Checkpoint | None, seed: int) -> Checkpoint:
        """A part that is neither given nor trained is the bundled checkpoint's."""
        if given and ARCHITECTURES[given.network.architecture].parts:
            return given
        network, fresh = load_checkpoint(checkpoint_path(LSN)).network, new_network(LIGHTS_LSN, seed)
        assert isinstance(network, LightsLsn) and isinstance(fresh, LightsLsn)
        trained = {stage.trains for stage in recipe.stages}
        if "lights" in trained:
            load_imagenet_weights(fresh.lights.encoder)
        for part in trained & ({"lights"} if given else {"lights", "curve", "origins"}):
            setattr(network, part, fresh.get_submodule(part))
        if not given:
            return Checkpoint(network)
        network = network.take_curve(given.network, light_scale=given.light_scale, mid_is_draft=given.mid_is_draft)
        return Checkpoint(network, description=given.description)

    @cached_property
    def _heads(self) -> nn.ModuleDict:
        """The probe reads the kinds from the teacher's features, and the guess gives those from the student's."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            probe, guess = nn.Conv2d(TEACHER_WIDTH, len(KINDS), 1), nn.Conv2d(FEATURES, TEACHER_WIDTH, 1)
        return nn.ModuleDict({"probe": probe, "guess": guess}).to(self.device)

    @cached_property
    def _teach(self) -> Callable[[Tensor], Tensor]:
        return partial(self.run_branch, Teacher(self.device))

    @cached_property
    def _labelled(self) -> Callable[[Corpus], tuple[Tensor, Tensor]]:
        return cache(partial(labelled_features, teach=self._teach, device=self.device))

    @cached_property
    def _views(self) -> Callable[[Sampler, Stage], Views]:
        return lru_cache(2)(Views)

    @cached_property
    def _scatter(self) -> Callable[..., Scatter]:
        return lru_cache(SCATTERS_KEPT)(new_scatter)

    def modules(self) -> dict[str, nn.Module]:
        return super().modules() | {"heads": self._heads}

    def trained(self, stage: Stage) -> list[nn.Module]:
        if stage.trains == "curve" and stage.white_nits:
            self.network.curve.white_nits.fill_(stage.white_nits)
        if stage.trains == "teacher":
            return [self._heads["probe"]]
        return [self.network.get_submodule(stage.trains), *[self._heads["guess"]] * (stage.trains == "lights")]

    def sampler(self, corpus: Corpus, stage: Stage, seed: str) -> Sampler:
        kind = RemixingSampler if stage.trains == "origins" and self.synthesis.vary_scene else Sampler
        return kind(corpus, self.synthesis, stage, seed, self.device)

    def loss(self, sampler: Sampler, stage: Stage, step: int) -> Tensor:
        if stage.trains == "teacher":
            return probe_loss(self._heads["probe"], *self._labelled(sampler.corpus))  # type: ignore[arg-type]
        if stage.trains == "lights":
            batch = self._views(sampler, stage).batch(step)
            # Batch normalisation learns only in a training step, or a run would depend on when it was validated.
            finder, features = self.network.lights.train(torch.is_grad_enabled()), self._teach(batch.clean)
            logits = Logits(*self.run_branch(finder, batch.codes))
            guessed, taught = self._heads["guess"](logits.features), self._heads["probe"](features)
            return student_loss(batch, logits, guessed, features, taught)
        random = sampler.random("step", step)
        scatters = draw_scatters(partial(self._scatter, sampler, stage), stage, step, random)
        return (
            curve_loss(self.network, scatters)
            if stage.trains == "curve"
            else origin_loss(self.network, scatters, random)
        )
