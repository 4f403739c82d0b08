"""Delivery profiles: what the report holds a programme to. The CLI imports this, so it needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nitlift.errors import InputError
from nitlift.pipeline.settings import OPTIONS, Settings
from nitlift.schemas import read_toml, validated
from nitlift.steps.option import Option

FORMAT_VERSION = 1
_NO_LIMIT_NITS = 10000.0  # where PQ ends
_KEYS = {
    **{name: OPTIONS[name] for name in ("peak", "white", "gamut")},
    "transfer": Option("the curve that must be used", choices=("any", "pq", "hlg", "linear")),
    "black": Option("the level in nits above which black is lifted", limits=(0, 5)),
    "flicker": Option("the most that is allowed, in ΔE", limits=(0, 720)),
    "round_trip": Option("the largest mean ΔE of a frame", limits=(0, 720)),
}


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str = "p3-1000"
    peak: float = Settings.peak
    white: float = Settings.white
    gamut: str = Settings.gamut
    transfer: str = "any"
    black: float = 0.05
    flicker: float = 6.0
    round_trip: float = 15.0
    allow_sdr: bool = False
    """Whether SDR that was only mapped into HDR is what was ordered."""

    def __post_init__(self) -> None:
        for name, option in _KEYS.items():
            option.check(name, getattr(self, name))

    @classmethod
    def of_conversion(cls, settings: Settings) -> "Profile":
        peak, gamut = (_NO_LIMIT_NITS, "bt2020") if settings.raw else (settings.peak, settings.gamut)
        is_direct = settings.strength == 0 or settings.model == "bt2408"
        return cls(name="as converted", peak=peak, white=settings.white, gamut=gamut, allow_sdr=is_direct)


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(),
        Profile(name="p3-4000", peak=4000),
        Profile(name="hdr10", transfer="pq"),
        Profile(name="hlg", transfer="hlg", gamut="bt2020"),
        Profile(name="bt2100", peak=_NO_LIMIT_NITS, gamut="bt2020"),
    )
}


def find_profile(name: str | Path | None, **overrides: Any) -> Profile:
    """One of PROFILES or a TOML file, with those of the overrides that are not None."""
    profile = Profile() if name is None else PROFILES.get(str(name).lower()) or _read(Path(name))
    given = {key: value for key, value in overrides.items() if value is not None}
    return replace(profile, name=f"{profile.name}, adjusted", **given) if given else profile


def _read(path: Path) -> Profile:
    if not path.is_file():
        raise InputError(f"no profile {str(path)!r}: give a TOML file or one of {', '.join(PROFILES)}")

    def parse(table: dict[str, Any]) -> Profile:
        if table.pop("version", None) != FORMAT_VERSION:
            raise InputError(f"it must say version = {FORMAT_VERSION}")
        choices = {key: str(table[key]).lower() for key, option in _KEYS.items() if option.choices and key in table}
        return validated({"name": path.stem, **table, **choices}, Profile)

    return read_toml(path, parse)
