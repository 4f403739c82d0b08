"""Creating a node with the colour conversions that the script needs around it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Any

import nuke

from ..client import ScriptError
from ..client.manifest import Declaration, declarations, records
from . import knobs, source
from . import nuke_spaces as spaces
from .graph import Chain, chain_after, upstream
from .nuke_spaces import HDR, SDR

COLOUR_TRANSFORM = "org.nitlift.colourtransform"
BUTTONS = {"analyse": "Analyse Shot", "bake": "Bake to LUT"}

_UNTAGGED = {SDR: "rec709", HDR: "pq"}


@dataclass(frozen=True)
class PixelSpace:
    """What a node's output means."""

    key: str
    convert_to: str = ""
    """The space of the script's config that they must first be taken to, from the working space."""
    ocio_name: str = ""
    """It overrides the key."""


def create(name: str, after: nuke.Node | None = None, **values: Any) -> nuke.Node:
    """Put a node, named by its label or id, into the stream below `after`. The keywords are its parameters."""
    declaration = find(name)
    with chain_after(after) as chain:
        kind = spaces.declared_kind(declaration, "input")
        pixels = pixels_at(after, kind) if kind else None
        if pixels:
            convert(chain, spaces.working_space(), pixels.convert_to)
        node = chain.add(knobs.class_of(declaration))
        if pixels:
            _set_spaces(chain, node, pixels)
        if declaration.fields["id"] == COLOUR_TRANSFORM:
            _use_script_config(node)
        read = source.read_above(after)
        if "frame_offset" in declaration.parameters and after is not None and read is not None:
            knobs.put(node, "frame_offset", source.frame_offset(after, read))
        if declaration.converts:
            _add_buttons(node)
        for parameter, value in values.items():
            knobs.put(node, parameter, value)
        chain.splice()
    return node


def find(name: str) -> Declaration:
    for declaration in declarations():
        if declaration.fields["label"].lower() in (name.lower(), f"nitlift {name.lower()}"):
            return declaration
        if declaration.fields["id"] == name:
            return declaration
    raise ScriptError(f"no node {name!r}: use {', '.join(found.fields['label'] for found in declarations())}")


def convert(chain: Chain, from_space: str, to_space: str) -> None:
    if to_space and to_space != from_space:
        node = chain.add("OCIOColorSpace")
        knobs.choose(node, "in_colorspace", re.escape(from_space))
        knobs.choose(node, "out_colorspace", re.escape(to_space))


def pixels_at(end: nuke.Node | None, kind: str) -> PixelSpace:
    """By the nearest node above that says what it gives. Failing that, they are light in the working space."""
    for node in upstream(end):
        declaration, found = knobs.declaration_of(node), None
        if node.Class() == "Read":
            found = _from_read(node, kind)
        elif node.Class() == "OCIOColorSpace":
            found = _named(spaces.space_in(node["out_colorspace"]), kind)
        elif declaration and declaration.fields["id"] == COLOUR_TRANSFORM:
            found = _named(knobs.get(node, "from_space" if knobs.get(node, "inverse") else "to_space"), kind)
        elif spaces.kind_of(node, "output") == kind:
            found = PixelSpace(spaces.key_of(node, "output"), ocio_name=knobs.get(node, "output_ocio").strip())
        elif not spaces.kind_of(node, "output") or _shows_in_its_input_space(node):
            continue
        if found:
            return found
        break
    name, key = spaces.nearest_linear(kind)
    return PixelSpace(key, name)


def _from_read(read: nuke.Node, kind: str) -> PixelSpace | None:
    """A display's picture goes back to the file's own codes, whichever curve or view Nuke took it through."""
    name, is_guess = spaces.space_in(read["colorspace"]), str(read["colorspace"].value()).startswith("default")
    if read["raw"].value() or spaces.is_data(name):
        return PixelSpace("linear" if source.name_of(read).suffix.lower() == ".exr" else _UNTAGGED[kind])
    key = spaces.encoded_key(name, kind)
    is_light = name == spaces.working_space() or spaces.linear_key(name, HDR)
    if kind == SDR and is_guess and not is_light:  # Nuke guesses sRGB or log by the bit depth
        key = _UNTAGGED[SDR]
    return PixelSpace(key, name) if key else None


def _named(name: str, kind: str) -> PixelSpace | None:
    key = spaces.linear_key(name, kind) or spaces.encoded_key(name, kind)
    return PixelSpace(key) if key else None


def _shows_in_its_input_space(node: nuke.Node) -> bool:
    switches = {"preview": True, "monitor": HDR}
    return any(node.knob(name) and knobs.get(node, name) == value for name, value in switches.items())


def _set_spaces(chain: Chain, node: nuke.Node, pixels: PixelSpace) -> None:
    """The output is light in the working space. The set-up carries as much as it can, so that it can be changed."""
    keys, kind = {"input": pixels.key}, spaces.kind_of(node, "output")
    if kind:
        name, keys["output"] = spaces.nearest_linear(kind)
        convert(chain, name, spaces.working_space())
    else:  # it gives its input's space
        convert(chain, pixels.convert_to or spaces.working_space(), spaces.working_space())

    def agrees(setup: dict[str, str], side: str) -> bool:
        return side in keys and setup[str(spaces.kind_of(node, side))] == keys[side]

    setup = max(records("setup"), key=lambda setup: (agrees(setup, "output"), agrees(setup, "input")))
    knobs.put(node, "setup", setup["key"])
    for side, key in keys.items():
        knobs.put(node, f"{side}_space", "setup" if agrees(setup, side) else key)
    knobs.put(node, "input_ocio", pixels.ocio_name)


def _use_script_config(node: nuke.Node) -> None:
    config = nuke.root().knob("OCIOConfigPath")
    if config and not os.environ.get("OCIO"):  # the variable overrides the script, and the node reads it too
        node["config"].setValue(config.value())  # unevaluated, so that it still serves on another machine
    for name in ("from_space", "to_space"):
        knobs.put(node, name, spaces.working_space())


def _add_buttons(node: nuke.Node) -> None:
    node.addKnob(nuke.Tab_Knob("nitlift_tab", "Shot"))
    for action, label in BUTTONS.items():
        command = f"import {__package__}; {__package__}.press({action!r}, nuke.thisNode())"
        node.addKnob(nuke.PyScript_Knob(f"nitlift_{action}", label, command))
