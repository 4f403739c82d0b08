"""An MXF's picture descriptor (SMPTE ST 377-1), in which FFmpeg calls all ProRes progressive, and all DNxHR square."""

import struct
from fractions import Fraction
from pathlib import Path

from nitlift.media.frame import FieldOrder

_HEADER_BYTES = 1 << 20
_CDCI_DESCRIPTOR = bytes.fromhex("060e2b34025301010d0101010101280083")  # with the start of a four-byte length
_HEIGHTS = _STORED_HEIGHT, _SAMPLED_HEIGHT, _DISPLAY_HEIGHT, _DISPLAY_Y_OFFSET = 0x3202, 0x3204, 0x3208, 0x320B
_FRAME_LAYOUT, _LINE_MAP, _FIELD_DOMINANCE, _COLOUR_SITING = 0x320C, 0x320D, 0x3212, 0x3303
_ASPECT_RATIO = 0x320E
_SEPARATE_FIELDS = 1
_FIRST_LINES = {480: (20, 283), 512: (7, 270), 576: (23, 336), 608: (7, 320), 1080: (21, 584)}


def restate(path: Path, display_aspect: Fraction, order: FieldOrder | None) -> None:
    """In place."""
    with path.open("rb+") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        offset = header.index(_CDCI_DESCRIPTOR) + len(_CDCI_DESCRIPTOR) + 3
        stop, values = offset + int.from_bytes(header[offset - 3 : offset]), {}
        while offset < stop:
            tag, length = struct.unpack_from(">2H", header, offset)
            values[tag], offset = offset + 4, offset + 4 + length
        struct.pack_into(">2I", header, values[_ASPECT_RATIO], *display_aspect.as_integer_ratio())
        if order and header[values[_FRAME_LAYOUT]] != _SEPARATE_FIELDS:
            _state_fields(header, values, order)
        file.seek(0)
        file.write(header[:stop])


def _state_fields(header: bytearray, values: dict[int, int], order: FieldOrder) -> None:
    """`values` are offsets by tag. The field dominance replaces the colour siting, which is at its default."""
    heights = {tag: struct.unpack_from(">I", header, values[tag])[0] for tag in _HEIGHTS}
    for tag, rows in heights.items():
        struct.pack_into(">I", header, values[tag], rows // 2)
    header[values[_FRAME_LAYOUT]] = _SEPARATE_FIELDS
    rows = heights[_SAMPLED_HEIGHT]  # first lines of unlike parity say that field 1 is the top one
    struct.pack_into(">2I", header, values[_LINE_MAP] + 8, *_FIRST_LINES.get(rows, (1, rows + 2)))
    struct.pack_into(">2HB", header, values[_COLOUR_SITING] - 4, _FIELD_DOMINANCE, 1, 1 if order == "top" else 2)
