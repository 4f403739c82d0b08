"""The Write preset: Rec.2100 PQ, whatever the script's working space and config."""

from __future__ import annotations

import os
from pathlib import Path

import nuke

from ..client import ScriptError
from ..client.manifest import records
from . import knobs
from . import nuke_spaces as spaces
from .graph import Chain, chain_after
from .wiring import COLOUR_TRANSFORM, PixelSpace, convert, find, pixels_at

_TIFF = {"file_type": "tiff", "datatype": "16 bit"}
FORMATS = {
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".dpx": {"file_type": "dpx", "datatype": "10 bit", "transfer": "user-defined"},
    ".mov": {
        "file_type": "mov",
        "mov64_codec": "appr",
        "mov_prores_codec_profile": "ProRes 4:2:2 HQ.*",
        "mov64_ycbcr_matrix_type": ".*2020.*",
        "mov64_color_primaries": ".*2020.*",
        "mov64_transfer_function": ".*(2084|PQ).*",
    },
}
"""The menus of a Write, in the order that they appear, and a pattern for the item of each."""

_IN_ACES_CONFIG = {
    "linear-rec709": "Linear Rec.709 (sRGB)",
    "linear": "Linear Rec.2020",
    "acescg": "ACEScg",
    "aces2065-1": "ACES2065-1",
    "acescct": "ACEScct",
    "davinci": "DaVinci Intermediate WideGamut",
    "hlg": "Rec.2100-HLG - Display",
    "p3-pq": "ST2084-P3-D65 - Display",
}
_BEHIND_VIEW = "-view"


def write_hdr(after: nuke.Node, path: str | os.PathLike[str]) -> nuke.Node:
    """A branch off `after` that ends in a Write, which is returned. The path's suffix picks the format."""
    menus = FORMATS.get(Path(path).suffix.lower())
    if menus is None:
        raise ScriptError(f"cannot deliver to {path}: use {', '.join(FORMATS)}")
    is_stills = menus["file_type"] != "mov"
    if is_stills and after.lastFrame() > after.firstFrame() and not knobs.FRAME_NUMBER.search(Path(path).name):
        raise ScriptError(f"{path} needs a frame number, as in shot.####{Path(path).suffix}")
    with chain_after(after) as chain:
        _encode(chain, pixels_at(after, spaces.HDR))
        write = chain.add("Write")
        write["file"].setValue(knobs.quoted(knobs.full_path(path)))
        for name, pattern in menus.items():
            knobs.choose(write, name, pattern)
        write["channels"].setValue("rgb")
        write["raw"].setValue(True)
        write["create_directories"].setValue(True)
        write["label"].setValue("Rec.2100 PQ")
        if not is_stills:
            write["mov64_fps"].setValue(nuke.root()["fps"].value())
    return write


def _encode(chain: Chain, pixels: PixelSpace) -> None:
    """With the config that is built into our own OpenColorIO: Nuke's default has no Rec.2100 space."""
    if pixels.ocio_name:
        raise ScriptError(
            f"the picture is in {pixels.ocio_name}; clear the node's Output OCIO space to use this preset"
        )
    if pixels.key == "davinci-ootf":
        raise ScriptError("the Output space with OOTF is for Resolve; choose another to use this preset")
    convert(chain, spaces.working_space(), pixels.convert_to)
    if pixels.key == "pq":
        return
    aces, node = records("aces")[0], chain.add(knobs.class_of(find(COLOUR_TRANSFORM)))
    knobs.put(node, "config", aces["config"])
    knobs.put(node, "from_space", _IN_ACES_CONFIG[pixels.key.replace(_BEHIND_VIEW, "")])
    knobs.put(node, "to_space", aces["display"])
    knobs.put(node, "view", aces["view"] if pixels.key.endswith(_BEHIND_VIEW) else "")
