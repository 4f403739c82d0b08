"""Reads OpenEXR: the picture as a signal, and all else as it is stored."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import torch
from torch import Tensor

from nitlift.colour import primaries as known
from nitlift.colour.hdr import tagged_hdr_space
from nitlift.colour.sdr import SDR_SPACES, bt1886, linear
from nitlift.colour.transfer import srgb_decode
from nitlift.kernels import native
from nitlift.limits import check_picture_size
from nitlift.media.file_rules import choose_readings
from nitlift.media.frame import Frame, InputSpace, Metadata, Note, Readings, Window
from nitlift.media.stills import tags
from nitlift.media.stills.alpha import unpremultiply
from nitlift.media.stills.exr_header import Header, numbers_of, parse_headers, text_of
from nitlift.media.stills.exr_views import View, find_views
from nitlift.media.stills.faults import Unreadable, UnusableTag
from nitlift.media.stills.fields import frame_rate, pixel_aspect, unpack_timecode
from nitlift.media.stills.library import Samples, damaged, part_specs, read_channels, take_error

POSITION_ATTRIBUTES = re.compile(rb"(.*[/:])?(gps.*|latitude|longitude|altitude)", re.IGNORECASE)
MARK_ATTRIBUTE = b"nitlift/description"

# The first two words of a Color Interop Forum ID, such as lin_ap1_scene
_INTEROP_CURVES: dict[str, tags.TaggedCurve] = {
    "lin": linear,
    "srgb": srgb_decode,
    "g18": tags.power_curve(1.8, "colorInteropID"),
    "g22": SDR_SPACES["gamma22"].to_linear,
    "g24": bt1886,
}
_INTEROP_PRIMARIES = {
    "rec709": known.BT709,
    "p3d65": known.P3_D65,
    "rec2020": known.BT2020,
    "adobergb": known.ADOBE_RGB,
    "ap1": known.ACES_AP1,
    "ap0": known.ACES_AP0,
}


@dataclass(frozen=True)
class Part:
    """`channels` holds all but the colour of the views, each (height, width) in its stored type."""

    header: Header
    origin: tuple[int, int]
    channels: dict[str, Samples]


@dataclass(frozen=True)
class ExrExtras:
    """`views` says where a frame's `signal`, then each of its `other_views`, belongs."""

    parts: list[Part]
    views: list[View]
    display_origin: tuple[int, int]


def read_exr(path: Path, picture: oiio.ImageInput, number: int, note: Note, space: InputSpace | None) -> Frame:
    specs = list(part_specs(picture))
    for spec in specs:
        check_picture_size(path, spec.width, spec.height)
        check_picture_size(path, spec.full_width, spec.full_height)
        if not "".join(spec.channelnames).isprintable():
            raise damaged("a channel's name is not text")
        if spec.deep:
            raise Unreadable("deep EXR is not supported; flatten it first")
    headers, _ = parse_headers(path.read_bytes())
    if len(headers) != len(specs):
        raise damaged(take_error(picture.geterror))
    views = find_views(specs)
    main, spec, header = views[0], specs[views[0].part], headers[views[0].part]
    readings = choose_readings(path, space, lambda _: _header_readings(header), note, is_ours=MARK_ATTRIBUTE in header)
    if "." in main.colour[0]:
        note(f"took the EXR layer {main.colour[0].rpartition('.')[0]} as the picture")
    if any("openexr:roundingmode" in each for each in specs):
        note("dropped the smaller levels of a mip-mapped EXR")

    parts = [Part(headers[i], (each.x, each.y), _channels(picture, i, each)) for i, each in enumerate(specs)]
    signal, *other_views = (_take_signal(parts[view.part], view) for view in views)
    for part in parts:  # a view would keep the colour's memory too
        part.channels.update({name: np.ascontiguousarray(plane) for name, plane in part.channels.items()})
    window = Window(spec.x - spec.full_x, spec.y - spec.full_y, spec.full_width, spec.full_height)
    time_and_user_bits = numbers_of(header, b"timeCode", "<II")
    metadata = Metadata(
        pixel_aspect(spec.get_float_attribute("PixelAspectRatio")),
        timecode=unpack_timecode(int(time_and_user_bits[0])) if time_and_user_bits else None,
        is_geotagged=any(POSITION_ATTRIBUTES.fullmatch(name) for part in parts for name in part.header),
        extras=ExrExtras(parts, views, (spec.full_x, spec.full_y)),
        extra_names=_extra_names(parts, views),
    )
    alpha, is_filled = stored_alpha(parts[main.part], main), window == (0, 0, spec.width, spec.height)
    return Frame(number, signal, readings, alpha, None if is_filled else window, tuple(other_views), metadata)


