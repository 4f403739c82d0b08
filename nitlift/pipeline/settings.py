"""The options of a conversion, declared once. The library's keywords and the CLI's flags derive from these."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any

from nitlift.errors import InputError


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None

    def check(self, name: str, value: Any) -> None:
        if self.choices and value not in self.choices:
            raise InputError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.limits and not (isinstance(value, Real) and self.limits[0] <= float(value) <= self.limits[1]):
            raise InputError(f"{name} must be from {self.limits[0]:g} to {self.limits[1]:g}, not {value!r}")


def _option(default: object, help: str, metavar: str | None = None, **constraints: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, metavar, **constraints)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | Path = _option("lsn", "a name from `nitlift models list`, or a checkpoint", "NAME|FILE")
    origin: str | Path = _option(
        "generic", "how the SDR was made: a method of `nitlift degrade`, or its LUT", "generic|auto|NAME|FILE"
    )
    quality: str = _option("full", "draft is the model's look as a 3D LUT", choices=("full", "draft"))
    peak: float = _option(1000.0, "the level that is approached and never passed", "NITS", limits=(100, 10000))
    white: float = _option(203.0, "diffuse white", "NITS", limits=(48, 1000))
    strength: float = _option(1.0, "0 is BT.2408 direct mapping, 1 is the model", "0..1", limits=(0, 1))
    saturation: float = _option(1.0, "scales the model's chroma, at constant hue", "0..2", limits=(0, 2))
    gamut: str = _option("p3", "the limit of colour inside the BT.2020 container", choices=("p3", "bt2020"))
    deband: bool = _option(True, "smooth the steps of 8-bit gradients")
    raw: bool = _option(False, "the bare model: no debanding, finish stage or checkpoint scale")
    device: str = _option("auto", "auto is an NVIDIA GPU if one works", choices=("auto", "cpu", "cuda"))
    precision: str = _option("exact", "exact is float32; fast permits less", choices=("exact", "fast"))

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            option.check(name, getattr(self, name))
        if self.peak < self.white:
            raise InputError(f"peak ({self.peak:g} nits) must be at least white ({self.white:g} nits)")

    def within_reach(self, transfer: str | None, note: Callable[[str], None] = lambda line: None) -> "Settings":
        """With a peak that the output's transfer function can hold, so that highlights roll off and are not clipped."""
        from nitlift.colour.transfer import HLG_PEAK_NITS  # it loads torch, which `--help` does without

        if transfer != "hlg" or self.peak <= HLG_PEAK_NITS:
            return self
        note(f"HLG ends at {HLG_PEAK_NITS:g} nits, so that is the peak, and not {self.peak:g}")
        return replace(self, peak=HLG_PEAK_NITS)


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Settings)}
