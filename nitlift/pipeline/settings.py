"""The options of a conversion, declared once. The library's keywords and the CLI's flags derive from these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from nitlift.errors import InputError
from nitlift.steps.option import Option, options_of
from nitlift.steps.trims import UNDER_THE_PEAK, Trims


@dataclass(frozen=True, kw_only=True)
class Settings(Trims):
    model: Annotated[str | Path, Option("a name from `nitlift models list`, or a checkpoint", "NAME|FILE")] = "lsn"
    origin: Annotated[
        str | Path, Option("how the SDR was made: a method of `nitlift degrade`, or its LUT", "generic|auto|NAME|FILE")
    ] = "generic"
    quality: Annotated[
        str, Option("draft is a quick approximation by a 3D LUT, with no added light", choices=("full", "draft"))
    ] = "full"
    gamut: Annotated[
        str, Option("the gamut that colours stay within; the file itself is BT.2020", choices=("p3", "bt2020"))
    ] = "p3"
    deband: Annotated[bool, Option("smooth the steps of 8-bit gradients")] = True
    raw: Annotated[bool, Option("give the model's own output, with no debanding, finish stage or checkpoint scale")] = (
        False
    )
    device: Annotated[
        str, Option("where to compute; auto takes an NVIDIA GPU if one works", choices=("auto", "cpu", "cuda"))
    ] = "auto"
    precision: Annotated[
        str,
        Option(
            "fast speeds up the published LSN, and changes its result by about 0.1 Delta E", choices=("exact", "fast")
        ),
    ] = "exact"

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            option.check(name, getattr(self, name))
        for name in UNDER_THE_PEAK:
            if self.peak < (level := getattr(self, name)):
                raise InputError(f"peak ({self.peak:g} nits) must be at least {name} ({level:g} nits)")

    def within_reach(self, transfer: str | None, note: Callable[[str], None] = lambda line: None) -> "Settings":
        """With a peak that the output's transfer function can hold, so that highlights roll off and are not clipped."""
        from nitlift.colour.transfer import HLG_PEAK_NITS  # it loads torch, which `--help` does without

        if transfer != "hlg" or self.peak <= HLG_PEAK_NITS:
            return self
        note(f"HLG ends at {HLG_PEAK_NITS:g} nits, so that is the peak, and not {self.peak:g}")
        return replace(self, peak=HLG_PEAK_NITS)


OPTIONS = options_of(Settings)
