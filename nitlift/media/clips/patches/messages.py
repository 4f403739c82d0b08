"""Messages in a coded picture: SEI (ITU-T H.264 and H.265, annex D), and AV1's metadata units."""

import re
from typing import NamedTuple

from nitlift.media.clips.encoding.codecs import Bitstream

_PREFIX_SEI = 39
_SEI_HEADERS = {"h264": b"\x06", "hevc": bytes([_PREFIX_SEI << 1, 1])}
_H264_SLICES, _HEVC_SLICES = range(1, 6), range(32)
_HVCC_ARRAY_COUNT = 22  # its offset in an HEVCDecoderConfigurationRecord (ISO/IEC 14496-15)
_OBU_METADATA = 5
_OBU_FRAME_STARTS = (3, 6)
_A53_CAPTIONS = b"\xb5\x00\x31GA94\x03"  # ATSC A/53 part 4: country, provider, identifier, type
_MAX_TRIPLETS = 31
REGISTERED_USER_DATA = 4
"""The type of an ITU-T T.35 message, in all three bitstreams."""


class Message(NamedTuple):
    """Its type in the bitstream's own numbering, and under 255 bytes."""

    kind: int
    payload: bytes


def caption_messages(triplets: bytes) -> list[Message]:
    parts = (triplets[at : at + 3 * _MAX_TRIPLETS] for at in range(0, len(triplets), 3 * _MAX_TRIPLETS))
    payloads = (_A53_CAPTIONS + bytes([0x40 | len(part) // 3, 0xFF]) + part + b"\xff" for part in parts)
    return [Message(REGISTERED_USER_DATA, payload) for payload in payloads]


def add_to_sample(sample: bytes, bitstream: Bitstream, messages: list[Message]) -> bytes:
    """A sample as a movie holds it, with the messages just before the picture that it shows."""
    if bitstream == "av1":
        offset, units = _last_frame_start(sample), [_metadata_unit(message) for message in messages]
    else:
        offset, units = _first_slice(sample, bitstream), [_sei_unit(bitstream, message) for message in messages]
        units = [len(unit).to_bytes(4) + unit for unit in units]
    return b"".join([sample[:offset], *units, sample[offset:]])


def add_to_hvcc(record: bytes, messages: list[Message]) -> bytes:
    """A configuration record, with the messages as one more array."""
    units = [_sei_unit("hevc", message) for message in messages]
    array = bytes([_PREFIX_SEI, 0, len(units)]) + b"".join(len(unit).to_bytes(2) + unit for unit in units)
    count = bytes([record[_HVCC_ARRAY_COUNT] + 1])
    return record[:_HVCC_ARRAY_COUNT] + count + record[_HVCC_ARRAY_COUNT + 1 :] + array


def _sei_unit(bitstream: Bitstream, message: Message) -> bytes:
    body = bytes([message.kind, len(message.payload)]) + message.payload + b"\x80"
    without_start_codes = re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", body)
    return _SEI_HEADERS[bitstream] + without_start_codes


def _first_slice(sample: bytes, bitstream: Bitstream) -> int:
    """Units are led by four-byte lengths."""
    offset = 0
    while not (
        sample[offset + 4] >> 1 in _HEVC_SLICES if bitstream == "hevc" else sample[offset + 4] & 31 in _H264_SLICES
    ):
        offset += 4 + int.from_bytes(sample[offset : offset + 4])
    return offset


def _metadata_unit(message: Message) -> bytes:
    body = bytes([message.kind]) + message.payload + b"\x80"
    return bytes([_OBU_METADATA << 3 | 2, len(body)]) + body  # its size takes one byte, being under 128


def _last_frame_start(sample: bytes) -> int:
    """Any frames before the last are hidden ones."""
    offset = found = 0
    while offset < len(sample):
        header = sample[offset]
        found = offset if header >> 3 in _OBU_FRAME_STARTS else found
        offset += 2 if header & 4 else 1
        size = shift = 0
        while shift == 0 or sample[offset - 1] & 0x80:  # LEB128
            size, shift, offset = size | (sample[offset] & 0x7F) << shift, shift + 7, offset + 1
        offset += size
    return found
