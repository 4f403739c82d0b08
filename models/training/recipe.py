"""Recipes: how SDR is made from HDR, and the stages of training."""

import math
from dataclasses import dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from nitlift.errors import InputError
from nitlift.models.architectures.registry import ARCHITECTURES, PHOTO_PARTS, PUBLISHED_LSN, stored_name
from nitlift.schemas import read_toml, validated

HYBRID, ROUND_TRIP, NONE = "hybrid", "round-trip", "none"
PRIORS = (HYBRID, "linear", "mu-law", "hable", ROUND_TRIP, NONE)
_BUNDLED = Path(__file__).with_name("recipes")
_CRITIC_MIN_PIXELS = 24
_Share = Annotated[float, Meta(ge=0, le=1)]
_Quality = Annotated[int, Meta(ge=1, le=100)]
_Zoom = Annotated[float, Meta(ge=0.05, le=8)]


@dataclass(frozen=True, kw_only=True)
class Synthesis:
    degradations: dict[str, int | float] = field(default_factory=dict)
    exposure_stops: Annotated[float, Meta(ge=0, le=8)] = 0.0
    white_balance_stops: Annotated[float, Meta(ge=0, le=2)] = 0.0
    vary_scene: bool = False
    vary_rendering: bool = False
    anchor_midtones: bool = False
    jpeg_share: _Share = 0.0
    jpeg_quality: tuple[_Quality, _Quality] = (80, 80)


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    trains: str
    steps: Annotated[int, Meta(ge=1, le=10**9)]
    batch: Annotated[int, Meta(ge=1, le=4096)]
    learning_rate: Annotated[float, Meta(ge=0, le=1e30)]
    pair_share: _Share = 0.0
    uses: Annotated[int, Meta(ge=1, le=4096)] = 16
    white_nits: Annotated[float, Meta(ge=0, le=10000)] = 0.0
    patch_pixels: Annotated[int, Meta(ge=16, le=4096, multiple_of=4)] = 64
    zoom: tuple[_Zoom, _Zoom] = (1.0, 1.0)
    title_share: _Share = 0.0
    lamp_share: _Share = 0.0
    prior: str = HYBRID
    adversarial_weight: Annotated[float, Meta(ge=0, le=1000)] = 0.0


@dataclass(frozen=True)
class Recipe:
    synthesis: Synthesis
    stages: tuple[Stage, ...]
    architecture: str = PUBLISHED_LSN

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def for_architecture(self, name: str) -> "Recipe":
        """The same stages for that network, if it can do them."""
        if name not in ARCHITECTURES:
            raise InputError(f"no architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
        architecture = ARCHITECTURES[name]
        if not architecture.parts:
            raise InputError(f"{name} is no longer trained, though its checkpoints still run; use lsn-lights")
        has_masters = any(stage.trains not in PHOTO_PARTS for stage in self.stages)
        if has_masters and architecture.makes_sdr == bool(self.synthesis.degradations):
            need = "makes SDR itself, so takes no" if architecture.makes_sdr else "learns from SDR, so needs"
            raise InputError(f"{name} {need} degradations in its recipe; see the recipe {architecture.recipe}")
        for index, stage in enumerate(self.stages):
            _check_stage(stage, self.stages[:index], name)
        return replace(self, architecture=name)

    def only(self, names: list[str]) -> "Recipe":
        known = [stage.name for stage in self.stages]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"the recipe has no stage {unknown[0]!r}; it has {', '.join(known)}")
        return replace(self, stages=tuple(stage for stage in self.stages if stage.name in names))

    def lasting(self, steps: int) -> "Recipe":
        """The same proportions, in about that many steps."""
        if steps < 1:
            raise InputError(f"steps must be at least 1, not {steps}")
        share = steps / self.steps
        return replace(self, stages=tuple(replace(s, steps=max(1, round(s.steps * share))) for s in self.stages))


@dataclass(frozen=True, kw_only=True)
class RecipeFile:
    architecture: str = PUBLISHED_LSN
    synthesis: dict[str, Any]
    stage: Annotated[list[dict[str, Any]], Meta(min_length=1)]


def load_recipe(name: str | Path) -> Recipe:
    """A bundled one or a TOML file. Its LUTs and checkpoints are found from its own folder."""
    path = toml_path("recipe", name, _BUNDLED)
    return read_toml(path, lambda document: parse_recipe(validated(document, RecipeFile), path.parent))


def toml_path(kind: str, name: str | Path, bundled_in: Path) -> Path:
    bundled = {path.stem: path for path in sorted(bundled_in.glob("*.toml"))}
    if not (path := bundled.get(str(name).lower(), Path(name))).is_file():
        raise InputError(f"no {kind} {str(name)!r}: give a TOML file or one of {', '.join(bundled)}")
    return path


def parse_recipe(file: RecipeFile, folder: Path) -> Recipe:
    if (architecture := stored_name(file.architecture)) not in ARCHITECTURES:
        raise InputError(f"architecture must be one of {', '.join(ARCHITECTURES)}, not {file.architecture!r}")
    synthesis, stages = validated(file.synthesis, Synthesis), tuple(starmap(_stage, enumerate(file.stage, 1)))
    weights = synthesis.degradations
    if weights and not (all(0 <= weight < math.inf for weight in weights.values()) and any(weights.values())):
        raise InputError("degradations must give each a weight of 0 or more, and one above 0")
    if len({stage.name for stage in stages}) < len(stages):
        raise InputError("two stages have the same name")
    weights = {str(folder / name) if Path(name).suffix else name.lower(): w for name, w in weights.items() if w}
    qualities = min(synthesis.jpeg_quality), max(synthesis.jpeg_quality)
    return Recipe(replace(synthesis, degradations=weights, jpeg_quality=qualities), stages, architecture)


def _stage(number: int, table: dict[str, Any]) -> Stage:
    try:
        stage = validated(table, Stage)
        if stage.prior.lower() not in PRIORS:
            raise InputError(f"prior must be one of {', '.join(PRIORS)}, not {stage.prior!r}")
    except InputError as error:
        raise InputError(f"stage {number}: {error}") from error
    return replace(
        stage, trains=stage.trains.lower(), prior=stage.prior.lower(), zoom=(min(stage.zoom), max(stage.zoom))
    )


def _check_stage(stage: Stage, earlier: tuple[Stage, ...], name: str) -> None:
    architecture, about = ARCHITECTURES[name], f"the stage {stage.name}"
    if stage.trains not in architecture.parts:
        raise InputError(f"{about} trains {stage.trains!r}, and {name} has only {', '.join(architecture.parts)}")
    if stage.trains == "lights" and all(other.trains != "teacher" for other in earlier):
        raise InputError(f"{about} learns from the teacher, so a stage that trains the teacher must come before it")
    if not architecture.makes_sdr and (stage.adversarial_weight or stage.prior != HYBRID):
        raise InputError(f"{about} sets prior or adversarial_weight, which are for the synthesis network")
    if architecture.makes_sdr and stage.pair_share:
        raise InputError(f"{about} sets pair_share, but the synthesis network learns without pairs")
    if stage.prior == NONE and not stage.adversarial_weight:
        raise InputError(f"{about} has no loss: give it a prior or an adversarial_weight")
    if stage.adversarial_weight and stage.patch_pixels < _CRITIC_MIN_PIXELS:
        raise InputError(f"{about} needs patch_pixels of {_CRITIC_MIN_PIXELS} or more for its critic")
