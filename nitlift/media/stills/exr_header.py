"""OpenEXR headers as raw bytes.

OpenImageIO renames, retypes, drops and adds attributes. So it codes the pixels, and these pass around it.
The OpenEXR binding cannot stand in: it raises on text that is not UTF-8, and on an empty list of strings.
"""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import OpenImageIO as oiio

from nitlift.media.stills.faults import Unreadable
from nitlift.media.stills.library import cut_short, damaged

SIGNATURE = b"v/1\x01"

_LONG_NAMES_FLAG, _MULTIPART_FLAG = 0x400, 0x1000
_SHORT_NAME_BYTES = 31
_PADDING = b"nitlift/padding"
_UINT_PIXELS = (0).to_bytes(4, "little")


class Attribute(NamedTuple):
    kind: bytes
    value: bytes


Header = dict[bytes, Attribute]


def parse_headers(data: bytes) -> tuple[list[Header], int]:
    """Each part's header, and where the last of them ends."""
    headers: list[Header] = []
    at = 8
    while not headers or (_flags(data) & _MULTIPART_FLAG and data[at : at + 1] != b"\0"):
        header = {}
        while True:
            name, at = _text(data, at)
            if not name:
                break
            kind, at = _text(data, at)
            end = at + 4 + int.from_bytes(data[at : at + 4], "little")
            header[name], at = Attribute(kind, data[at + 4 : end]), end
        headers.append(header)
    return headers, at + bool(_flags(data) & _MULTIPART_FLAG)


def text_of(header: Header, name: bytes) -> str:
    return header[name].value.decode(errors="replace") if name in header else ""


def numbers_of(header: Header, name: bytes, layout: str) -> tuple[float, ...] | None:
    """None if the attribute is absent, or not of the size that the standard gives it."""
    if name not in header or len(header[name].value) != struct.calcsize(layout):
        return None
    return struct.unpack(layout, header[name].value)


def reserve_room(spec: oiio.ImageSpec, attributes: Header) -> None:
    """For these attributes in a part's header, so that the pixels need not move when they are put in."""
    spec.attribute(_PADDING.decode(), "." * len(_packed(attributes)))


def rewrite_headers(path: Path, attributes: Sequence[Header], uint_names: Sequence[set[str]]) -> None:
    """Give each part of a scanline file the attributes that it has room for, and declare those channels uint32."""
    data = path.read_bytes()
    try:
        headers, table_start = parse_headers(data)
    except Unreadable as error:
        raise cut_short() from error
    _check_chunks(data, table_start, is_multipart=len(headers) > 1)

    flags, packed = _flags(data), b""
    for header, added, names in zip(headers, attributes, uint_names, strict=True):
        size = len(_packed(header))
        header.pop(b"capDate", None)
        header |= added | {_PADDING: Attribute(b"string", b"")}
        header[b"channels"] = Attribute(b"chlist", _as_uint(header[b"channels"].value, names))
        header[_PADDING] = Attribute(b"string", b" " * (size - len(_packed(header))))
        packed += _packed(header)
        if any(max(len(name), len(kind)) > _SHORT_NAME_BYTES for name, (kind, _) in header.items()):
            flags |= _LONG_NAMES_FLAG
    with path.open("rb+") as file:
        file.write(SIGNATURE + flags.to_bytes(4, "little") + packed)


def _packed(header: Header) -> bytes:
    fields = ((name, kind, len(value).to_bytes(4, "little"), value) for name, (kind, value) in sorted(header.items()))
    return b"".join(b"%b\0%b\0%b%b" % each for each in fields) + b"\0"


def _check_chunks(data: bytes, table_start: int, *, is_multipart: bool) -> None:
    """The offset table of a file just written must account for every byte of it."""
    first = int.from_bytes(data[table_start : table_start + 8], "little")
    if not table_start < first < len(data) or (first - table_start) % 8:
        raise cut_short()
    offsets: list[int] = np.frombuffer(data[table_start:first], "<i8").tolist()
    size_at = offsets[-1] + (8 if is_multipart else 4)
    if not all(offsets) or size_at + 4 + int.from_bytes(data[size_at : size_at + 4], "little") != len(data):
        raise cut_short()


def _as_uint(channel_list: bytes, names: set[str]) -> bytes:
    patched, at = bytearray(channel_list), 0
    while channel_list[at]:
        name, at = _text(channel_list, at)
        if name.decode() in names:
            patched[at : at + 4] = _UINT_PIXELS
        at += 16
    return bytes(patched)


def _flags(data: bytes) -> int:
    return int.from_bytes(data[4:8], "little")


def _text(data: bytes, start: int) -> tuple[bytes, int]:
    end = data.find(b"\0", start)
    if end < 0:
        raise damaged("it ends in its header")
    return data[start:end], end + 1
