"""Nuke's colour spaces, as the keys of `nodes/spaces.py`. They are known by name, as Nuke has no other way to ask."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import nuke

from ..client import ScriptError
from ..client.manifest import Declaration, records
from . import knobs

if TYPE_CHECKING:
    _Table = tuple[tuple[str, dict[str, str]], ...]

SDR, HDR = "sdr", "hdr"

_LINEAR: _Table = (
    (r"acescg|lin_ap1", {SDR: "acescg", HDR: "acescg"}),
    (r"aces2065|lin_ap0", {SDR: "aces2065-1", HDR: "aces2065-1"}),
    (r"^linear$|\blin(ear)?[ _-]+(rec\.?709|srgb)", {SDR: "linear", HDR: "linear-rec709"}),
    (r"^nitlift-linear$|\blin(ear)?[ _-]+rec\.?2020", {HDR: "linear"}),
)
_ENCODED: _Table = (  # the first that matches
    (r"hlg|hybridloggamma", {HDR: "hlg"}),
    (r"p3.*(pq|2084)|(pq|2084).*p3", {HDR: "p3-pq"}),
    (r"pq|2084", {HDR: "pq"}),
    (r"lin|log|p3|ap[01]|2020|adobe", {}),
    (r"gamma ?2\.2|g22", {SDR: "gamma22"}),
    (r"709|1886|gamma ?(2\.4|1\.8)", {SDR: "rec709"}),
    (r"srgb", {SDR: "srgb"}),
)
_SRGB_NAMED_709 = re.compile(r"^srgb.*709", re.IGNORECASE)  # "sRGB Encoded Rec.709 (sRGB)"
_DATA = re.compile(r"^(utility - )?(raw|data)$", re.IGNORECASE)


def linear_key(name: str, kind: str) -> str | None:
    return _look_up(_LINEAR, name, kind)


def encoded_key(name: str, kind: str) -> str | None:
    """For a display's encoding."""
    return _look_up(_ENCODED, "srgb" if _SRGB_NAMED_709.match(name) else name, kind)


def is_data(name: str) -> bool:
    return _DATA.match(name) is not None


def space_in(knob: nuke.Knob) -> str:
    """The space that a menu stands at, behind any "default (...)" and any role."""
    name = re.sub(r"^default \((.*)\)$", r"\1", str(knob.value()).split("\t")[0])
    for item in knobs.menu_items(knob):
        role = re.fullmatch(re.escape(name) + r" \((.*)\)", item[1]) if len(item) > 1 else None
        if role:
            return role[1]
    return name


def working_space() -> str:
    return space_in(nuke.root()["workingSpaceLUT"])


def nearest_linear(kind: str) -> tuple[str, str]:
    """The name and key of the working space if the nodes know it, or else of another space of the config."""
    for name in (working_space(), *(item[0] for item in knobs.menu_items(nuke.root()["workingSpaceLUT"]))):
        key = linear_key(name, kind)
        if key:
            return name, key
    raise ScriptError(
        f"the working space, {working_space()}, is unknown, and the OCIO config has no ACEScg, ACES2065-1 or "
        "linear Rec.709 to go through; add one, as `nitlift ocio merge` does"
    )


def declared_kind(declaration: Declaration | None, side: str) -> str | None:
    """Whether a node has SDR or HDR on its "input" or "output"."""
    keys = declaration.keys(f"{side}_space") if declaration else []
    return (HDR if "pq" in keys else SDR) if keys else None


def kind_of(node: nuke.Node, side: str) -> str | None:
    return declared_kind(knobs.declaration_of(node), side)


def key_of(node: nuke.Node, side: str) -> str:
    """The space that the menus of one of our nodes come to."""
    key = str(knobs.get(node, f"{side}_space"))
    setups = {setup["key"]: setup for setup in records("setup")}
    return setups[knobs.get(node, "setup")][str(kind_of(node, side))] if key == "setup" else key


def _look_up(table: _Table, name: str, kind: str) -> str | None:
    return next((keys.get(kind) for pattern, keys in table if re.search(pattern, name, re.IGNORECASE)), None)