def exr_rate(spec: oiio.ImageSpec) -> Fraction | None:
    return frame_rate(spec.get_float_attribute("FramesPerSecond"))


def stored_alpha(part: Part, view: View) -> Tensor | None:
    return torch.from_numpy(part.channels[view.alpha].astype(np.float32, order="C")) if view.alpha else None


def _channels(picture: oiio.ImageInput, part: int, spec: oiio.ImageSpec) -> dict[str, Samples]:
    """One read gives one type, so channels are read in runs of the same type."""
    channels: dict[str, Samples] = {}
    for kind, run in groupby(range(spec.nchannels), key=spec.channelformat):
        indices = list(run)
        pixels = read_channels(picture, part, range(indices[0], indices[-1] + 1), kind)
        channels.update(zip(map(spec.channel_name, indices), pixels.transpose(2, 0, 1), strict=True))
    return channels


def _take_signal(part: Part, view: View) -> Tensor:
    planes = [part.channels.pop(name) for name in view.colour]
    colour = native.empty(3, *planes[0].shape)
    for channel, plane in zip(colour, cycle(planes)):
        channel.copy_(torch.from_numpy(plane))
    return unpremultiply(colour, stored_alpha(part, view))


def _extra_names(parts: list[Part], views: list[View]) -> tuple[str, ...]:
    alphas = {(view.part, view.alpha) for view in views}
    return tuple(
        f"{text_of(part.header, b'name')}/{name}" if len(parts) > 1 else name
        for index, part in enumerate(parts)
        for name in part.channels
        if (index, name) not in alphas
    )


def _header_readings(header: Header) -> Readings:
    is_own_sdr = MARK_ATTRIBUTE in header and header[MARK_ATTRIBUTE].value.startswith(tags.OWN_SDR_MARK)
    if MARK_ATTRIBUTE in header and not is_own_sdr:
        return Readings.of(tags.marked_space(header[MARK_ATTRIBUTE].value))
    interop_id = text_of(header, b"colorInteropID")
    curve_name, gamut_name, *_ = [*interop_id.split("_"), ""]
    for transfer in tags.CICP_HDR_TRANSFERS:
        if curve_name == transfer:
            primaries = _INTEROP_PRIMARIES.get(gamut_name)
            return Readings.of(tagged_hdr_space(transfer, primaries) if primaries else None)
    curve: tags.TaggedCurve = linear
    primaries = known.ACES_AP0 if numbers_of(header, b"acesImageContainerFlag", "<i") == (1,) else None
    if interop_id not in ("", "unknown"):
        if curve_name not in _INTEROP_CURVES or gamut_name not in _INTEROP_PRIMARIES:
            raise UnusableTag(f"colorInteropID {interop_id!r}")
        curve, primaries = _INTEROP_CURVES[curve_name], _INTEROP_PRIMARIES[gamut_name]
    if xy := numbers_of(header, b"chromaticities", "<8f"):
        primaries = tags.snap_primaries(xy, "chromaticities attribute")
    sdr = tags.sdr_space(curve, primaries or known.BT709)
    if is_own_sdr or curve is not linear:
        return Readings.of(sdr)
    return Readings(None if primaries == known.BT2020 else sdr, tagged_hdr_space("linear", primaries or known.BT2020))
