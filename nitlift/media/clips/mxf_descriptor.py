"""An MXF's picture descriptor (SMPTE ST 377-1), put right in place.

FFmpeg calls ProRes progressive, DNxHR square, and DNxHR 444 RGB. It reads light levels there, but writes none.
"""

import re
import struct
from fractions import Fraction
from pathlib import Path

from nitlift.media.frame import FieldOrder, LightLevels

_HEADER_BYTES = 1 << 20
_KEY_AND_LENGTH_BYTES, _LENGTH_BYTES = 20, 3
_DESCRIPTOR = re.compile(re.escape(bytes.fromhex("060e2b34025301010d0101010101")) + rb"([\x28\x29])\x00\x83")
_CDCI, _RGBA_ITEMS = 0x28, range(0x3400, 0x3500)
# Depth, subsampling across and down, black, white and the range of chroma.
_NARROW_444 = {0x3301: 10, 0x3302: 1, 0x3308: 1, 0x3304: 64, 0x3305: 940, 0x3306: 897}
_FILL = bytes.fromhex("060e2b3401010102030102100100000083")
_HEIGHTS = _STORED_HEIGHT, _SAMPLED_HEIGHT, _DISPLAY_HEIGHT, _DISPLAY_Y_OFFSET = 0x3202, 0x3204, 0x3208, 0x320B
_FRAME_LAYOUT, _LINE_MAP, _ASPECT_RATIO, _FIELD_DOMINANCE = 0x320C, 0x320D, 0x320E, 0x3212
_SEPARATE_FIELDS = b"\x01"
_FIRST_LINES = {480: (20, 283), 512: (7, 270), 576: (23, 336), 608: (7, 320), 1080: (21, 584)}
# These are optional and zero, so they give up their room, and the first two their entries in the primer.
_SPARE = _SAMPLED_X_OFFSET, _SAMPLED_Y_OFFSET, _DISPLAY_X_OFFSET = 0x3206, 0x3207, 0x320A
_APPLE_LIGHT_LEVELS = bytes.fromhex("060e2b340101010e0e200401050301")  # then 1 for MaxCLL, or 2 for MaxFALL
_LABEL_START, _PRIMER_ENTRY_BYTES = bytes.fromhex("060e2b34"), 18
_FREE_TAGS = 0xFFF0

Items = dict[int, bytes]


def restate(path: Path, display_aspect: Fraction, order: FieldOrder | None, levels: LightLevels | None) -> None:
    with path.open("rb+") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        found = _DESCRIPTOR.search(bytes(header))
        assert found
        start = found.start() + _KEY_AND_LENGTH_BYTES
        stop = start + _length_before(header, start)
        items = {tag: value for tag, value in _items(header[start:stop]).items() if tag not in _SPARE}
        if header[found.start(1)] != _CDCI:
            header[found.start(1)] = _CDCI
            items = {tag: value for tag, value in items.items() if tag not in _RGBA_ITEMS}
            items |= {tag: value.to_bytes(4) for tag, value in _NARROW_444.items()}
        items[_ASPECT_RATIO] = struct.pack(">2I", *display_aspect.as_integer_ratio())
        if order and items[_FRAME_LAYOUT] != _SEPARATE_FIELDS:
            items |= _as_fields(items, order)
        for number, (nits, spare) in enumerate(zip(levels or (), _SPARE, strict=False), 1):
            entry, tag = header.index(spare.to_bytes(2) + _LABEL_START), _FREE_TAGS + number
            header[entry : entry + _PRIMER_ENTRY_BYTES] = tag.to_bytes(2) + _APPLE_LIGHT_LEVELS + bytes([number])
            items[tag] = nits.to_bytes(2)
        packed = b"".join(struct.pack(">2H", tag, len(value)) + value for tag, value in items.items())
        # The next filler grows by what the descriptor shrinks, so that nothing after it moves.
        fill, freed = header.index(_FILL, stop) + _KEY_AND_LENGTH_BYTES, stop - start - len(packed)
        header[fill - _LENGTH_BYTES :] = (_length_before(header, fill) + freed).to_bytes(_LENGTH_BYTES) + bytes(freed)
        header[start - _LENGTH_BYTES : stop] = len(packed).to_bytes(_LENGTH_BYTES) + packed
        file.seek(0)
        file.write(header)


def _length_before(header: bytearray, value: int) -> int:
    return int.from_bytes(header[value - _LENGTH_BYTES : value])


def _items(local_set: bytearray) -> Items:
    items, offset = {}, 0
    while offset < len(local_set):
        tag, length = struct.unpack_from(">2H", local_set, offset)
        items[tag], offset = bytes(local_set[offset + 4 : offset + 4 + length]), offset + 4 + length
    return items


def _as_fields(items: Items, order: FieldOrder) -> Items:
    rows = int.from_bytes(items[_SAMPLED_HEIGHT])
    first_lines = _FIRST_LINES.get(rows, (1, rows + 2))  # of unlike parity, which says that field 1 is the top one
    return {tag: (int.from_bytes(items[tag]) // 2).to_bytes(4) for tag in _HEIGHTS} | {
        _FRAME_LAYOUT: _SEPARATE_FIELDS,
        _LINE_MAP: struct.pack(">4I", 2, 4, *first_lines),
        _FIELD_DOMINANCE: bytes([1 if order == "top" else 2]),
    }
