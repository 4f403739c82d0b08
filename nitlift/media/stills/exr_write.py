"""Writes OpenEXR: the converted views back among the parts and channels that they came with."""

import re
import struct
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import torch

from nitlift.colour.hdr import LINEAR_UNIT_NITS
from nitlift.media.frame import Frame, Note, OutputSpace, Window
from nitlift.media.stamp import FileStamp
from nitlift.media.stills.alpha import premultiply
from nitlift.media.stills.credits import add_credits
from nitlift.media.stills.exr_header import Attribute, Header, reserve_room, rewrite_headers
from nitlift.media.stills.exr_read import MARK_ATTRIBUTE, POSITION_ATTRIBUTES, ExrExtras, Part, stored_alpha
from nitlift.media.stills.exr_views import View
from nitlift.media.stills.fields import pack_timecode
from nitlift.media.stills.library import Samples, write_parts
from nitlift.media.stills.tags import own_mark

_COMPRESSION = "zip:1"
_STORAGE_ATTRIBUTES = {
    *(b"channels", b"chunkCount", b"compression", b"dataWindow", b"displayWindow", b"dwaCompressionLevel"),
    *(b"lineOrder", b"tiles", b"type", b"version"),
}
_COLOUR_ATTRIBUTES = re.compile(
    rb"chromaticities|colorInteropID|acesImageContainerFlag|whiteLuminance|adoptedNeutral|preview|CICP"
    rb"|renderingTransform|lookModTransform|ICCProfile.*|gamma|oiio:.*|nitlift/.*"
    rb"|(?!.*camera)(.*[/:])?(ocio)?colou?r_?space",  # a camera's own space stays true of the camera
    re.IGNORECASE,
)
_STANDARD_ATTRIBUTES = {
    b"name",
    b"pixelAspectRatio",
    b"screenWindowCenter",
    b"screenWindowWidth",
    b"timeCode",
}
_PIXEL_TYPES = {2: "half", 4: "float"}  # by size, as uint32 is written as float


def write_exr(path: Path, frame: Frame, space: OutputSpace, note: Note, stamp: FileStamp | None) -> None:
    colour_type = torch.float16 if space.transfer == "linear" else torch.float32  # half bands PQ codes
    height, width = frame.signal.shape[1:]
    window = frame.window or Window(0, 0, width, height)
    extras = (
        frame.metadata.extras if isinstance(frame.metadata.extras, ExrExtras) else _plain(frame, window, colour_type)
    )

    channels = [dict(part.channels) for part in extras.parts]
    for index, (view, signal) in enumerate(zip(extras.views, (frame.signal, *frame.other_views), strict=True)):
        alpha = stored_alpha(extras.parts[view.part], view) if index else frame.alpha
        planes = (premultiply(plane, alpha).to(colour_type).numpy() for plane in signal)
        names = view.colour if len(view.colour) == 3 else [view.colour[0][:-1] + letter for letter in "RGB"]
        channels[view.part].update(zip(names, planes, strict=True))

    left, top = extras.display_origin
    display = oiio.ROI(left, left + window.display_width, top, top + window.display_height)
    specs = [_spec(part, each, display) for part, each in zip(extras.parts, channels, strict=True)]
    add_credits(specs[0], frame.metadata.credits)
    from_frame = _frame_attributes(frame, note)
    attributes = [from_frame | _still_true(part.header) | _space_attributes(space) for part in extras.parts]
    if stamp:
        attributes[0][b"nitlift/stamp"] = Attribute(b"string", stamp.text.encode())
    if frame.rendering.header_text:
        attributes[0][b"nitlift/look"] = Attribute(b"string", frame.rendering.header_text.encode())
    for spec, header in zip(specs, attributes, strict=True):
        reserve_room(spec, header)
    write_parts(path, "exr", specs, map(_interleave, channels))
    rewrite_headers(
        path,
        attributes,
        [{name for name, plane in each.items() if plane.dtype == np.uint32} for each in channels],
    )


def custom_attribute_names(extras: ExrExtras) -> list[str]:
    """The attributes that only an EXR would carry on."""
    names = {name for part in extras.parts for name in _still_true(part.header)} - _STANDARD_ATTRIBUTES
    return sorted(name.decode(errors="replace") for name in names)


def _plain(frame: Frame, window: Window, alpha_type: torch.dtype) -> ExrExtras:
    channels = {} if frame.alpha is None else {"A": frame.alpha.to(alpha_type).numpy()}
    view = View(0, ("R", "G", "B"), next(iter(channels), None))
    return ExrExtras([Part({}, (window.left, window.top), channels)], [view], (0, 0))


def _spec(part: Part, channels: dict[str, Samples], display: oiio.ROI) -> oiio.ImageSpec:
    kinds = [oiio.TypeDesc(_PIXEL_TYPES[plane.itemsize]) for plane in channels.values()]
    height, width = next(iter(channels.values())).shape
    spec = oiio.ImageSpec(width, height, len(channels), max(kinds, key=lambda kind: kind.size()))
    spec.x, spec.y = part.origin
    spec.roi_full = display
    spec.channelnames = tuple(channels)
    spec.channelformats = tuple(kinds)
    spec.attribute("compression", _COMPRESSION)
    return spec


def _interleave(channels: dict[str, Samples]) -> Samples:
    """The library takes one type a part, and no type holds both floats and IDs. So IDs go as float bits."""
    planes = [plane.view(np.float32) if plane.dtype == np.uint32 else plane for plane in channels.values()]
    return np.stack(planes, axis=-1)


def _still_true(header: Header) -> Header:
    return {
        name: attribute
        for name, attribute in header.items()
        if name not in _STORAGE_ATTRIBUTES
        and not (_COLOUR_ATTRIBUTES.fullmatch(name) or POSITION_ATTRIBUTES.fullmatch(name))
    }


def _frame_attributes(frame: Frame, note: Note) -> Header:
    header = {b"pixelAspectRatio": Attribute(b"float", struct.pack("<f", frame.metadata.pixel_aspect))}
    if (word := pack_timecode(frame.metadata.timecode, note)) is not None:
        header[b"timeCode"] = Attribute(b"timecode", struct.pack("<II", word, 0))
    return header


def _space_attributes(space: OutputSpace) -> Header:
    header = {MARK_ATTRIBUTE: Attribute(b"string", own_mark(space))}
    if space.primaries is not None:
        xy = (value for point in space.primaries for value in point)
        header[b"chromaticities"] = Attribute(b"chromaticities", struct.pack("<8f", *xy))
    if space.transfer == "linear":
        header[b"whiteLuminance"] = Attribute(b"float", struct.pack("<f", LINEAR_UNIT_NITS))
    return header
