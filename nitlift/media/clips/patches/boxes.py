"""The boxes of a QuickTime or MP4 track (ISO/IEC 14496-12), where PyAV does not reach them.

It can neither read nor set a stream's side data. But it copies what the demuxer finds in the sample entry to any other
container.
"""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

_STSD_PREAMBLE_BYTES = 8
_VISUAL_SAMPLE_ENTRY_BYTES, _HEIGHT_OFFSET = 86, 34
_NO_LANGUAGE = b"\x7f\xff"


def add_boxes(movie: BinaryIO, payloads: dict[bytes, bytes]) -> None:
    """To a one-track movie whose moov box comes last."""
    boxes = b"".join(struct.pack(">I4s", 8 + len(payload), kind) + payload for kind, payload in payloads.items())
    ancestors = _down_to_sample_entry(movie, 0)
    for start in ancestors:
        size = _box_header(movie, start)[0]
        movie.seek(start)
        movie.write((size + len(boxes)).to_bytes(4))
    # Ahead of the other child boxes, which may end in a terminator.
    children = ancestors[-1] + _VISUAL_SAMPLE_ENTRY_BYTES
    movie.seek(children)
    rest = movie.read()
    movie.seek(children)
    movie.write(boxes + rest)


def read_box(movie: BinaryIO, track: int, kind: bytes, payload_bytes: int) -> bytes | None:
    """From a video track, if it is there."""
    try:
        entry = _down_to_sample_entry(movie, track)[-1]
        box = next(_boxes(movie, entry + _VISUAL_SAMPLE_ENTRY_BYTES, entry + _box_header(movie, entry)[0], kind))
    except (StopIteration, struct.error):
        return None
    movie.seek(box + 8)
    payload = movie.read(payload_bytes)
    return payload if len(payload) == payload_bytes else None


def declared_height(movie: BinaryIO, track: int) -> int | None:
    """Of a video track. It may differ from the height that is coded."""
    try:
        movie.seek(_down_to_sample_entry(movie, track)[-1] + _HEIGHT_OFFSET)
    except (StopIteration, struct.error):
        return None
    return int.from_bytes(movie.read(2))


def complete_language(movie: BinaryIO, track: int, language: str) -> None:
    """Give an ISO 639-2 code to a QuickTime track that has none: FFmpeg writes only those with a Macintosh code."""
    media = _down_to_sample_entry(movie, track)[2]
    header = next(_boxes(movie, media + 8, media + _box_header(movie, media)[0], b"mdhd"))
    at = movie.seek(header + _box_header(movie, header)[0] - 4)
    if movie.read(2) == _NO_LANGUAGE and re.fullmatch("[a-z]{3}", language):
        movie.seek(at)
        movie.write(sum(ord(letter) - 0x60 << 10 - 5 * n for n, letter in enumerate(language)).to_bytes(2))


def _down_to_sample_entry(movie: BinaryIO, track: int) -> list[int]:
    ancestors, start, stop = [], 0, movie.seek(0, 2)
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"):
        offset = next(islice(_boxes(movie, start, stop, kind), track if kind == b"trak" else 0, None))
        ancestors.append(offset)
        start, stop = offset + 8, offset + _box_header(movie, offset)[0]
    return [*ancestors, start + _STSD_PREAMBLE_BYTES]


def _box_header(movie: BinaryIO, offset: int) -> tuple[int, bytes]:
    movie.seek(offset)
    size, kind = struct.unpack(">I4s", movie.read(8))
    return (int.from_bytes(movie.read(8)) if size == 1 else size), kind


def _boxes(movie: BinaryIO, offset: int, stop: int, wanted: bytes) -> Iterator[int]:
    while offset + 8 <= stop and (header := _box_header(movie, offset))[0] >= 8:
        if header[1] == wanted:
            yield offset
        offset += header[0]
