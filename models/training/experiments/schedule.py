"""The size of the experiments, and the training runs that follow from it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from nitlift.models.architectures.learned_sdr import ABLATIONS, SYNTHESIS
from nitlift.models.training.recipe import (
    HYBRID,
    NONE,
    PRIORS,
    ROUND_TRIP,
    Recipe,
    RecipeFile,
    load_recipe,
    parse_recipe,
    toml_path,
)
from nitlift.schemas import read_toml, validated

WHOLE_METHOD = "whole"


@dataclass(frozen=True, kw_only=True)
class Experiments:
    synthesis_recipe: str
    ablation_steps: Annotated[int, Meta(ge=1, le=10**9)]
    sdr_side_pixels: Annotated[int, Meta(ge=16, le=16384)]
    hdr_side_pixels: Annotated[int, Meta(ge=16, le=16384)]


@dataclass(frozen=True, kw_only=True)
class _SizeFile(RecipeFile):
    experiments: dict[str, Any]


class Run(NamedTuple):
    recipe: Recipe
    seed: int = 0


@dataclass(frozen=True)
class Schedule:
    sizes: Experiments
    synthesis: Recipe
    networks: Recipe
    """Each stage is the whole training of the architecture that it is named for."""

    def ablations(self) -> dict[str, Run]:
        """All equally long. The second seed shows how much of a difference is chance."""
        whole = self.synthesis.lasting(self.sizes.ablation_steps)

        def with_stages(**changes: Any) -> Run:
            return Run(replace(whole, stages=tuple(replace(stage, **changes) for stage in whole.stages)))

        critic_alone = replace(whole.stages[-1], prior=NONE, steps=whole.steps)
        return {
            WHOLE_METHOD: Run(whole),
            "second-seed": Run(whole, seed=1),
            "no-adversarial": with_stages(adversarial_weight=0.0),
            "no-prior": Run(replace(whole, stages=(critic_alone,))),
            **{
                f"{prior}-prior": with_stages(prior=prior)
                for prior in PRIORS
                if prior not in (HYBRID, ROUND_TRIP, NONE)
            },
            **{name.removeprefix(f"{SYNTHESIS}-"): Run(whole.for_architecture(name)) for name in ABLATIONS},
        }

    def reconstructions(self, degradation: str) -> dict[str, Run]:
        """By architecture, on the SDR of this degradation alone."""
        recipe = replace(self.networks, synthesis=replace(self.networks.synthesis, degradations={degradation: 1.0}))
        return {stage.name: Run(recipe.only([stage.name]).for_architecture(stage.name)) for stage in recipe.stages}


def load_plan(name: str | Path) -> Schedule:
    """`small`, `full` or a TOML file."""
    path = toml_path("size", name, Path(__file__).parent)
    return read_toml(path, lambda document: _parse(validated(document, _SizeFile), path.parent))


def _parse(file: _SizeFile, folder: Path) -> Schedule:
    sizes = validated(file.experiments, Experiments)
    name = sizes.synthesis_recipe
    synthesis = load_recipe(folder / name if Path(name).suffix else name).for_architecture(SYNTHESIS)
    if not synthesis.stages[-1].adversarial_weight:
        raise ValueError("the last stage of synthesis_recipe needs an adversarial_weight")
    plan = Schedule(sizes, synthesis, parse_recipe(file, folder))
    if plan.networks.synthesis.degradations or any(stage.pair_share for stage in plan.networks.stages):
        raise ValueError("it may set neither degradations, which the experiments choose, nor pair_share")
    plan.reconstructions("hable")  # refuses a network that cannot train, before any does
    return plan
