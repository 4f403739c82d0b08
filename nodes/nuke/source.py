"""The file behind a Read, as nitlift's commands name it and number its frames."""

from __future__ import annotations

from pathlib import Path

import nuke

from ..client import ScriptError
from . import knobs
from .graph import upstream


def read_above(node: nuke.Node | None) -> nuke.Node | None:
    return next((found for found in upstream(node) if found.Class() == "Read"), None)


def name_of(read: nuke.Node) -> Path:
    """With its expressions evaluated, and any frame number as a placeholder."""
    return Path(nuke.filename(read) or "")


def file_of(read: nuke.Node) -> str:
    if nuke.root()["proxy"].value() and read["proxy"].value():
        raise ScriptError(f"turn proxy mode off: {read.name()} is reading its proxy file")
    if not name_of(read).name:
        raise ScriptError(f"{read.name()} has no file")
    return knobs.full_path(name_of(read))


def frames_of(read: nuke.Node) -> str | None:
    """For --frames; nothing for a whole clip or a still."""
    first, last, *whole = (int(read[name].value()) for name in ("first", "last", "origfirst", "origlast"))
    if not _is_sequence(read) and [first, last] == whole:
        return None
    return f"{first + _shift(read)}-{last + _shift(read)}"


def frame_offset(source: nuke.Node, read: nuke.Node) -> int:
    """From Nuke's frame at `source` to nitlift's. The whole range under other numbers has been moved in time."""
    is_whole = source.lastFrame() - source.firstFrame() == read.lastFrame() - read.firstFrame()
    return int(read["first"].value()) + _shift(read) - (source if is_whole else read).firstFrame()


def _is_sequence(read: nuke.Node) -> bool:
    return knobs.FRAME_NUMBER.search(name_of(read).name) is not None


def _shift(read: nuke.Node) -> int:
    """Nuke counts a clip's frames from 1, and nitlift from 0."""
    return 0 if _is_sequence(read) else -1
