"""HDR10 static metadata, as HEVC SEI messages (ITU-T H.265 D.2.28, D.2.35) and as QuickTime boxes."""

import re
import struct
from typing import BinaryIO, NamedTuple

from nitlift.media.frame import LightLevels, Mastering

_MASTERING_BLACK_NITS = 0.0001
_CHROMATICITY_UNITS = 50000
_LUMINANCE_UNITS = 10000

_PREFIX_SEI = 39
_FIRST_NON_SLICE = 32
_SEI_MASTERING_DISPLAY, _SEI_LIGHT_LEVELS = 137, 144
_HVCC_ARRAY_COUNT = 22  # its offset in an HEVCDecoderConfigurationRecord (ISO/IEC 14496-15)
_STSD_PREAMBLE_BYTES = 8
_VISUAL_SAMPLE_ENTRY_BYTES = 86


class StaticMetadata(NamedTuple):
    """The two payloads, which are the same in an SEI message and in a box."""

    mastering_display: bytes
    light_levels: bytes

    @classmethod
    def of(cls, mastering: Mastering, levels: LightLevels) -> "StaticMetadata":
        red, green, blue, white = mastering.primaries
        xy = (round(value * _CHROMATICITY_UNITS) for value in (*green, *blue, *red, *white))
        luminances = (round(nits * _LUMINANCE_UNITS) for nits in (mastering.peak_nits, _MASTERING_BLACK_NITS))
        return cls(struct.pack(">8H2I", *xy, *luminances), struct.pack(">2H", *levels))

    def sei_units(self) -> list[bytes]:
        return [
            _sei_unit(_SEI_MASTERING_DISPLAY, self.mastering_display),
            _sei_unit(_SEI_LIGHT_LEVELS, self.light_levels),
        ]


def _sei_unit(payload_type: int, payload: bytes) -> bytes:
    message = bytes([payload_type, len(payload)]) + payload + b"\x80"
    without_start_codes = re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", message)
    return bytes([_PREFIX_SEI << 1, 1]) + without_start_codes


def add_to_keyframe(sample: bytes, metadata: StaticMetadata) -> bytes:
    """An HEVC sample, of units led by four-byte lengths, with the messages just before its first slice."""
    offset = 0
    while sample[offset + 4] >> 1 >= _FIRST_NON_SLICE:
        offset += 4 + int.from_bytes(sample[offset : offset + 4])
    units = b"".join(len(unit).to_bytes(4) + unit for unit in metadata.sei_units())
    return sample[:offset] + units + sample[offset:]


def add_to_hvcc(record: bytes, metadata: StaticMetadata) -> bytes:
    """A configuration record that has no SEI, with the messages as one more array."""
    units = metadata.sei_units()
    array = struct.pack(">BH", _PREFIX_SEI, len(units)) + b"".join(len(unit).to_bytes(2) + unit for unit in units)
    count = bytes([record[_HVCC_ARRAY_COUNT] + 1])
    return record[:_HVCC_ARRAY_COUNT] + count + record[_HVCC_ARRAY_COUNT + 1 :] + array


def add_to_movie(movie: BinaryIO, metadata: StaticMetadata) -> None:
    """Put mdcv and clli boxes in the sample entry of a one-track movie whose moov box comes last.

    PyAV cannot set a stream's side data, but it copies what the demuxer finds here to any other container.
    """
    boxes = b"".join(
        struct.pack(">I4s", 8 + len(payload), kind) + payload
        for kind, payload in ((b"mdcv", metadata.mastering_display), (b"clli", metadata.light_levels))
    )
    ancestors, offset = [], 0
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"):
        offset = _find_box(movie, offset, kind)
        ancestors.append(offset)
        offset += 8
    sample_entry = offset + _STSD_PREAMBLE_BYTES
    for start in (*ancestors, sample_entry):
        size = _box_header(movie, start)[0]
        movie.seek(start)
        movie.write((size + len(boxes)).to_bytes(4))
    # Ahead of the other child boxes, which may end in a terminator.
    children = sample_entry + _VISUAL_SAMPLE_ENTRY_BYTES
    movie.seek(children)
    rest = movie.read()
    movie.seek(children)
    movie.write(boxes + rest)


def _box_header(movie: BinaryIO, offset: int) -> tuple[int, bytes]:
    movie.seek(offset)
    size, kind = struct.unpack(">I4s", movie.read(8))
    return (int.from_bytes(movie.read(8)) if size == 1 else size), kind


def _find_box(movie: BinaryIO, offset: int, wanted: bytes) -> int:
    while (header := _box_header(movie, offset))[1] != wanted:
        offset += header[0]
    return offset
