"""An MXF's picture descriptor (SMPTE ST 377-1): read, and put right in place.

FFmpeg calls ProRes progressive and opaque, DNxHR square, and DNxHR 444 full range. It reads light levels there, but
writes none.
"""

import re
import struct
from fractions import Fraction
from pathlib import Path

from nitlift.media.frame import FieldOrder, LightLevels

_HEADER_BYTES = 1 << 20
_KEY_AND_LENGTH_BYTES, _LENGTH_BYTES = 20, 3
_CDCI_RGBA_OR_MPEG = rb"[\x28\x29\x51]\x00"
_DESCRIPTOR = re.compile(re.escape(bytes.fromhex("060e2b34025301010d0101010101")) + _CDCI_RGBA_OR_MPEG)
_FILL = bytes.fromhex("060e2b3401010102030102100100000083")
_WIDTHS, _X_OFFSETS = (0x3203, 0x3205, 0x3209), (0x3206, 0x320A)  # stored, sampled and displayed; the last two
_HEIGHTS, _Y_OFFSETS = (0x3202, 0x3204, 0x3208), (0x3207, 0x320B)
_FRAME_LAYOUT, _LINE_MAP, _ASPECT_RATIO, _FIELD_DOMINANCE, _DISPLAY_F2_OFFSET = 0x320C, 0x320D, 0x320E, 0x3212, 0x3217
_SEPARATE_FIELDS, _SEGMENTED_FRAME = b"\x01", b"\x04"
_FIRST_LINES = {480: (20, 283), 512: (7, 270), 576: (23, 336), 608: (7, 320), 1080: (21, 584)}
_NARROW_RGB = {0x3406: (940).to_bytes(4), 0x3407: (64).to_bytes(4)}  # ComponentMaxRef and ComponentMinRef
_PADDING_BITS = 0x3307
# These are optional and zero, so they give up their room, and their entries in the primer.
_SPARE = (*_X_OFFSETS, *_Y_OFFSETS, _PADDING_BITS)
# Items that FFmpeg's primer lacks, each with its tag and label. The light levels are Apple's.
_ALPHA_DEPTH = 0x3309, bytes.fromhex("060e2b34010101020401050307000000")
_MAX_CLL = 0xFFF1, bytes.fromhex("060e2b340101010e0e20040105030101")
_MAX_FALL = 0xFFF2, bytes.fromhex("060e2b340101010e0e20040105030102")
_PRORES_ALPHA_BITS = 16
_LABEL_START, _PRIMER_ENTRY_BYTES = bytes.fromhex("060e2b34"), 18

Items = dict[int, bytes]


def display_rectangle(path: Path, width: int, height: int) -> tuple[int, int, int, int] | None:
    """Its left, top, width and height, if the descriptor is that of a stored picture of this size."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    items = _items(header[_descriptor(header)])
    fields = 1 + (items.get(_FRAME_LAYOUT) in (_SEPARATE_FIELDS, _SEGMENTED_FRAME))
    widths, heights, across, down = (
        [int.from_bytes(items[tag], signed=True) for tag in tags if tag in items]
        for tags in (_WIDTHS, _HEIGHTS, _X_OFFSETS, _Y_OFFSETS)
    )
    if not (widths and heights) or (widths[0], fields * heights[0]) != (width, height):
        return None
    return sum(across), fields * sum(down), widths[-1], fields * heights[-1]


def restate(
    path: Path, display_aspect: Fraction, order: FieldOrder | None, levels: LightLevels | None, has_alpha: bool
) -> None:
    with path.open("rb+") as file:
        header = bytearray(file.read(_HEADER_BYTES))
        place = _descriptor(bytes(header))
        start, stop = place.start, place.stop
        items = {tag: value for tag, value in _items(bytes(header[place])).items() if tag not in _SPARE}
        # DNxHR 444 is R'G'B' by its frames' own headers, which its blocks code as Y'CbCr.
        items |= {tag: value for tag, value in _NARROW_RGB.items() if tag in items}
        items[_ASPECT_RATIO] = struct.pack(">2I", *display_aspect.as_integer_ratio())
        if order and items[_FRAME_LAYOUT] != _SEPARATE_FIELDS:
            items |= _as_fields(items, order)
        added = {_MAX_CLL: levels.max_cll.to_bytes(2), _MAX_FALL: levels.max_fall.to_bytes(2)} if levels else {}
        added |= {_ALPHA_DEPTH: _PRORES_ALPHA_BITS.to_bytes(4)} if has_alpha else {}
        for ((tag, label), value), spare in zip(added.items(), _SPARE, strict=False):
            entry = header.index(spare.to_bytes(2) + _LABEL_START)
            header[entry : entry + _PRIMER_ENTRY_BYTES], items[tag] = tag.to_bytes(2) + label, value
        packed = b"".join(struct.pack(">2H", tag, len(value)) + value for tag, value in items.items())
        # The next filler grows by what the descriptor shrinks, so that nothing after it moves.
        fill, freed = header.index(_FILL, stop) + _KEY_AND_LENGTH_BYTES, stop - start - len(packed)
        header[fill - _LENGTH_BYTES :] = (_length_before(header, fill) + freed).to_bytes(_LENGTH_BYTES) + bytes(freed)
        header[start - _LENGTH_BYTES : stop] = len(packed).to_bytes(_LENGTH_BYTES) + packed
        file.seek(0)
        file.write(header)


def _descriptor(header: bytes) -> slice:
    """Where the first one's items lie. Their length is in BER."""
    if not (key := _DESCRIPTOR.search(header, endpos=len(header) - 1)):
        return slice(0, 0)
    first = header[key.end()]
    start = key.end() + 1 + max(0, first - 0x80)
    return slice(start, start + (first if first < 0x80 else int.from_bytes(header[key.end() + 1 : start])))


def _length_before(header: bytearray, value: int) -> int:
    return int.from_bytes(header[value - _LENGTH_BYTES : value])


def _items(local_set: bytes) -> Items:
    items, offset = {}, 0
    while offset + 4 <= len(local_set):
        tag, length = struct.unpack_from(">2H", local_set, offset)
        items[tag], offset = local_set[offset + 4 : offset + 4 + length], offset + 4 + length
    return items


def _as_fields(items: Items, order: FieldOrder) -> Items:
    rows = int.from_bytes(items[_HEIGHTS[-1]])
    first_lines = _FIRST_LINES.get(rows, (1, rows + 2))  # of unlike parity, which says that field 1 is the top one
    return {tag: (int.from_bytes(items[tag]) // 2).to_bytes(4) for tag in _HEIGHTS} | {
        _FRAME_LAYOUT: _SEPARATE_FIELDS,
        _LINE_MAP: struct.pack(">4I", 2, 4, *first_lines),
        _FIELD_DOMINANCE: bytes([1 if order == "top" else 2]),
        _DISPLAY_F2_OFFSET: int(order == "bottom").to_bytes(4),  # as SMPTE RDD 44 has it
    }
