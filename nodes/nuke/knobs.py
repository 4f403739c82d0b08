"""Reading and setting knobs: choices by their keys, and text that stays text."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, cast

import nuke

from ..client import ScriptError
from ..client.manifest import Declaration, declarations

FRAME_NUMBER = re.compile(r"#|%\d*d")


def class_of(declaration: Declaration) -> str:
    return f"OFX{declaration.fields['id']}_v{declaration.fields['version']}"


def declaration_of(node: nuke.Node) -> Declaration | None:
    return next((found for found in declarations() if class_of(found) == node.Class()), None)


def quoted(text: str) -> str:
    """Nuke runs a knob's text through TCL, where [ starts a command and $ a variable."""
    return re.sub(r"[\\\[\]$]", r"\\\g<0>", text)


def full_path(path: str | os.PathLike[str]) -> str:
    """As Nuke takes it: relative to the project's directory, and with forward slashes."""
    folder = _evaluated(nuke.root()["project_directory"])
    return Path(folder, Path(path).expanduser()).absolute().as_posix()


def get(node: nuke.Node, name: str) -> Any:
    """A parameter of one of our nodes, at the current frame."""
    declaration, knob = _declared(node, name), node[name]
    kind = declaration.parameters[name]["type"]
    if kind == "choice":
        return declaration.keys(name)[int(knob.getValue())]
    if kind == "file":
        return _evaluated(knob) and full_path(_evaluated(knob))
    return bool(knob.value()) if kind == "toggle" else knob.value()


def put(node: nuke.Node, name: str, value: Any) -> None:
    keys = _declared(node, name).keys(name)
    if keys:
        if value not in keys:
            raise ScriptError(f"{name} must be one of {', '.join(keys)}, not {value!r}")
        value = keys.index(value)
    elif isinstance(value, os.PathLike):
        value = full_path(value)
    node[name].setValue(quoted(value) if isinstance(value, str) else value)


def menu_items(knob: nuke.Knob) -> list[list[str]]:
    """Each is its name, then what Nuke shows for it, and any aliases."""
    return [item.split("\t") for item in cast(nuke.Enumeration_Knob, knob).values()]


def choose(node: nuke.Node, name: str, pattern: str) -> None:
    """Sets one of Nuke's own menus. Given a name that it lacks, Nuke would keep the old item and say nothing."""
    knob = node.knob(name)
    names = [item[0] for item in menu_items(knob)] if knob else []
    found = [item for item in names if re.fullmatch(pattern, item, re.IGNORECASE)]
    if not found:
        wanted = pattern.replace(".*", "").replace("\\", "")
        raise ScriptError(f"this Nuke's {node.Class()} has no {wanted} for {name}")
    node[name].setValue(found[0])


def _evaluated(knob: nuke.Knob) -> str:
    return str(cast(nuke.File_Knob, knob).evaluate() or "")


def _declared(node: nuke.Node, name: str) -> Declaration:
    declaration = declaration_of(node)
    if declaration is None or name not in declaration.parameters:
        raise ScriptError(f"{node.name()} has no nitlift parameter {name!r}")
    return declaration
