"""Checking a container's framing against its length.

FFmpeg's demuxers take an early end for the end, and skip over what they cannot parse.
"""

import os
import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

_EBML_SEGMENT, _EBML_CLUSTER, _EBML_BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_EBML_BLOCKS = (0xA1, 0xA3)
_EBML_CRC = 0xBF
_CHUNK_BYTES = 1 << 20
_MXF_HEADER_PARTITION = bytes.fromhex("060e2b34020501010d0102010102")
_MXF_RUN_IN_BYTES = 65536
_TS_PACKET_BYTES = (188, 192, 204)  # plain, with M2TS's leading clock, with trailing parity
_TS_SYNC = 0x47


def _read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _mov_is_whole(file: BinaryIO, file_bytes: int) -> bool:
    """ISO/IEC 14496-12. Phones append trailers that are not boxes, so only the boxes that matter count."""
    offset, kind = 0, b""
    while offset + 8 <= file_bytes:
        size, kind, large_size = struct.unpack(">I4sQ", _read_at(file, offset, 16).ljust(16, b"\xff"))
        size = large_size if size == 1 else size
        if size < 8:
            return True
        offset += size
        if offset > file_bytes:
            return kind not in (b"mdat", b"moov", b"moof")
    return kind != b"moof"


def _matroska_is_whole(file: BinaryIO, file_bytes: int) -> bool:
    """RFC 8794 and 9559: down to the blocks, each element fits its parent and any checksum holds."""
    offset, ends = 0, [file_bytes]
    while offset < ends[-1]:
        header = _read_at(file, offset, 13).ljust(13, b"\0")
        id_bytes = 9 - header[0].bit_length()
        size_bytes = 9 - header[id_bytes].bit_length()
        if id_bytes > 4 or size_bytes > 8:
            return False
        element = int.from_bytes(header[:id_bytes])
        unknown_size = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown_size
        offset += id_bytes + size_bytes
        if element in (_EBML_SEGMENT, _EBML_CLUSTER) and size == unknown_size:
            continue  # a live recording: the children run on to the end of the file
        if offset + size > ends[-1] or (element in _EBML_BLOCKS and not header[id_bytes + size_bytes]):
            return False
        if element == _EBML_CRC and len(ends) > 1 and not _crc_holds(file, offset, ends[-1]):
            return False
        if element == _EBML_SEGMENT:
            ends = [offset + size]
        elif element in (_EBML_CLUSTER, _EBML_BLOCK_GROUP):
            ends.append(offset + size)
        else:
            offset += size
        while len(ends) > 1 and offset == ends[-1]:
            ends.pop()
    return True


def _crc_holds(file: BinaryIO, offset: int, end: int) -> bool:
    stated, crc = int.from_bytes(_read_at(file, offset, 4), "little"), 0
    for start in range(offset + 4, end, _CHUNK_BYTES):
        crc = zlib.crc32(file.read(min(_CHUNK_BYTES, end - start)), crc)
    return crc == stated


def _avi_is_whole(file: BinaryIO, file_bytes: int) -> bool:
    offset = 0
    while (header := _read_at(file, offset, 8)).startswith(b"RIFF"):
        size = int.from_bytes(header[4:], "little")
        if size == 0xFFFFFFFF:  # written to a pipe, so never filled in
            return True
        if offset + 8 + size > file_bytes:
            return False
        offset += 8 + size + size % 2
    return True


def _mxf_is_whole(file: BinaryIO, file_bytes: int) -> bool:
    """SMPTE ST 377-1: the header partition says where the footer is."""
    head = _read_at(file, 0, _MXF_RUN_IN_BYTES + 128)
    key = head.find(_MXF_HEADER_PARTITION)
    if not 0 <= key < len(head) - 16:
        return False
    length_byte = head[key + 16]
    pack = key + 17 + (length_byte - 0x80 if length_byte > 0x80 else 0)
    return key + int.from_bytes(head[pack + 24 : pack + 32]) < file_bytes


def _transport_stream_is_whole(file: BinaryIO, file_bytes: int) -> bool:
    """ISO/IEC 13818-1: the file ends on whole packets."""
    return any(
        all(
            _read_at(file, file_bytes - back * size + (4 if size == 192 else 0), 1)[0] == _TS_SYNC for back in (1, 2, 3)
        )
        for size in _TS_PACKET_BYTES
        if file_bytes >= 3 * size
    )


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _mov_is_whole,
    "matroska": _matroska_is_whole,
    "avi": _avi_is_whole,
    "mxf": _mxf_is_whole,
    "mpegts": _transport_stream_is_whole,
}
STATES_ITS_LENGTH = ("mov", "matroska", "avi", "mxf")


def is_whole(file: BinaryIO, kind: str) -> bool:
    """False if the framing of a container of that kind shows that bytes are missing or overwritten."""
    return kind not in _CHECKS or _CHECKS[kind](file, file.seek(0, os.SEEK_END))
