"""The training loop: stages, steps, and a state from which a killed run resumes exactly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from nitlift.errors import Error
from nitlift.models.training.corpus import Corpus
from nitlift.models.training.objectives.base import Objective
from nitlift.models.training.recipe import Recipe, Stage

_FINAL_LEARNING_RATE = 1e-6
_WARM_UP_SHARE = 0.03
_MAX_GRADIENT_NORM = 1.0
_DIVERGED_LOSS = 100.0  # PQ codes run from 0 to 1
_VALIDATION_STEPS = 8


@dataclass(frozen=True)
class Step:
    stage: Stage
    number: int
    """Steps done in the whole run, this one included."""
    ends_stage: bool
    loss: float


class Trainer:
    """Under `torchrun`, each process draws its own examples and the gradients are averaged."""

    def __init__(self, objective: Objective, recipe: Recipe, corpus: Corpus, validation: Corpus, seed: int) -> None:
        self._objective, self._recipe, self._corpus, self._validation = objective, recipe, corpus, validation
        self._seed = f"{seed}/{distributed.get_rank() if distributed.is_initialized() else 0}"
        self.steps_done = 0
        self._moments: dict[int, dict[str, Tensor]] = {}

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs. Examples follow from the step, so there is no random state."""
        moments = {
            f"adam/{index}/{key}": value for index, entry in self._moments.items() for key, value in entry.items()
        }
        weights = {
            f"{owner}/{name}": value
            for owner, module in self._objective.modules().items()
            for name, value in module.state_dict().items()
        }
        state = {"steps_done": torch.tensor(self.steps_done), **weights, **moments}
        return {name: value.detach().cpu().contiguous() for name, value in state.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.steps_done = int(state["steps_done"])
        for owner, module in self._objective.modules().items():
            module.load_state_dict({name: state[f"{owner}/{name}"] for name in module.state_dict()})
        for name, value in state.items():
            if name.startswith("adam/"):
                _, index, key = name.split("/")
                self._moments.setdefault(int(index), {})[key] = value.clone()

    def run(self) -> Iterator[Step]:
        first = 0
        for stage in self._recipe.stages:
            if self.steps_done < first + stage.steps:
                yield from self._run_stage(stage, first)
            first += stage.steps

    def validation_loss(self, stage: Stage) -> float | None:
        """The stage's loss on fixed examples from the validation scenes, if there are any."""
        if self._validation.is_empty:
            return None
        return self._fixed_loss(self._validation, stage, _VALIDATION_STEPS)

    def is_sound(self, stage: Stage) -> bool:
        """Whether the weights are worth keeping. The step that ruins them still has a good loss itself."""
        return self._fixed_loss(self._corpus, stage, 1) < _DIVERGED_LOSS

    @torch.no_grad()
    def _fixed_loss(self, corpus: Corpus, stage: Stage, steps: int) -> float:
        sampler = self._objective.sampler(corpus, stage, "fixed")
        return float(torch.stack([self._objective.loss(sampler, stage, step) for step in range(steps)]).mean())

    def _run_stage(self, stage: Stage, first: int) -> Iterator[Step]:
        objective = self._objective
        for module in objective.modules().values():
            module.requires_grad_(False)
        parts = [list(part.requires_grad_(True).parameters()) for part in objective.trained(stage)]
        parameters = [parameter for part in parts for parameter in part]
        optimiser = torch.optim.Adam(parameters, betas=objective.betas(stage), fused=True)
        if self.steps_done > first:
            optimiser.load_state_dict(optimiser.state_dict() | {"state": self._moments})
        sampler = objective.sampler(self._corpus, stage, self._seed)

        for step in range(self.steps_done - first, stage.steps):
            optimiser.zero_grad()
            optimiser.param_groups[0]["lr"] = _learning_rate(stage, step)
            loss = objective.loss(sampler, stage, step)
            loss.backward()  # type: ignore[no-untyped-call]
            gradients = [p.grad for p in parameters if p.grad is not None]
            loss = loss.detach()
            _average_across_processes([loss, *gradients])
            norm = torch.stack([nn.utils.clip_grad_norm_(part, _MAX_GRADIENT_NORM) for part in parts]).sum()
            optimiser.step()
            ends_stage = step + 1 == stage.steps
            if not (loss < _DIVERGED_LOSS and norm.isfinite()) or (ends_stage and not self.is_sound(stage)):
                raise Error(f"the loss diverged at step {step + 1} of stage {stage.name}; lower its learning_rate")
            self._moments, self.steps_done = optimiser.state_dict()["state"], first + step + 1
            yield Step(stage, self.steps_done, ends_stage, float(loss))


def _learning_rate(stage: Stage, step: int) -> float:
    warm = min(1, (step + 1) / (_WARM_UP_SHARE * stage.steps))
    decay = (1 + math.cos(math.pi * step / stage.steps)) / 2
    return warm * (_FINAL_LEARNING_RATE + (stage.learning_rate - _FINAL_LEARNING_RATE) * decay)


def _average_across_processes(tensors: list[Tensor]) -> None:
    if not distributed.is_initialized():
        return
    joined = torch.cat([tensor.flatten() for tensor in tensors]) / distributed.get_world_size()
    distributed.all_reduce(joined)
    for tensor, values in zip(tensors, torch.split(joined, [t.numel() for t in tensors]), strict=True):
        tensor.copy_(values.view(tensor.shape))
