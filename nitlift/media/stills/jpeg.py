"""Opens a JPEG (ITU-T T.81) so that it gives its SDR picture, whole or not at all."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import OpenImageIO as oiio

from nitlift.limits import check_picture_size
from nitlift.media.frame import Note
from nitlift.media.stills.library import damaged, open_bytes, open_picture, take_error

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that a length follows
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_APP1, _APP2, _START_OF_SCAN = 0xE1, 0xE2, 0xDA
_GAIN_MAP_SIGNS = {_APP1: b"http://ns.adobe.com/hdr-gain-map/", _APP2: b"urn:iso:std:"}
_HARMLESS_WARNINGS = ("extraneous bytes before marker", "Invalid SOS parameters", "unknown JFIF revision")


@contextmanager
def open_jpeg(path: Path, note: Note) -> Iterator[oiio.ImageInput]:
    data = path.read_bytes()
    gain_map_spans = []
    for marker, start, end in _segments(data):
        if marker in _FRAME_MARKERS and end - start >= 9:
            height, width = struct.unpack_from(">HH", data, start + 5)
            check_picture_size(path, width, height)  # merely opening a progressive JPEG decodes it
        if marker in _GAIN_MAP_SIGNS and _GAIN_MAP_SIGNS[marker] in data[start:end]:
            gain_map_spans.append((start, end))
    if gain_map_spans:
        note("ignored a JPEG's gain map, and converted its SDR picture")
    for start, end in reversed(gain_map_spans):  # OpenImageIO applies any gain map that it sees
        data = data[:start] + data[end:]
    with open_bytes(data, "jpeg") if gain_map_spans else open_picture(path, "jpeg") as picture:
        yield picture
        warning = take_error(picture.geterror)  # libjpeg fills what is missing with grey, and only warns
        if warning and not any(harmless in warning for harmless in _HARMLESS_WARNINGS):
            raise damaged(warning.partition(' ("')[0])
        if warning and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # it gives only its first warning
            raise damaged("no end-of-image marker")


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment before the first scan."""
    end = 2
    while (match := _MARKER.search(data, end)) and match[0][1] != _START_OF_SCAN:
        end = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        if end > len(data):
            raise damaged("it ends in its header")
        yield match[0][1], match.start(), end
