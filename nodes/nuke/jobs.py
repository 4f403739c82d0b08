"""Analyse Shot and Bake to LUT: from a node's knobs and its Read to a command, and back."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nuke

from ..client import ScriptError, command
from ..client.manifest import RESOURCES, records
from . import knobs, source
from . import nuke_spaces as spaces
from .graph import upstream

_KEEP_THE_PICTURE = {"Dot", "NoOp", "PostageStamp", "FrameRange", "TimeClip", "TimeOffset"}
_CODES = ("rec709", "srgb", "gamma22")
_FOR_ANALYSIS = ("model", "origin", "deband", "device", "input_space", "frames")
_EXPANDED_BY_NUKE = re.compile(r"#|%\d*[dvV]")


@dataclass(frozen=True)
class NodeCommand:
    output: str
    arguments: list[str]
    finish: Callable[[command.CommandOutput], list[str]]
    """For Nuke's main thread. It returns what to tell the user."""


def analyse(node: nuke.Node, path: str | os.PathLike[str]) -> str:
    """Write the shot file of the node's Read, and give it to the node. One that exists keeps its cuts and trims."""
    job = analysis_job(node, path)
    job.finish(command.run(job.arguments))
    return job.output


def bake(node: nuke.Node, path: str | os.PathLike[str], **options: Any) -> list[dict[str, Any]]:
    """Bake the node's look, and return the list of shots. The keywords are the options of `nitlift bake`."""
    return command.run(bake_job(node, path, **options).arguments).baked_shots()


def analysis_job(node: nuke.Node, path: str | os.PathLike[str]) -> NodeCommand:
    output, read = knobs.full_path(path), read_of(node)
    if _EXPANDED_BY_NUKE.search(output):
        raise ScriptError(f"Nuke would take the # or % in {output} for a frame or a view; choose another name")
    options = {name: value for name, value in _options(node, read).items() if name in _FOR_ANALYSIS}
    options["update"] = Path(output).exists() or None

    def finish(result: command.CommandOutput) -> list[str]:
        knobs.put(node, "shots", output)
        return [*result.notes, result.text.strip()]

    return NodeCommand(output, ["analyse", source.file_of(read), output, *command.flags(options)], finish)


def bake_job(node: nuke.Node, path: str | os.PathLike[str], **given: Any) -> NodeCommand:
    output, read = knobs.full_path(path), read_of(node)
    shots = None if given.get("one_shot") else knobs.get(node, "shots") or None
    options = {**_options(node, read), "shots": shots, "check": command.CHECKED_FRAMES, **given, "json": True}

    def finish(result: command.CommandOutput) -> list[str]:
        lines = [
            f"frames {shot['first']}-{shot['last']}: {shot['file']}, {command.describe_check(shot)}"
            for shot in result.baked_shots()
        ]
        return [*result.notes, *lines]

    return NodeCommand(output, ["bake", source.file_of(read), output, *command.flags(options)], finish)


def read_of(node: nuke.Node) -> nuke.Node:
    """The commands open the file themselves, so the node must see the same picture."""
    declaration = knobs.declaration_of(node)
    if declaration is None or not declaration.converts:
        raise ScriptError(f"{node.name()} is not a Nitlift SDR to HDR node")
    for above in upstream(node.input(0)):
        if above.Class() == "Read":
            return above
        if above.Class() not in _KEEP_THE_PICTURE and not _is_wiring(above):
            raise ScriptError(
                f"{above.name()} changes the picture after the Read; render it, and put {node.name()} on that"
            )
    raise ScriptError(f"connect {node.name()} to a Read")


def _is_wiring(node: nuke.Node) -> bool:
    """Whether it only goes back to the Read's space, or to other primaries."""
    read = source.read_above(node)
    if node.Class() != "OCIOColorSpace" or read is None or read["raw"].value():
        return False
    takes, gives = (spaces.space_in(node[name]) for name in ("in_colorspace", "out_colorspace"))
    keeps_light = spaces.linear_key(gives, spaces.SDR) is not None
    return takes == spaces.working_space() and (keeps_light or gives == spaces.space_in(read["colorspace"]))


def _options(node: nuke.Node, read: nuke.Node) -> dict[str, Any]:
    names = [option["name"] for option in records("option") if node.knob(option["name"])]
    settings = {name: knobs.get(node, name) for name in names}
    settings["origin"] = knobs.get(node, "origin_lut") or settings["origin"]
    return {**settings, "model": _model(node), "input_space": _file_space(node, read), "frames": source.frames_of(read)}


def _model(node: nuke.Node) -> str:
    """After an upgrade the node renders with the copy that was kept of its checkpoint, and so must the commands."""
    model, stamp = knobs.get(node, "checkpoint") or knobs.get(node, "model"), knobs.get(node, "made_with").strip()
    name, _, digest = stamp.rpartition(" ")
    kept = RESOURCES / "checkpoints" / f"{digest}.safetensors"
    is_current = any(parameter.get("initial") == stamp for parameter in records("parameter"))
    return str(kept if name == Path(model).name and not is_current and kept.is_file() else model)


def _file_space(node: nuke.Node, read: nuke.Node) -> str:
    """What the node takes the file's values for."""
    name, key = spaces.space_in(read["colorspace"]), spaces.key_of(node, "input")
    named = knobs.get(node, "input_ocio").strip()
    if read["raw"].value() or spaces.is_data(name) or (key in _CODES and not named):
        return str(named or key)
    found = spaces.linear_key(name, spaces.SDR) or spaces.encoded_key(name, spaces.SDR)
    if found is None:
        raise ScriptError(
            f"{read.name()} is in {name}, which is not an SDR display's space; render it to Rec.709 first"
        )
    return found
