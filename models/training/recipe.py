"""Recipes: how SDR is made from HDR, and the stages of training."""

import math
import tomllib
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from nitlift.errors import InputError
from nitlift.models.architectures.registry import ARCHITECTURES
from nitlift.models.cues import ALIGNMENT_PIXELS

T = TypeVar("T")

HYBRID, NONE = "hybrid", "none"
PRIORS = (HYBRID, "linear", "mu-law", "hable", NONE)
_BUNDLED = Path(__file__).with_name("recipes")
_CRITIC_MIN_PIXELS = 24


def number(default: Any, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Synthesis:
    degradations: dict[str, float] = field(default_factory=dict)
    exposure_stops: float = number(0.0, 0, 8)
    white_balance_stops: float = number(0.0, 0, 2)
    vary_scene: bool = False
    vary_rendering: bool = False
    anchor_midtones: bool = False
    jpeg_share: float = number(0.0, 0, 1)
    jpeg_quality: tuple[int, int] = number((80, 80), 1, 100)


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    trains: str
    steps: int = number(MISSING, 1, 10**9)
    batch: int = number(MISSING, 1, 4096)
    learning_rate: float = number(MISSING, 0, 1e30)
    pair_share: float = number(0.0, 0, 1)
    uses: int = number(16, 1, 4096)
    white_nits: float = number(0.0, 0, 10000)
    patch_pixels: int = number(64, 16, 4096)
    zoom: tuple[float, float] = number((1.0, 1.0), 0.05, 8)
    title_share: float = number(0.0, 0, 1)
    lamp_share: float = number(0.0, 0, 1)
    prior: str = HYBRID
    adversarial_weight: float = number(0.0, 0, 1000)


@dataclass(frozen=True)
class Recipe:
    synthesis: Synthesis
    stages: tuple[Stage, ...]
    architecture: str = "lsn"

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def for_architecture(self, name: str) -> "Recipe":
        """The same stages for that network, if it can do them."""
        if name not in ARCHITECTURES:
            raise InputError(f"no architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
        architecture = ARCHITECTURES[name]
        if not architecture.parts:
            raise InputError(f"{name} is no longer trained, though its checkpoints still run; start from lsn")
        if architecture.makes_sdr == bool(self.synthesis.degradations):
            need = "makes SDR itself, so takes no" if architecture.makes_sdr else "learns from SDR, so needs"
            raise InputError(f"{name} {need} degradations in its recipe; see the recipe {architecture.recipe}")
        for stage in self.stages:
            _check_stage(stage, name)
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


def load_recipe(name: str | Path) -> Recipe:
    """A bundled one or a TOML file. Its LUTs and checkpoints are found from its own folder."""
    return load_toml("recipe", name, _BUNDLED, parse_recipe)


def load_toml(kind: str, name: str | Path, bundled_in: Path, parse: Callable[[dict[str, Any], Path], T]) -> T:
    """`parse` is given the document and its folder, and raises ValueError."""
    bundled = {path.stem: path for path in sorted(bundled_in.glob("*.toml"))}
    path = bundled.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise InputError(f"no {kind} {str(name)!r}: give a TOML file or one of {', '.join(bundled)}")
    try:
        return parse(tomllib.loads(path.read_text("utf-8-sig")), path.parent)
    except (ValueError, OSError) as error:
        raise InputError(f"the {kind} {path}: {error}") from error


def parse_recipe(document: dict[str, Any], folder: Path) -> Recipe:
    architecture = document.pop("architecture", "lsn")
    if architecture not in list(ARCHITECTURES):
        raise ValueError(f"architecture must be one of {', '.join(ARCHITECTURES)}, not {architecture!r}")
    if set(document) != {"synthesis", "stage"} or not isinstance(document["stage"], list) or not document["stage"]:
        raise ValueError("it must hold [synthesis] and one or more [[stage]], and nothing else")
    synthesis = read_table(Synthesis, document["synthesis"])
    weights = synthesis.degradations
    if not all(_is_number(weight) and weight >= 0 for weight in weights.values()) or (
        weights and not any(weights.values())
    ):
        raise ValueError("degradations must give each a weight of 0 or more, and one above 0")
    weights = {str(folder / name) if Path(name).suffix else name.lower(): w for name, w in weights.items() if w}
    written = (read_table(Stage, table) for table in document["stage"])
    stages = tuple(replace(s, trains=s.trains.lower(), prior=s.prior.lower()) for s in written)
    for stage in stages:
        if stage.prior not in PRIORS:
            raise ValueError(f"prior must be one of {', '.join(PRIORS)}, not {stage.prior!r}")
        if stage.patch_pixels % 4:
            raise ValueError(f"patch_pixels must be a multiple of 4, not {stage.patch_pixels}")
    if len({stage.name for stage in stages}) < len(stages):
        raise ValueError("two stages have the same name")
    return Recipe(replace(synthesis, degradations=weights), stages, architecture)


def _check_stage(stage: Stage, name: str) -> None:
    architecture, about = ARCHITECTURES[name], f"the stage {stage.name}"
    if stage.trains not in architecture.parts:
        raise InputError(f"{about} trains {stage.trains!r}, and {name} has only {', '.join(architecture.parts)}")
    if stage.trains == "highlights" and stage.patch_pixels % ALIGNMENT_PIXELS:
        raise InputError(f"{about} needs patch_pixels that are a multiple of {ALIGNMENT_PIXELS}")
    if not architecture.makes_sdr and (stage.adversarial_weight or stage.prior != HYBRID):
        raise InputError(f"{about} sets prior or adversarial_weight, which are for the synthesis network")
    if architecture.makes_sdr and stage.pair_share:
        raise InputError(f"{about} sets pair_share, but the synthesis network learns without pairs")
    if stage.prior == NONE and not stage.adversarial_weight:
        raise InputError(f"{about} has no loss: give it a prior or an adversarial_weight")
    if stage.adversarial_weight and stage.patch_pixels < _CRITIC_MIN_PIXELS:
        raise InputError(f"{about} needs patch_pixels of {_CRITIC_MIN_PIXELS} or more for its critic")


def read_table(kind: type[T], table: Any) -> T:
    """A TOML table as a dataclass. Raises ValueError."""
    declared = {entry.name: entry for entry in fields(kind)}  # type: ignore[arg-type]
    if not isinstance(table, dict):
        raise ValueError(f"{kind.__name__.lower()} must be a table")
    if unknown := sorted(set(table) - set(declared)):
        raise ValueError(f"unknown key {unknown[0]!r}; the keys are {', '.join(declared)}")
    required = (name for name, entry in declared.items() if entry.default is entry.default_factory)  # both MISSING
    if missing := [name for name in required if name not in table]:
        raise ValueError(f"{kind.__name__.lower()} needs {missing[0]}")
    return kind(
        **{name: _value(name, value, declared[name].type, declared[name].metadata) for name, value in table.items()}
    )


def _value(name: str, value: Any, kind: Any, metadata: Any) -> Any:
    base = getattr(kind, "__origin__", kind)
    if base is tuple:
        if not isinstance(value, list) or len(value) != 2:
            raise ValueError(f"{name} must be [low, high]")
        return tuple(sorted(_value(name, end, kind.__args__[0], metadata) for end in value))
    if "limits" not in metadata:
        if not isinstance(value, base):
            raise ValueError(f"{name} must be a {base.__name__}, not {value!r}")
        return value
    low, high = metadata["limits"]
    if not (_is_number(value) and low <= value <= high and base(value) == float(value)):
        raise ValueError(f"{name} must be a {'whole ' * (base is int)}number from {low:g} to {high:g}, not {value!r}")
    return base(value)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
