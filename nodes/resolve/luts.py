"""Baking into a folder that Resolve reads LUTs from."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..client import ScriptError, command
from .clips import OUR_FOLDER, ClipFile

_OTHER_FOLDER = "set NITLIFT_LUT_FOLDER to one of the LUT Locations in Resolve's preferences"


class Lut(NamedTuple):
    path: Path
    remarks: list[str]


def lut_folder() -> Path:
    """`SetLUT` looks in the master folder and in the preferences' locations, and not in a user's own."""
    folder = Path(os.environ.get("NITLIFT_LUT_FOLDER") or _master_folder()).absolute() / OUR_FOLDER
    try:
        folder.mkdir(exist_ok=True)
        TemporaryDirectory(dir=folder).cleanup()
    except OSError as error:
        raise ScriptError(f"cannot write to {folder}: {error.strerror}; {_OTHER_FOLDER}") from error
    return folder


def bake(source: ClipFile, folder: Path, options: Mapping[str, object]) -> Lut:
    """The file is named after its content, so a new bake never changes another timeline's look."""
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        baked = Path(scratch, "look.cube")
        given = {"check": command.CHECKED_FRAMES, **options, "frames": source.frames, "one_shot": True, "json": True}
        output = command.run(["bake", source.path, str(baked), *command.flags(given)])
        stem = re.sub(r"%\d+d|[^A-Za-z0-9]", " ", Path(source.path).stem)[:40].split()
        path = folder / "_".join([*stem, hashlib.sha256(baked.read_bytes()).hexdigest()[:12] + ".cube"])
        baked.replace(path)
    return Lut(path, [command.describe_check(output.baked_shots()[0]), *output.notes])


def _master_folder() -> str:
    folders = {
        "darwin": "/Library/Application Support/Blackmagic Design/DaVinci Resolve/LUT",
        "win32": os.environ.get("PROGRAMDATA", "C:/ProgramData") + "/Blackmagic Design/DaVinci Resolve/Support/LUT",
    }
    return folders.get(sys.platform, "/home/resolve/LUT" if Path("/home/resolve/LUT").is_dir() else "/opt/resolve/LUT")
