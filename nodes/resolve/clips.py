"""One clip of a timeline: what to bake, and which of its nodes takes the LUT."""

from __future__ import annotations

import re
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

from ..client import ScriptError

if TYPE_CHECKING:
    from fusionscript import TimelineItem

OUR_FOLDER = "nitlift"

_SEQUENCE = re.compile(r"(.*)\[(\d+)-\d+\](\D*|\.\w+)")  # shot.[1001-1100].dpx
_LINEAR_SUFFIXES = (".exr", ".hdr")
_PROPERTIES = ("File Path", "Frames", "Start")
_REMOTE = 1


class ClipFile(NamedTuple):
    path: str
    frames: str | None


def source_of(item: TimelineItem) -> ClipFile:
    """The file and the frames that the edit uses, as nitlift names and numbers them."""
    media = item.GetMediaPoolItem()
    properties = {name: str(media.GetClipProperty(name) or "") for name in _PROPERTIES} if media else {}
    if not properties.get("File Path"):
        raise ScriptError("it has no file of its own: a title, a generator or a compound clip")
    path, count = Path(properties["File Path"]), int(properties["Frames"] or 1)
    if path.suffix.lower() in _LINEAR_SUFFIXES:
        raise ScriptError("it is linear, and the LUT takes a display's codes")
    origin = int(properties["Start"] or 0)  # of a subclip, in its file
    sequence = None if path.exists() else _SEQUENCE.fullmatch(path.name)
    if sequence:
        origin, path = int(sequence[2]), path.with_name(f"{sequence[1]}%0{len(sequence[2])}d{sequence[3]}")
    elif count <= 1:
        return ClipFile(str(path), None)
    # A reversed clip starts at its later frame. Resolve's end is sometimes the last frame and sometimes the next.
    start, end = sorted((item.GetSourceStartFrame(), item.GetSourceEndFrame()))
    first, last = (
        origin + min(max(int(frame) - int(properties["Start"] or 0), 0), count - 1)
        for frame in (start, max(start, end - 1))
    )
    return ClipFile(str(path), f"{first}-{last}")


def node_for_lut(item: TimelineItem) -> int:
    """The one that has our LUT from before, or else the last, if it is empty. A script cannot add a node."""
    if (item.GetCurrentVersion() or {}).get("versionType") == _REMOTE:
        raise ScriptError("its grade is remote, and so shared with other clips; use a local version")
    graph = item.GetNodeGraph(1)
    count = graph.GetNumNodes() if graph else 0
    for index in range(1, count + 1):
        if PureWindowsPath(graph.GetLUT(index) or "").parent.name == OUR_FOLDER:  # it splits at either slash
            return index
    if not count or graph.GetLUT(count) or graph.GetToolsInNode(count):
        raise ScriptError("its last node is in use; append an empty one")
    return count
