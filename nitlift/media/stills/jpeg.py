"""Opens a JPEG (ITU-T T.81) so that it gives its SDR picture, whole or not at all."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import OpenImageIO as oiio

from nitlift.limits import check_picture_size
from nitlift.media.frame import Note
from nitlift.media.stills.library import damaged, open_bytes, open_picture, take_error

START_OF_IMAGE = b"\xff\xd8"
APP1, APP2 = 0xE1, 0xE2
ADOBE_GAIN_MAP, ISO_GAIN_MAP = "http://ns.adobe.com/hdr-gain-map/1.0/", b"urn:iso:std:iso:ts:21496:-1\0"
APPLE_GAIN_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
XMP = b"http://ns.adobe.com/xap/1.0/\0"

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # the end of the image, and those that a length follows
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_END_OF_IMAGE, _START_OF_SCAN = 0xD9, 0xDA
_GAIN_MAP_SIGNS = {APP1: ADOBE_GAIN_MAP.encode(), APP2: ISO_GAIN_MAP}
_HARMLESS_WARNINGS = ("extraneous bytes before marker", "Invalid SOS parameters", "unknown JFIF revision")


class JpegExtras(NamedTuple):
    """What lets a gain-map JPEG keep its source's image data."""

    path: Path
    profile: bytes | None
    orientation: int


class Segment(NamedTuple):
    marker: int
    start: int
    end: int
    body: bytes


@contextmanager
def open_jpeg(path: Path, note: Note, embedded: bytes | None = None) -> Iterator[oiio.ImageInput]:
    """`embedded` is a further image of the file, to be opened in place of its first."""
    data = embedded or path.read_bytes()
    for segment in header(data):
        if segment.marker in _FRAME_MARKERS and len(segment.body) >= 5:
            height, width = struct.unpack_from(">HH", segment.body, 1)
            check_picture_size(path, width, height)  # merely opening a progressive JPEG decodes it
    if has_gain_map(data):
        note("a JPEG's gain map was not used: only its SDR picture was read")
    signs = _gain_map_signs(data)
    for segment in reversed(signs):  # OpenImageIO applies any gain map that it sees
        data = data[: segment.start] + data[segment.end :]
    with open_bytes(data, "jpeg") if signs or embedded else open_picture(path, "jpeg") as picture:
        yield picture
        warning = take_error(picture.geterror)  # libjpeg fills what is missing with grey, and only warns
        if warning and not any(harmless in warning for harmless in _HARMLESS_WARNINGS):
            raise damaged(warning.partition(' ("')[0])
        if warning and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # it gives only its first warning
            raise damaged("no end-of-image marker")


def has_gain_map(data: bytes) -> bool:
    """Whether it says that it has. Apple's say so only in the map's own header."""
    return bool(_gain_map_signs(data)) or APPLE_GAIN_MAP in data


def _gain_map_signs(data: bytes) -> list[Segment]:
    known = (segment for segment in header(data) if segment.marker in _GAIN_MAP_SIGNS)
    return [segment for segment in known if _GAIN_MAP_SIGNS[segment.marker] in segment.body]


def header(data: bytes, start: int = 0) -> Iterator[Segment]:
    """The segments before the first scan."""
    return takewhile(lambda segment: segment.marker != _START_OF_SCAN, segments(data, start))


def segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Those of the image that starts there, up to and with its end marker. Scans lie between them."""
    end = start + len(START_OF_IMAGE)
    while match := _MARKER.search(data, end):
        if (marker := match[0][1]) == _END_OF_IMAGE:
            yield Segment(marker, *match.span(), b"")
            return
        end = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        if end > len(data):
            raise damaged("it ends in its header")
        yield Segment(marker, match.start(), end, data[match.end() + 2 : end])


def end_of_image(data: bytes, start: int = 0) -> int:
    if not (ends := [segment.end for segment in segments(data, start) if segment.marker == _END_OF_IMAGE]):
        raise damaged("no end-of-image marker")
    return ends[0]
